"""Read polars, pandas and Arrow frames."""

from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from geoie.data.reading.options import ReadOptions
from geoie.data.reading.table import Table, distinct_names, needed_columns
from geoie.errors import GeoIEError

_LABEL = "the frame"


def read_frame(frame: Any, options: ReadOptions) -> Table:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return Table.of_frame(_LABEL, "frame", frame.lazy(), options)
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        return _from_pandas(frame, options)
    if hasattr(frame, "__arrow_c_stream__"):
        return read_frame(pl.DataFrame(frame), options)
    raise GeoIEError(
        f"Cannot read a {type(frame).__name__}. Give a path, a URL, or a polars or pandas frame."
    )


def _from_pandas(frame: Any, options: ReadOptions) -> Table:
    """Convert column by column, as `polars.from_pandas` needs pyarrow and refuses mixed types."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    header = distinct_names([str(name) for name in frame.columns])
    columns = {
        name: _series(frame.iloc[:, header.index(name)]) for name in needed_columns(header, options)
    }
    return Table(_LABEL, "frame", header, pl.DataFrame(columns))


def _series(column: Any) -> pl.Series:
    if column.dtype.kind == "M":
        times = pl.Series(column.to_numpy("datetime64[us]"))  # in UTC, if it has a zone
        zone = getattr(getattr(column.dtype, "pyarrow_dtype", column.dtype), "tz", None)
        with suppress(pl.exceptions.ComputeError):  # a zone that Polars cannot name goes as text
            return times if zone is None else times.dt.convert_time_zone(str(zone))
    if column.dtype.kind == "f":
        return pl.Series(column.to_numpy(na_value=np.nan))
    if column.dtype.kind in "iu" and not column.hasnans:
        return pl.Series(column.to_numpy())
    texts = column.astype("string").to_numpy(object, na_value=None)
    return pl.Series(texts.tolist(), dtype=pl.String)
