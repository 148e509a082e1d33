"""Positions in one column."""

import json

import geopandas
import pandas as pd
import polars as pl
import pytest
import shapely
from polars.testing import assert_frame_equal
from reading.town import DIGEST, LOG, POIS, VISITS

import geoie
from geoie.errors import EmptySourceError
from geoie.storage.exports import write_tables

SPELLINGS = {
    "geom": lambda point: point.wkt,
    "WKT": lambda point: f"SRID=4326;{point.wkt}",
    "the_geom": lambda point: shapely.to_wkb(
        shapely.set_srid(point, 4326), hex=True, include_srid=True
    ),
    "geometry": shapely.to_geojson,
    "coordinates": lambda point: f"{point.y}, {point.x}",
    "location": lambda point: f"({point.y}, {point.x})",
    "lng_lat": lambda point: f"[{point.x},{point.y}]",
}
FRAME = geopandas.GeoDataFrame(
    {"id": POIS["poi"].to_list()}, geometry=shapely.points(POIS["lon"], POIS["lat"]), crs=4326
)


def with_geometry(table, name, spell):
    values = map(spell, shapely.points(table["lon"], table["lat"]))
    return table.drop("lat", "lon").with_columns(pl.Series(name, list(values)))


@pytest.mark.parametrize("name", SPELLINGS)
def test_geometry_as_text(write, name):
    visits, pois = (with_geometry(table, name, SPELLINGS[name]) for table in (VISITS, POIS))
    assert geoie.read(write(visits.write_csv())).digest() == DIGEST
    assert geoie.read(LOG, write(pois.rename({"poi": "id"}).write_csv())).digest() == DIGEST


def test_geopandas_and_its_files(write, tmp_path):
    FRAME.to_parquet(tmp_path / "pois.parquet")
    features = json.loads(FRAME.to_json())["features"]
    for pois in (
        FRAME,
        tmp_path / "pois.parquet",
        pd.read_parquet(tmp_path / "pois.parquet"),
        write(FRAME.to_json(indent=1), "pois.geojson"),
        write("\n".join(map(json.dumps, features)), "pois.geojsonl"),
        pl.DataFrame([each["properties"] | {"geometry": each["geometry"]} for each in features]),
    ):
        assert geoie.read(LOG, pois).digest() == DIGEST


def test_another_coordinate_system(tmp_path):
    assert_frame_equal(geoie.read_pois(FRAME.to_crs(3857)).full_table, POIS)
    FRAME.to_crs(3857).to_parquet(tmp_path / "pois.parquet")
    with pytest.raises(geoie.GeoIEError, match="must be in degrees"):
        geoie.read_pois(tmp_path / "pois.parquet")


def test_our_own_geojson(tmp_path):
    write_tables([geoie.read(VISITS).to_frame()], tmp_path / "visits.geojson")
    assert geoie.read(tmp_path / "visits.geojson").digest() == DIGEST


def test_a_shape_gives_its_centroid_and_a_broken_one_is_skipped(caplog):
    shapes = ["POLYGON ((1 1, 3 1, 3 5, 1 5, 1 1))", "POINT Z (7 8 9)", "POINT (7", "POINT EMPTY"]
    frame = POIS.select("poi", outline=pl.Series(shapes))
    catalogue = geoie.read_pois(frame, columns={"geometry": "outline"})
    assert catalogue.full_table.rows() == [("a", 3, 2), ("b", 8, 7)]
    assert "Skipped 2 rows" in caplog.text


def test_an_array_of_two_numbers_does_not_say_their_order():
    frame = with_geometry(VISITS, "coords", lambda point: [point.x, point.y])
    with pytest.raises(geoie.GeoIEError, match=r"no coordinates.*coords\.1, coords\.2"):
        geoie.read(frame)
    assert geoie.read(frame, columns={"lon": "coords.1", "lat": "coords.2"}).digest() == DIGEST


def test_a_header_alone_is_a_day_without_visits(write):
    with pytest.raises(EmptySourceError):
        geoie.read(write("user,poi,geom\n"))
