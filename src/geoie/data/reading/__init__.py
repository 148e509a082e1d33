"""From the files and frames that people have to `Visits`."""

from os import PathLike

import polars as pl

from geoie.data.visits import Visits


def read(source: str | PathLike[str] | pl.DataFrame, pois: pl.DataFrame | None = None) -> Visits:
    if not isinstance(source, pl.DataFrame):
        ids = {"user": pl.String, "poi": pl.String}
        source = pl.read_csv(str(source), schema_overrides=ids, try_parse_dates=True)
    places = source if pois is None else pois
    known = [name for name in ("poi", "lat", "lon", "name", "category") if name in places]
    return Visits.from_clean(source, places.select(known).unique("poi"))
