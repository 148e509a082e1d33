"""The further columns of a POI table, and places that are marked closed."""

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from reading.town import LOG, VISITS, column_of, pois_with, visits_with

import geoie

TABLE = """id,lat,lon,price,stars,terrace,zip,phone,Opening Hours,wifi
a,1,2,2,4.5,true,01067,+4930,Mo-Fr 08:00-18:00,yes
b,1,3,\\N,4,False,10115,+4931,,free
"""


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("date_closed", [None, "2022-03-01", "", "9999-12-31"]),
        ("date_closed", [None, date(2022, 3, 1), None, None]),
        ("closed_at", [None, 1_650_000_000, None, 0]),
        ("date_closed", [None, 44641, None, None]),
        ("is_open", [1, 0, 1, None]),
        ("is_closed", [False, True, False, None]),
        ("closed", ["no", "yes", "Mondays", None]),
        ("state", ["Closed ⋅ Opens 9AM", "Permanently closed", "Closed", "Temporarily closed"]),
        ("business_status", ["OPERATIONAL", "CLOSED_PERMANENTLY", "CLOSED_TEMPORARILY", None]),
        ("operating_status", ["open", "permanently_closed", "open", "open"]),
    ],
)
def test_markers_of_a_closed_place(write, name, values):
    table = pois_with(**{name: values})
    for source in (table, write(table.write_csv()), write(table.write_ndjson(), "p.jsonl")):
        attributes = geoie.read(LOG, source).catalogue.attributes
        assert attributes.to_dict(as_series=False) == {"closed": [False, True, False, False]}


def test_a_column_that_only_looks_like_a_marker():
    assert geoie.read_pois(pois_with(state=["CA"] * 4)).attributes.columns == ["state"]
    assert geoie.read(visits_with(status=["closed"] * 7)).catalogue.attributes.is_empty()


def test_a_marker_may_be_joined_to_the_visits():
    visits = geoie.read(VISITS.with_columns(is_open=pl.col("poi") != "d"))
    assert visits.catalogue.attributes["closed"].to_list() == [False, False, False, True]


def test_other_columns_are_typed(write):
    expected = {
        "opening_hours": ["Mo-Fr 08:00-18:00", None],
        "price": [2, None],
        "stars": [4.5, 4.0],
        "terrace": [True, False],
        "zip": ["01067", "10115"],
        "phone": ["+4930", "+4931"],
        "wifi": ["yes", "free"],
    }
    catalogue = geoie.read_pois(write(TABLE))
    assert_frame_equal(catalogue.attributes, pl.DataFrame(expected))
    for again in (catalogue.full_table, catalogue):
        assert_frame_equal(geoie.read_pois(again).full_table, catalogue.full_table)
        assert_frame_equal(geoie.read(LOG[:3], again).catalogue.full_table, catalogue.full_table)


def test_a_frame_keeps_its_types():
    table = pois_with(zip=["10115"] * 4, stars=[4.0] * 4, floor=[-1, 0, 1, 2])
    assert_frame_equal(geoie.read_pois(table).full_table, table)


def test_objects_are_flattened_and_lists_left_out(write, caplog):
    table = pois_with(offers=[{"wifi": True}] * 4, photos=[["x.jpg"]] * 4)
    for source in (table.with_columns(logo=b"\xff"), write(table.write_ndjson(), "pois.jsonl")):
        attributes = geoie.read_pois(source).attributes
        assert attributes.to_dict(as_series=False) == {"offers.wifi": [True] * 4}
    assert caplog.text.count("Left out the column photos") == 2


def test_other_columns_of_the_visits_are_never_kept(write):
    rows = visits_with(email=["x@example.org"] * 7)
    renamed = write(rows.rename({"user": "Kunde"}).write_csv())
    for visits in (
        geoie.read(rows),
        geoie.read(rows, rows),
        geoie.read(renamed, renamed, columns={"user": "Kunde"}),
    ):
        assert visits.catalogue.full_table.columns == ["poi", "lat", "lon"]


def test_several_rows_of_a_poi_in_any_order():
    rows = pl.concat([pois_with(price=[3, 1, None, 2]), pois_with(price=[2, 1, 4, 3])])
    assert column_of(rows, "price") == column_of(rows.reverse(), "price") == [2, 1, 4, 2]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["4,5", "3"], [4.5, 3]),
        (["4.5E+00", "#DIV/0!"], [4.5, None]),
        (["1.200", "3"], ["1.200", "3"]),
    ],
)
def test_numbers_as_a_spreadsheet_writes_them(write, cells, values):
    text = "poi;lat;lon;size\n;°;°;m²\na;1;2;{}\nb;1;3;{}\n".format(*cells)
    assert column_of(write(text), "size") == values
