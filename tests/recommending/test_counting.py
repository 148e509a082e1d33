"""Updates count each visit exactly once."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import geoie

START = datetime(2024, 1, 1, tzinfo=UTC)


def log(visits):
    """From (user, POI, day) triples."""
    rows = [(f"u{u}", f"p{p}", 1.0, 1.0 + p, START + timedelta(day)) for u, p, day in visits]
    return geoie.read(pl.DataFrame(rows, ["user", "poi", "lat", "lon", "time"], orient="row"))


visit = st.tuples(st.integers(0, 2), st.integers(0, 2), st.sampled_from([*range(8), 27_400]))


@given(st.lists(st.lists(visit, min_size=1, max_size=12), min_size=2, max_size=4))
def test_any_overlapping_batches_equal_one_fit_of_their_union(batches):
    model, seen = geoie.create("popular").fit(log(batches[0])), set(batches[0])
    for batch in batches[1:]:
        assert model.update(log(batch))["ignored_known_visits"] == len(seen & set(batch))
        seen |= set(batch)
    np.testing.assert_equal(model.world.histories, log(seen).histories)
    np.testing.assert_equal(model.world.events, log(seen).events)


def test_a_backfill_and_a_visit_dated_2099():
    model = geoie.create("popular").fit(log([(0, 0, 1), (0, 0, 30)]))
    model.update(log([(0, 0, day) for day in range(2, 30)]))
    model.update(log([(0, 0, 27_400)]))
    model.update(log([(0, 0, 31)]))
    assert model.world.histories.counts.tolist() == [32]


@pytest.mark.parametrize(("rows", "years"), [(1, 75), (300, 75), (3, 1)])
def test_visits_far_past_the_rest_do_not_move_now(rows, years):
    city = geoie.synthetic_city(users=200, pois=200).to_frame()
    model = geoie.create("popular").fit(geoie.read(city))
    now = model.world.latest_time
    wrong = city.sample(rows, seed=0).with_columns(time=START + timedelta(366 + 365 * years))
    model.update(geoie.read(wrong))
    assert model.world.latest_time == now
    model.update(geoie.read(city.tail(1).with_columns(time=START + timedelta(380))))
    assert model.world.latest_time > now


def test_a_cumulative_export_without_times_is_refused_until_its_kind_is_given():
    rows = geoie.synthetic_city(users=60, pois=60).to_frame().sort("time").drop("time")
    earlier, today = rows[:-100], rows[-100:]
    model = geoie.create("popular").fit(geoie.read(earlier))
    with pytest.raises(geoie.GeoIEError, match=r"(?s)cumulative.*--counts"):
        model.update(geoie.read(rows))
    assert model.update(geoie.read(rows), counts="total")["ignored_known_visits"] == len(earlier)
    np.testing.assert_equal(model.world.histories, geoie.read(rows).histories)
    model.update(geoie.read(today))
    model.update(geoie.read(rows[1:]), counts="add")
    assert model.world.histories.counts.sum() == 2 * len(rows) + 99


def test_a_format_1_model_does_not_count_its_own_visits_again():
    model = geoie.load(Path(__file__).parents[1] / "storage/format1/popular.geoie")
    histories, ids = model.world.histories, model.world.catalogue.ids
    entry = int(histories.counts.argmax())
    first, last = histories.first_times[entry], histories.last_times[entry]
    times = pl.Series([first - 10**9, first, (first + last) // 2, last, last + 10**9])
    rows = pl.DataFrame({"time": times.cast(pl.Datetime("us", "UTC"))}).with_columns(
        user=pl.lit(model.world.users[int(histories.rows[entry])]),
        poi=pl.lit(ids[int(histories.pois[entry])]),
    )
    assert model.update(rows)["ignored_known_visits"] == 3
    assert model.world.histories.counts[entry] == histories.counts[entry] + 2
