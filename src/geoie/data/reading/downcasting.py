"""Holding a big text file in little memory: each batch is narrowed as soon as it is parsed."""

from collections.abc import Sequence

import polars as pl

from geoie.data.reading.ids import as_text

_SAMPLE_ROWS = 100
_NARROW = "<narrow>"
_SIGNED = {"lat": pl.Float64, "lon": pl.Float64, "utc_offset": pl.Int16}


def collect_narrow(scan: pl.LazyFrame, roles: dict[str, str | None]) -> pl.DataFrame:
    """The columns named in `roles`. Text becomes numbers only where that loses nothing."""
    sample = scan.head(_SAMPLE_ROWS).collect()
    narrow = {name: _narrowed(sample[name], role) for name, role in roles.items()}
    scan = scan.with_columns(**{name + _NARROW: column for name, column in narrow.items()})

    def pick(batch: pl.DataFrame, name: str) -> pl.Series:
        text, narrowed = batch[name], batch[name + _NARROW]
        return narrowed.alias(name) if narrowed.null_count() == text.null_count() else text

    batches = [
        pl.DataFrame([pick(batch, name) for name in roles]) for batch in scan.collect_batches()
    ]
    return stacked(batches or [sample[list(roles)]])


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Columns whose type differs between the frames become text, which loses nothing."""
    frames = [frame for frame in frames if frame.height] or frames[:1]
    kinds: dict[str, pl.DataType] = {}
    mixed = {
        name
        for frame in frames
        for name, kind in frame.schema.items()
        if kinds.setdefault(name, kind) != kind
    }
    if mixed:
        frames = [
            frame.with_columns(as_text(column) for column in frame if column.name in mixed)
            for frame in frames
        ]
    return pl.concat(frames, how="diagonal")


def _narrowed(sample: pl.Series, role: str | None) -> pl.Expr:
    text = pl.col(sample.name)
    if sample.dtype != pl.String:
        return text
    # Not 007 or +7, which would come back as 7.
    whole = pl.when((text >= "1") | (text == "0")).then(text.cast(pl.UInt32, strict=False))
    number = text.cast(_SIGNED[role], strict=False) if role in _SIGNED else whole
    if sample.to_frame().select(number.count()).item() == sample.count():
        return number
    if role in ("user", "poi", "name", "category"):
        return text.cast(pl.Categorical(pl.Categories.random()))
    return text
