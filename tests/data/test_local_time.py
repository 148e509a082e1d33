"""Local time, against the standard library's time zones."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import geoie
from geoie.data.local_time import local_minutes
from geoie.recommending.requests import build_request
from geoie.recommending.world import World

CITIES = {
    "America/New_York": (40.74, -73.99),
    "Europe/London": (51.5, -0.12),
    "Asia/Kathmandu": (27.7, 85.32),
    "Australia/Sydney": (-33.87, 151.2),
    "Pacific/Honolulu": (21.3, -157.85),
}
# The instants at which New York, London and Sydney changed their clocks in 2024.
CHANGES = ["03-10T07:00", "11-03T06:00", "03-31T01:00", "10-27T01:00", "04-06T16:00", "10-05T16:00"]
instants = st.builds(
    lambda change, minutes: datetime.fromisoformat(f"2024-{change}Z") + timedelta(minutes=minutes),
    st.sampled_from(CHANGES),
    st.integers(-1500, 1500) | st.integers(-2, 2),
)


def minute_of(time):
    return (time.weekday() * 24 + time.hour) * 60 + time.minute


def world_of(times):
    """A worldwide log in which each city's one user visits its one POI at all these times."""
    rows = [(city, city, *at, time) for city, at in CITIES.items() for time in times(city)]
    return World.of(
        geoie.read(pl.DataFrame(rows, ["user", "poi", "lat", "lon", "time"], orient="row"))
    )


@given(st.lists(instants, min_size=1, max_size=5, unique=True))
def test_a_utc_time_is_local_to_its_poi(times):
    world = world_of(lambda _: [time.isoformat().replace("+00:00", "Z") for time in times])
    local = [t.astimezone(ZoneInfo(city)) for city in sorted(CITIES) for t in sorted(times)]
    assert local_minutes(world.events, world.catalogue).tolist() == [*map(minute_of, local)]


@pytest.mark.parametrize("suffix", ["", "+09:00"])
def test_a_wall_clock_or_a_stated_offset_wins_over_the_pois_zone(suffix):
    world = world_of(lambda _: [f"2024-07-05T20:30:00{suffix}"])
    expected = minute_of(datetime(2024, 7, 5, 20, 30))
    assert set(local_minutes(world.events, world.catalogue)) == {expected}


@given(instants, st.sampled_from(sorted(CITIES)), st.sampled_from(["utc", "offsets", "wall clock"]))
def test_a_querys_time_is_read_as_the_logs_were(instant, city, clock):
    local = instant.astimezone(ZoneInfo(city))
    written = {"utc": instant, "offsets": local, "wall clock": local.replace(tzinfo=None)}[clock]
    world = world_of(lambda _: [written.isoformat()])
    row = world.user_rows[city]
    for at in (instant, local, local.replace(tzinfo=None)):
        for where in ({"users": city}, {"visited": [], "near": CITIES[city]}, {"visited": city}):
            request = build_request(world, geoie.Query(at=at, **where), weighs_nearness=True)
            assert request.local_minutes.tolist() == [minute_of(local)]
            assert request.times.tolist() == [world.events.times[row]]


def test_now_is_the_present():
    assert abs(geoie.Query(at="now").at - datetime.now(UTC)) < timedelta(minutes=1)
