"""Read Parquet files, and polars, pandas and Arrow frames."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from typing import Any, BinaryIO
from urllib.parse import unquote

import numpy as np
import polars as pl

from geoie.data.reading.names import role_of
from geoie.data.reading.options import ReadOptions
from geoie.data.reading.table import Table, distinct_names, needed_columns
from geoie.errors import GeoIEError

_ZONE_SWITCH = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"


@contextmanager
def _any_time_zone() -> Iterator[None]:
    """Let Polars load a zone such as +05:30, at which it panics. It has no keyword for this."""
    before = os.environ.get(_ZONE_SWITCH)
    os.environ[_ZONE_SWITCH] = "1"
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(_ZONE_SWITCH, None)


@_any_time_zone()
def read_parquet(file: BinaryIO, label: str, options: ReadOptions) -> Table:
    """Read a Parquet file. Hive-style `key=value` folders in `label` become columns."""
    keys = dict(part.split("=", 1) for part in label.split("/")[:-1] if "=" in part)
    try:
        frame = pl.scan_parquet(file)
        stored = frame.collect_schema().names()
        if any(role_of(name) == "time" for name in stored):
            keys = {key: value for key, value in keys.items() if role_of(key) != "time"}
        added = {key: pl.lit(unquote(value)) for key, value in keys.items() if key not in stored}
        return Table.of_frame(label, "parquet", frame.with_columns(**added), options)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise GeoIEError(
            f"Cannot read {label} as Parquet: {str(error).splitlines()[0]}. Export it again."
        ) from None


def read_frame(frame: Any, options: ReadOptions) -> Table:
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        frame = _from_pandas(frame, options)
    if not (isinstance(frame, pl.LazyFrame) or hasattr(frame, "__arrow_c_stream__")):
        raise GeoIEError(
            f"Cannot read a {type(frame).__name__}. Give a path, a URL, or a data frame."
        )
    with _any_time_zone():
        frame = frame if isinstance(frame, pl.LazyFrame) else pl.DataFrame(frame).lazy()
        return Table.of_frame("the frame", "frame", frame, options)


def _from_pandas(frame: Any, options: ReadOptions) -> pl.DataFrame:
    """Convert column by column, as `polars.from_pandas` needs pyarrow and refuses mixed types."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    header = distinct_names([str(name) for name in frame.columns])
    needed = needed_columns(header, options)
    columns = {name: _series(frame.iloc[:, header.index(name)]) for name in needed}
    return pl.DataFrame(columns).select(
        name if name in columns else pl.lit(None).alias(name) for name in header
    )


def _series(column: Any) -> pl.Series:
    if column.dtype.name == "geometry":
        column = (column.to_crs(4326) if column.crs else column).to_wkb(hex=True)
    if column.dtype.kind == "M":
        times = pl.Series(column.to_numpy("datetime64[us]"))  # in UTC, if it has a zone
        zone = getattr(getattr(column.dtype, "pyarrow_dtype", column.dtype), "tz", None)
        with suppress(pl.exceptions.ComputeError):  # a zone that Polars cannot name goes as text
            return times if zone is None else times.dt.convert_time_zone(str(zone))
    if column.dtype.kind == "f":
        return pl.Series(column.to_numpy(na_value=np.nan))
    if column.dtype.kind in "iub" and not column.hasnans:
        return pl.Series(column.to_numpy())
    first = next(iter(column.dropna().head(1)), None) if column.dtype == object else None
    if isinstance(first, dict | list | np.ndarray):
        objects = column.to_frame().to_json(orient="records", double_precision=15)
        with suppress(pl.exceptions.PolarsError):  # lists among other values go as text
            return pl.read_json(objects.encode(), infer_schema_length=None).to_series()
    if isinstance(first, bytes | Decimal):
        return pl.Series(column.to_numpy(na_value=None).tolist(), strict=False)
    return pl.Series(
        column.astype("string").to_numpy(object, na_value=None).tolist(), dtype=pl.String
    )
