"""Reading lists that geoie or another tool wrote: a table with the columns user and poi."""

from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from geoie.errors import EmptySourceError, GeoIEError


def as_lists(source: Any) -> pl.DataFrame:
    """Return a file, a folder of Parquet parts, or a polars or pandas frame as a polars frame."""
    if isinstance(source, str | PathLike):
        return _open(source)
    if isinstance(source, pl.LazyFrame | pl.DataFrame):
        return source.lazy().collect()
    try:
        return pl.DataFrame(source)
    except (TypeError, ValueError, pl.exceptions.PolarsError):
        raise GeoIEError(
            "Lists must be a file, or a frame with the columns user and poi."
        ) from None


def read_pairs(source: Any) -> pl.DataFrame:
    """Read only the users and POIs of any source that `geoie.read` takes. It may be empty."""
    from geoie.data.reading.ids import as_text
    from geoie.data.reading.options import ReadOptions
    from geoie.data.reading.roles import assign_roles
    from geoie.data.reading.sources import find_tables

    roles, options = ["user", "poi"], ReadOptions()
    pieces = [pl.DataFrame(schema=dict.fromkeys(roles, pl.String))]
    with suppress(EmptySourceError):
        found = find_tables(source, options)
        if not found.visits:
            raise GeoIEError("The table for skip needs the columns user and poi, as lists have.")
        for table in found.visits:
            rows = assign_roles(table, roles, roles, options, "")[0]
            pieces.append(pl.DataFrame([as_text(rows[role]).str.strip_chars() for role in roles]))
    return pl.concat(pieces).drop_nulls("poi")


def _open(source: str | PathLike[str]) -> pl.DataFrame:
    from geoie.data.reading.ids import FORMULA_ID, unescape_formulas

    path = Path(source).expanduser()
    if not path.exists():
        raise GeoIEError(f"There is no file of lists at {source}.")
    try:
        if ".parquet" in path.suffixes:
            return pl.read_parquet(path, glob=False)
        if ".jsonl" in path.suffixes:
            return pl.read_ndjson(path.read_bytes(), infer_schema_length=None)
        separator = "\t" if ".tsv" in path.suffixes else ","
        table = pl.read_csv(path, separator=separator, infer_schema=False, glob=False)
        ids = [column for column in table if column.name in ("user", "poi")]
        return table.with_columns(unescape_formulas(column, FORMULA_ID) for column in ids)
    except (OSError, pl.exceptions.PolarsError):
        raise GeoIEError(
            f"Cannot read {source} as lists. Give a .csv, .tsv, .parquet or .jsonl file."
        ) from None
