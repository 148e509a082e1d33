"""A fitted model is one immutable value, which an update replaces in one step."""

import gc
import sys
import threading
import weakref

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import geoie

CITY = geoie.synthetic_city(users=450, pois=300, seed=1, visits_per_user=30)
QUERY = {"users": ["u007"], "near": (35, -40), "within_km": 2}


def new_poi(poi):
    """An id that sorts first renumbers all other POIs, so a mix of two versions would show."""
    return geoie.read_pois(CITY.catalogue.table.head(1).with_columns(poi=np.array([poi])))


def test_an_update_at_any_point_of_a_query_gives_the_old_list_or_the_new(tmp_path):
    geoie.GeoIE(passes=3).fit(CITY).save(tmp_path / "model")
    pois, model = new_poi("a"), geoie.load(tmp_path / "model")
    before = model.recommend(**QUERY)
    model.update(pois=pois)
    after = model.recommend(**QUERY)

    def answer_with_update_at(call):
        """Update from another thread just before the query's nth call of one of our functions."""
        model, calls = geoie.load(tmp_path / "model"), iter(range(10**6))

        def interrupt(frame, event, _):
            ours = frame.f_globals.get("__name__", "").startswith("geoie.")
            holds_lock = (
                ours and frame.f_back.f_code.co_name == "__get__"
            )  # that of a cached_property
            if event == "call" and ours and not holds_lock and next(calls) == call:
                updater = threading.Thread(target=model.update, kwargs={"pois": pois})
                updater.start()
                updater.join(0.2)

        model.recommend(**QUERY)
        sys.setprofile(interrupt)
        try:
            return model.recommend(**QUERY), next(calls)
        finally:
            sys.setprofile(None)

    for call in range(answer_with_update_at(-1)[1]):
        answer = answer_with_update_at(call)[0]
        assert answer.equals(before) or answer.equals(after), call


def test_a_stream_keeps_to_one_version(monkeypatch):
    monkeypatch.setattr("geoie.recommending.recommender.ROWS_AT_ONCE", 1000)
    model = geoie.create("popular").fit(CITY)
    expected, pieces = model.recommend(), model.stream(geoie.Query())
    table = next(pieces)
    model.update(forget="u000")
    for piece in pieces:
        table.extend(piece)
    assert_frame_equal(table, expected)


@pytest.mark.parametrize("name", ["ranker", "geoie", "rp3beta"])
def test_an_old_version_is_freed_without_the_garbage_collector(name):
    model = geoie.create(name).fit(CITY)
    model.recommend(**QUERY)  # compiling leaves reference cycles of its own
    model.update(pois=new_poi("a"))
    model.recommend(**QUERY)
    old = weakref.ref(model.world.histories.pois), *map(weakref.ref, model.arrays.values())
    gc.disable()
    try:
        model.update(pois=new_poi("b"))
        assert [reference() for reference in old[:2]] == [None] * len(old[:2])
    finally:
        gc.enable()


@pytest.mark.parametrize("base", [geoie.GeoIE, geoie.Ranker])
def test_a_subclass_that_overrides_score_is_obeyed(base):
    class Contrary(base):
        def score(self, histories):
            return -super().score(histories)

    listed = Contrary(passes=3).fit(CITY).recommend("u007", k=1)
    plain = base(passes=3).fit(CITY)
    history = plain.world.histories.take(np.array([7]))
    unlisted = [*history.pois, *np.flatnonzero(plain.world.private)]
    lowest = np.delete(plain.score(history)[0], unlisted).min()
    assert listed["score"].item() == pytest.approx(-lowest)


def test_every_timed_visit_is_kept_with_its_offset(tmp_path):
    (tmp_path / "visits.csv").write_text(
        "user,poi,lat,lon,time\n"
        "u,a,1,1,2024-01-03T10:00+05:30\nu,a,1,1,2024-01-01T10:00-04:00\nu,a,1,1,2024-01-02T10:00+01:00\n"
    )
    visits = geoie.read(tmp_path / "visits.csv")
    geoie.create("popular").fit(visits).save(tmp_path / "model")
    events = geoie.load(tmp_path / "model").world.events
    assert events.times.tolist() == visits.time.tolist()
    assert events.utc_offsets.tolist() == [-240, 60, 330]
