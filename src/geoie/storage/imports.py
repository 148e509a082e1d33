"""Read lists that geoie or another tool wrote, from any source that `geoie.read` takes."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import polars as pl

from geoie.errors import EmptySourceError, GeoIEError

log = logging.getLogger("geoie")
_IDS, _ORDER = ("user", "poi"), ("rank", "score")


def as_lists(source: Any) -> pl.DataFrame:
    """Return those of the columns user, poi, rank and score that a source has, as text."""
    try:
        return pl.concat([pl.DataFrame(), *_tables(source, ranked=True)], how="diagonal")
    except EmptySourceError as error:
        raise GeoIEError(f"Cannot read the lists: {error}") from None


def read_pairs(source: Any) -> pl.DataFrame:
    """Return only the users and POIs of a source, which may be empty."""
    with suppress(EmptySourceError):
        if tables := list(_tables(source, ranked=False)):
            return pl.concat(tables).drop_nulls("poi")
        raise GeoIEError("The table for skip needs the columns user and poi, as lists have.")
    return pl.DataFrame(schema=dict.fromkeys(_IDS, pl.String))


def _tables(source: Any, ranked: bool) -> Iterator[pl.DataFrame]:
    """Yield the rows of each table of users and POIs. A malformed row raises an error.

    Ranked lists must name their columns exactly: a rank under another name would pass for a count.
    """
    from geoie.data.reading.ids import PADDING, as_text, format_warnings
    from geoie.data.reading.layouts import VISIT_LAYOUTS
    from geoie.data.reading.names import canonical
    from geoie.data.reading.options import ReadOptions
    from geoie.data.reading.roles import assign_roles
    from geoie.data.reading.sources import find_tables
    from geoie.data.reading.table import PARSE_ERROR

    options = ReadOptions(extra=_ORDER)
    for table in find_tables(source, options).visits:
        if PARSE_ERROR in table.rows and (errors := table.rows[PARSE_ERROR]).count():
            row = errors.is_not_null().arg_true()[0]
            raise GeoIEError(f"{table.label}:{table.line(row)}: {errors[row]}. Fix the row.")
        if not ranked:
            rows = assign_roles(table, _IDS, _IDS, options, "")[0]
        elif any(table.layout == layout.name for layout in VISIT_LAYOUTS):
            continue  # it has no header
        else:
            rows = table.rows
        named = {canonical(name): rows[name] for name in reversed(rows.columns)}
        frame = pl.DataFrame({key: as_text(named[key]) for key in _IDS + _ORDER if key in named})
        frame = frame.select(pl.all().str.strip_chars(PADDING).replace("", None))
        frame = frame.remove(pl.all_horizontal(True, pl.all().is_null()))
        for role in [role for role in _IDS if role in frame]:
            if role == "poi" and frame.height and not frame[role].count():
                raise GeoIEError(f"The column of POIs in {table.label} is empty. Export it again.")
            for warning in format_warnings(frame[role], role, table.label):
                log.warning("%s", warning)
        yield frame
