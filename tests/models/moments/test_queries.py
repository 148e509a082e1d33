"""What a user sees of moments. The synthetic city has its hours and its moves planted."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import geoie
from geoie.data.synthetic import CENTRE, FLOWS

FRIDAY_NIGHT, TUESDAY_MORNING = "2025-01-03T21:00", "2024-12-31T08:00"
USERS = [f"u{number:03}" for number in range(100)]
MOMENTS = [
    {"at": FRIDAY_NIGHT},
    {"near": CENTRE},
    {"near": CENTRE, "at": "now", "include_visited": True},
    {"near": CENTRE, "within_km": 1, "at": TUESDAY_MORNING, "category": "Cafe"},
]


def share(lists, *categories):
    return lists["category"].is_in(categories).mean()


def test_the_hour_and_the_weekday_change_the_list(model):
    night, morning = (model.recommend(USERS, at=at) for at in (FRIDAY_NIGHT, TUESDAY_MORNING))
    assert share(night, "Bar", "Theatre") > 0.6 > 0.1 > share(morning, "Bar", "Theatre")
    assert share(morning, "Station") > 0.4 > 0.1 > share(night, "Station")


def test_a_check_in_sends_people_on_until_it_is_old(model, city):
    def share_of_next_bars(theatre, time):
        place = city.catalogue.table.filter(poi=theatre).row(0)[1:3]
        bars = model.recommend(
            visited=[], k=999, near=place, within_km=9, category=FLOWS["Theatre"]
        )
        visited = [{"poi": theatre, "time": time}]
        lists = [model.recommend(u, 3, visited=visited, at=FRIDAY_NIGHT) for u in USERS[:30]]
        return pl.concat(lists)["poi"].is_in(bars.sort("distance_km")["poi"][:3].to_list()).mean()

    theatres = model.recommend(visited=[], k=5, category="Theatre")["poi"]
    fresh, old = (
        sum(share_of_next_bars(theatre, time) for theatre in theatres) / len(theatres)
        for time in ("2025-01-03T20:00", "2024-12-01T20:00")
    )
    assert fresh > 0.9
    assert old < fresh / 2  # the theatre is still in the history, so its bars keep some appeal


def test_visits_without_times_lead_up_to_the_moment_in_their_order(model):
    one, other = (model.recommend(visited=[], category=c)["poi"][0] for c in ("Theatre", "Office"))
    times = "2025-01-03T16:00", "2025-01-03T16:30"
    timed = [{"poi": poi, "time": time} for poi, time in zip((one, other), times, strict=True)]
    lists = [
        model.recommend(visited=visited, at="2025-01-03T17:00")
        for visited in (timed, [one, other], [other, one])
    ]
    assert_frame_equal(lists[0], lists[1])
    assert not lists[1]["poi"].equals(lists[2]["poi"])


@pytest.mark.parametrize("timed", [True, False])
def test_a_position_favours_what_is_close_and_a_radius_searches_an_area(model, city, timed):
    model = model if timed else geoie.create().fit(replace(city, time=None))
    places = city.catalogue.table["lat", "lon"].head(10).rows()
    here, area = (
        pl.concat(model.recommend(USERS, near=place, within_km=km) for place in places)
        for km in (None, 20)
    )
    assert here["distance_km"].median() < area["distance_km"].median() / 2
    assert area.drop("distance_km").equals(pl.concat([model.recommend(USERS)] * 10))


def test_nothing_in_reach_gives_an_empty_list_and_says_why(model, city, caplog):
    for each in (model, geoie.create("popular").fit(city)):
        with caplog.at_level(logging.WARNING, "geoie"):
            assert each.recommend("u001", near=(51.5, -0.1)).is_empty()
        assert "no POI within 100 km" in caplog.records.pop().message


def test_returns_are_ranked_by_habit(city):
    rows, (cafe, gym) = city.to_frame(), city.catalogue.ids[[5, 300]]
    days = pl.datetime_range(rows["time"].min(), rows["time"].max(), "3d", eager=True).dt.truncate(
        "1d"
    )
    routines = [
        pl.DataFrame({"user": user, "poi": poi, "time": days.dt.offset_by(f"{hour + 3}h")})
        for number, user in enumerate(USERS[:40])
        for poi, hour in zip((cafe, gym), (8, 19) if number % 2 else (19, 8), strict=True)
    ]
    visits = geoie.read(pl.concat([rows["user", "poi", "time"], *routines]), city.catalogue)
    model = geoie.create().fit(visits)
    for at, expected in (("2024-12-31T08:00", [gym, cafe]), ("2024-12-31T19:00", [cafe, gym])):
        assert (
            model.recommend(USERS[:2], 1, at=at, include_visited=True)["poi"].to_list() == expected
        )


def test_anonymous_people_and_travellers_get_moments(city):
    abroad = city.catalogue.table.head(1).with_columns(poi=pl.lit("far"), lat=pl.lit(10.0))
    grown = geoie.create().fit(
        geoie.read(city.to_frame(), pl.concat([city.catalogue.table, abroad]))
    )
    for path, visited in (("popular", []), ("traveller", ["far"])):
        night, morning = (
            grown.recommend(visited=visited, near=CENTRE, at=at)
            for at in (FRIDAY_NIGHT, TUESDAY_MORNING)
        )
        assert set(night["path"]) == {path}
        assert share(night, "Bar", "Theatre") >= share(morning, "Bar", "Theatre") + 0.3


@given(st.sampled_from(MOMENTS), st.integers(1, 300), st.sampled_from(USERS))
def test_a_list_is_the_same_alone_in_a_batch_and_as_the_start_of_a_longer_one(
    model, moment, k, user
):
    moment = moment | ({"at": FRIDAY_NIGHT} if moment.get("at") == "now" else {})
    alone = model.recommend(user, k, **moment)
    assert_frame_equal(alone, model.recommend(USERS, 300, **moment).filter(user=user).head(k))
    assert alone["poi"].is_unique().all()
    assert alone["score"].is_sorted(descending=True)


@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.parametrize("person", [{"user": "u007"}, {"visited": []}, {"visited": ["p001"]}])
@pytest.mark.parametrize("k", [1, 250])
def test_an_explanation_sums_to_the_listed_score(model, moment, person, k):
    moment = moment | ({"at": FRIDAY_NIGHT} if moment.get("at") == "now" else {})
    listed = model.recommend(person.get("user"), k, visited=person.get("visited"), **moment)
    last = listed.row(-1, named=True)
    parts = model.explain(last["poi"], k=k, **person, **moment)
    assert parts["share"].sum() == pytest.approx(last["score"], abs=1e-3)
    assert parts["reason"].str.len_chars().min() > 5


def test_the_sentence_names_the_planted_reasons(model):
    theatre = model.recommend(visited=[], category="Theatre").row(0, named=True)
    after = {"visited": [theatre["poi"]], "at": FRIDAY_NIGHT}
    bar = model.recommend(**after)["poi"][0]
    assert f"often come here after {theatre['name']}" in model.why(bar, **after)
    assert "busy on Friday evenings" in model.why(theatre["poi"], "u001", at=FRIDAY_NIGHT)
    here = {"near": (theatre["lat"] + 0.0027, theatre["lon"]), "visited": []}
    assert "300 m from where you are" in model.explain(theatre["poi"], **here)["reason"]


def test_an_update_renews_the_moves_and_the_latest_check_ins(model, tmp_path):
    model.save(tmp_path / "model")
    updated, query = geoie.load(tmp_path / "model"), {"visited": ["p010"], "at": FRIDAY_NIGHT}
    assert_frame_equal(updated.recommend(**query), model.recommend(**query))
    place = model.world.catalogue.table.filter(poi="p010").with_columns(poi=pl.lit("opening"))
    stops = (("p010", "2025-01-02T23:00Z"), ("opening", "2025-01-02T23:40Z"))
    rows = [(user, *stop) for user in USERS[:40] for stop in stops]
    rows.append(("u500", "p010", "2025-01-03T23:30Z"))
    updated.update(pl.DataFrame(rows, ["user", "poi", "time"], orient="row"), pois=place)
    assert "opening" in updated.recommend(k=3, **query)["poi"]
    assert "opening" in updated.recommend("u500", 3, at=FRIDAY_NIGHT)["poi"]
    assert "opening" not in updated.recommend("u501", 3, at=FRIDAY_NIGHT)["poi"]


def test_a_private_place_does_not_send_strangers_where_its_visitor_goes(city):
    rows = city.to_frame()
    own = rows.filter(user="u007").with_columns(pl.col("time").dt.offset_by("-20m"))
    spot = {"poi": pl.lit("flat"), "lat": pl.lit(CENTRE[0]), "lon": pl.lit(CENTRE[1])}
    model = geoie.create().fit(geoie.read(pl.concat([rows, own.with_columns(**spot)])))
    counts, flat = model.moments.counts, model.world.catalogue.row("flat")
    for links in (counts.moves, counts.outings, counts.arrivals):
        assert links.starts[flat] == links.starts[flat + 1]
        assert flat not in links.pois
    here = {"near": CENTRE, "at": FRIDAY_NIGHT, "include_visited": True, "k": 700}
    assert model.recommend(USERS, **here).filter(poi="flat")["user"].to_list() == ["u007"]


def test_models_that_cannot_use_a_time_say_so(model, city):
    old = Path(__file__).parents[2] / "storage" / "format1" / "ranker.geoie"
    untimed = geoie.create(passes=2, folds=1).fit(replace(city, time=None))
    causes = {"have no times": untimed, "ease model": geoie.create("ease").fit(city)}
    for cause, each in (causes | {"Train a new ranker": geoie.load(old)}).items():
        with pytest.raises(geoie.GeoIEError, match=f"cannot use `at`.*{cause}|{cause} cannot"):
            each.recommend(at="now")
    for bad in ("20:00", 20, "tonight", "0001-01-01"):
        with pytest.raises(geoie.GeoIEError, match="Bad query: at"):
            model.recommend("u001", at=bad)


def test_the_command_line_gives_the_same_moment(model, cli, tmp_path):
    model.save(path := tmp_path / "model")
    options = ["--user", "u001", "--visited", "p010@2025-01-03T20:10", "--at", FRIDAY_NIGHT]
    query = {"visited": {"poi": "p010", "time": "2025-01-03T20:10"}, "at": FRIDAY_NIGHT}
    cli("recommend", path, *options, "-o", tmp_path / "list.parquet")
    listed = model.recommend("u001", **query)
    assert np.array_equal(pl.read_parquet(tmp_path / "list.parquet")["score"], listed["score"])
    said = cli("explain", path, "--poi", listed["poi"][0], "--sentence", *options).stdout
    assert said.strip() == model.why(listed["poi"][0], "u001", **query)
