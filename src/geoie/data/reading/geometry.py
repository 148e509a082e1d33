"""Read positions that a table holds in one column: WKB, WKT, GeoJSON or a pair of numbers."""

import numpy as np
import polars as pl

from geoie.data.reading.ids import encode
from geoie.data.reading.names import canonical, matching
from geoie.data.reading.options import ReadOptions
from geoie.data.reading.table import Table

_NUMBER = r"([-+]?\d+\.?\d*(?:[eE][-+]?\d+)?)"
_PAIR = rf"^[(\[]?\s*{_NUMBER}\s*,\s*{_NUMBER}\s*[)\]]?$"


def add_positions(table: Table, options: ReadOptions) -> None:
    """Add the columns lat and lon to a table that has a column of geometry in their place."""
    named = [name for name in table.header if options.role_for(name) == "geometry"]
    if "geometry" not in options.chosen:
        named = [] if table.has("lat", options) else [*named, *matching("location", table.header)]
    elif not options.chosen["geometry"]:
        return
    for name in named:
        column = table.rows[name]
        values = encode(column.bin.encode("hex") if column.dtype == pl.Binary else column)
        if columns := _pairs(values.labels, name) or _centroids(values.labels):
            added = {key: np.append(each, np.nan)[values.codes] for key, each in columns.items()}
            table.rows = table.rows.with_columns(pl.DataFrame(added, nan_to_null=True))
            table.header += [key for key in added if key not in table.header]
            return


def _pairs(text: pl.Series, name: str) -> dict[str, np.ndarray]:
    """Split pairs such as "48.2, 16.4", which put the latitude first unless `name` does not."""
    numbers = text.str.extract_groups(_PAIR).struct.unnest().cast(pl.Float64, strict=False)
    if 2 * numbers["1"].count() < max(len(text), 1):
        return {}
    keys = ["lon", "lat"] if canonical(name).endswith(("lat", "latitude")) else ["lat", "lon"]
    if "lat" not in canonical(name) and text.str.contains(r"^\[|^\(\S+$").any():
        keys = [f"{name}.1", f"{name}.2"]  # arrays and SQL points come in either order
    return dict(zip(keys, numbers.to_numpy().T, strict=True))


def _centroids(text: pl.Series) -> dict[str, np.ndarray]:
    import shapely

    text = text.str.replace(r"^(SRID=\d+;|\\x)", "")  # as PostGIS prints WKT and WKB
    shapes = np.full(len(text), None)
    for pattern, parse in (
        ("^0[01]", shapely.from_wkb),
        (r"^[a-zA-Z ]+\(", shapely.from_wkt),
        (r"^\{", shapely.from_geojson),
    ):
        found = text.str.contains(pattern).to_numpy()
        shapes[found] = parse(text.filter(found).to_numpy(), on_invalid="ignore")
    lon, lat = shapely.bounds(shapely.centroid(shapes)).T[:2]
    return {} if len(lat) and np.isnan(lat).all() else {"lat": lat, "lon": lon}
