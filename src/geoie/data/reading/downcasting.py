"""Parse a big text file in little memory, by downcasting each batch as soon as it is read.

`data/sorting.py` says what the two modules save over plain Polars.
"""

from collections.abc import Sequence

import polars as pl

from geoie.data.reading.ids import as_text

_SAMPLE_ROWS = 100
_SUFFIX = "<downcast>"
_SIGNED = {"lat": pl.Float64, "lon": pl.Float64, "utc_offset": pl.Int16}


def collect_downcast(scan: pl.LazyFrame, roles: dict[str, str | None]) -> pl.DataFrame:
    """Collect the columns named in `roles`, each in the smallest type that loses nothing.

    `roles` maps each column to its role, if it has one. A column stays text if any value of it does
    not survive the cast.
    """
    sample = scan.head(_SAMPLE_ROWS).collect()
    casts = {name: _cast_for(sample[name], role) for name, role in roles.items()}
    scan = scan.with_columns(**{name + _SUFFIX: column for name, column in casts.items()})

    def pick(batch: pl.DataFrame, name: str) -> pl.Series:
        text, cast = batch[name], batch[name + _SUFFIX]
        return cast.alias(name) if cast.null_count() == text.null_count() else text

    batches = [
        pl.DataFrame([pick(batch, name) for name in roles]) for batch in scan.collect_batches()
    ]
    return concat_frames(batches or [sample[list(roles)]])


def concat_frames(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate frames. A column whose type differs between them is converted to text."""
    frames = [frame for frame in frames if frame.height] or frames[:1]
    dtypes = {column.name: column.dtype for frame in frames for column in frame}
    mixed = {each.name for frame in frames for each in frame if each.dtype != dtypes[each.name]}
    if mixed:
        frames = [
            frame.with_columns(as_text(column) for column in frame if column.name in mixed)
            for frame in frames
        ]
    return pl.concat(frames, how="diagonal")


def _cast_for(sample: pl.Series, role: str | None) -> pl.Expr:
    """Choose a column's cast from its first rows: to numbers, to a categorical, or none."""
    text = pl.col(sample.name)
    if sample.dtype != pl.String:
        return text
    # The comparison leaves out 007 and +7, which would come back as 7.
    whole = pl.when((text >= "1") | (text == "0")).then(text.cast(pl.UInt32, strict=False))
    number = text.cast(_SIGNED[role], strict=False) if role in _SIGNED else whole
    if sample.to_frame().select(number.count()).item() == sample.count():
        return number
    if role in ("user", "poi", "name", "category", "event"):
        return text.cast(pl.Categorical(pl.Categories.random()))
    return text
