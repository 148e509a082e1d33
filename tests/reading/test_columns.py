"""Which column plays each role, among nested values, several ids and several times."""

import json

import pandas as pd
import polars as pl
import pytest
from reading.town import DIGEST, LOG, POIS, VISITS, column_of, pois_with, visits_with

import geoie

TIME = pl.col("time")
CHECKINS = [
    {"id": n, "user": {"id": user}, "venue": {"id": poi, "seen": n, "location": at}, "time": time}
    for n, (user, poi, time, *position) in enumerate(VISITS.rows())
    for at in [dict(zip(("lat", "lng"), position, strict=True))]
]


@pytest.mark.parametrize(
    "rows", [VISITS, VISITS.unique("poi", keep="first"), VISITS[0, :].vstack(VISITS[2, :])]
)
def test_a_name_that_follows_the_user_is_not_stored(rows):
    signed = rows.with_columns(name=pl.col("user").str.to_titlecase())
    visits = geoie.read(signed, pois_with(name=["Inn", None, None, None]))
    assert visits.catalogue.table["name"].to_list() == ["Inn", None, None, None]
    assert "it names the users" in visits.report.notes[0]
    assert "name" not in geoie.read(signed).catalogue.full_table
    assert "name" not in geoie.read_pois(signed).full_table
    assert "name" in geoie.read(signed, columns={"name": "name"}).catalogue.table


def test_the_title_of_a_review_is_no_name():
    visits = geoie.read(visits_with(title=[f"Review {number}" for number in range(7)]))
    assert "name" not in visits.catalogue.full_table
    assert "Ignored the column title" in visits.report.notes[0]
    assert column_of(VISITS.with_columns(title="poi"), "name") == list("abcd")


def test_a_specific_name_is_preferred():
    assert column_of(VISITS.with_columns(name="user", place_name="poi"), "name") == list("abcd")
    google = POIS.with_columns(name="places/" + pl.col("poi"), displayName=pl.struct(text="poi"))
    assert column_of(google, "name") == list("abcd")


def test_the_ids_of_a_mongodb_export(write):
    ids = {name: pl.struct(pl.col(name).alias("$oid")) for name in ("user", "poi")}
    assert geoie.read(write(VISITS.with_columns(**ids).write_ndjson())).digest() == DIGEST


def test_a_chain_keeps_its_name():
    names = ["Bean", "Bean", "Bean", "Inn", "Bean", "Inn", "Pier"]
    table = geoie.read(visits_with(name=names)).catalogue.table
    assert table["name"].to_list() == ["Bean", "Bean", "Inn", "Pier"]


def test_nested_values_are_columns(write, tmp_path):
    lines = "".join(json.dumps(each) + "\n" for each in CHECKINS)
    pl.DataFrame(CHECKINS).write_parquet(tmp_path / "v.parquet")
    files = [write(lines, "v.jsonl"), write(lines + "{oops\n", "w.jsonl"), tmp_path / "v.parquet"]
    for source in (*files, pl.DataFrame(CHECKINS), pd.DataFrame(CHECKINS)):
        visits = geoie.read(source)
        assert (visits.report.columns["poi"], visits.digest()) == ("venue.id", DIGEST)


def test_a_nested_column_can_be_named():
    frame = VISITS.with_columns(target=pl.struct(code="poi")).drop("poi")
    assert geoie.read(frame, columns={"poi": "target.code"}).digest() == DIGEST


def test_the_text_of_an_object_is_no_id(write):
    venues = [json.dumps(each["venue"]) for each in CHECKINS]
    with pytest.raises(geoie.GeoIEError, match=r"'venue' of visits\.csv holds lists or objects"):
        geoie.read(write(visits_with(venue=venues).drop("poi").write_csv()))


@pytest.mark.parametrize("name", ["fsq_id", "fsq_place_id", "google_place_id", "osm_id"])
def test_the_ids_of_place_data_sets(name):
    assert geoie.read(LOG, POIS.rename({"poi": name})).digest() == DIGEST


def test_a_second_id_in_both_tables_does_not_replace_the_first():
    other = {"osm_id": "n" + pl.col("poi")}
    pois = POIS.with_columns(**other).rename({"poi": "id"})
    assert geoie.read(LOG.with_columns(**other), pois).digest() == DIGEST
    assert geoie.read(LOG.with_columns(**other).drop("poi"), pois).catalogue.ids[0] == "na"


def test_the_name_of_the_users_column_may_mean_something_else_in_the_poi_table():
    visits, pois = LOG.rename({"user": "id"}), POIS.rename({"poi": "id"})
    assert geoie.read(visits, pois, columns={"user": "id"}).digest() == DIGEST


def test_ids_that_pair_one_to_one_are_the_same_id():
    index = pl.col("venue_id").rank("dense")
    frame = VISITS.rename({"poi": "venue_id"}).select(index.alias("poi_idx"), pl.all())
    assert geoie.read(frame).digest() == DIGEST
    by_index = frame.select("poi_idx", "lat", "lon")
    assert geoie.read(frame.drop("lat", "lon"), by_index).catalogue.ids.to_list() == list("1234")
    with pytest.raises(geoie.GeoIEError, match="venue_id, poi_idx could each be the poi"):
        geoie.read(frame.with_columns(poi_idx=index % 2))


@pytest.mark.parametrize(
    "times",
    [
        {"endTime": TIME + 60, "startTime": TIME},
        {"created_at": TIME + 900, "started_at": TIME, "finished_at": TIME + 60},
        {"created_at": TIME + 900, "visited_at": TIME},
        {"arrival_time": TIME, "departure_time": TIME + 60},
        {"local_time": TIME + 7200, "UTC_time": TIME, "norm_in_day_time": 0.5},
        {"UTCTimeOffsetEpoch": TIME, "last_checkin_epoch_time": TIME - 99},
        {"check_in": TIME, "checkout_time": TIME + 60},
        {"last_visit_time": TIME},
    ],
    ids=lambda times: ",".join(times),
)
def test_the_time_is_the_start_of_the_visit(times):
    assert geoie.read(VISITS.with_columns(**times).drop("time")).digest() == DIGEST


def test_a_date_with_a_start_and_an_end_clock():
    start = pl.from_epoch("time").dt
    frame = VISITS.with_columns(
        date=start.strftime("%F"), end_time=pl.lit("23:59"), start_time=start.strftime("%T")
    )
    assert geoie.read(frame.drop("time")).digest() == DIGEST


def test_a_category_name_is_preferred_to_its_id():
    visits = geoie.read(visits_with(POI_catid=["4b"] * 7, POI_catname=["Inn"] * 7))
    assert visits.catalogue.category_names == ["Inn"]
