"""Each visit keeps the UTC offset that its source gave."""

from datetime import UTC, date, datetime, timedelta, timezone
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import geoie
from geoie.data.visits import UTC_ONLY, WALL_CLOCK

WINTER, SUMMER = datetime(2024, 1, 15, 12), datetime(2024, 7, 15, 12)
IN_UTC = pl.Series([WINTER, SUMMER]).dt.replace_time_zone("UTC")
SPELLED = "Tue Apr 03 18:00:07 +0000 2012"


def frame_of(times, frame=pl.DataFrame, **columns):
    users = [f"u{number}" for number in range(len(times))]
    return frame({"user": users, "poi": "p", "lat": 1.0, "lon": 2.0, "time": times, **columns})


def offsets(visits):
    return None if visits.utc_offset is None else visits.utc_offset.tolist()


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["2024-01-15T12:00:00Z", "2024-01-15 12:00 UTC", "15 Jan 2024 12:00:00 GMT"], None),
        (["2024-01-15 12:00:00+00", "2024-01-15 12:00:00-00:00", "bad"], None),
        ([SPELLED], None),
        ([1333476007], None),
        (["1333476007000"], None),
        (IN_UTC, None),
        (["2024-01-15 12:00:00", "Jan 15, 2024 6:09 PM", "2024-01-15"], [WALL_CLOCK] * 3),
        ([WINTER], [WALL_CLOCK]),
        ([date(2024, 1, 15)], [WALL_CLOCK]),
        ([45306.5], [WALL_CLOCK]),
        (["20120403180908"], [WALL_CLOCK]),
        ([f"2024-01-15T12:00:00{zone}" for zone in ("+05:30", "-0330", "-08")], [330, -210, -480]),
        (["Mon Jan 15 2024 12:00:00 GMT+0900 (JST)"], [540]),
        (
            [f"2024-01-15T12:00:00{zone}" for zone in ("+01:00", "Z", "", "+23:00")],
            [60, UTC_ONLY, WALL_CLOCK, UTC_ONLY],
        ),
        (IN_UTC.dt.convert_time_zone("Europe/London"), [0, 60]),
    ],
)
def test_offsets_come_from_the_time_and_survive_to_frame(write, times, expected):
    visits = geoie.read(frame_of(times))
    assert offsets(visits) == expected
    assert expected is None or visits.utc_offset.dtype == np.int16
    frame = visits.to_frame()
    assert (frame["time"].dtype.time_zone is None) == (set(expected or ()) == {WALL_CLOCK})
    for again in (
        geoie.read(frame),
        geoie.read(write(frame.write_csv())),
        geoie.Visits.from_clean(frame.reverse(), visits.catalogue.table),
    ):
        assert (offsets(again), again.digest()) == (expected, visits.digest())


@pytest.mark.parametrize(
    ("zone", "expected"),
    [
        (None, [WALL_CLOCK] * 2),
        (UTC, None),
        ("Europe/London", [0, 60]),
        ("dateutil/America/New_York", [-300, -240]),
        (timezone(timedelta(minutes=330)), [330, 330]),
    ],
)
def test_pandas_zones(zone, expected):
    times = pd.Series([WINTER, SUMMER]).dt.tz_localize(UTC).dt.tz_convert(zone)
    visits = geoie.read(frame_of(times, pd.DataFrame))
    assert offsets(visits) == expected
    assert visits.digest() == geoie.read(frame_of(IN_UTC)).digest()


def test_a_pandas_column_held_by_arrow():
    frame = frame_of(IN_UTC.dt.convert_time_zone("Asia/Tokyo"))
    assert offsets(geoie.read(frame.to_pandas(use_pyarrow_extension_array=True))) == [540, 540]


def test_an_offset_column_wins_where_it_is_valid_and_never_moves_the_time(write):
    times = ["2024-01-15 12:00:00", *["2024-01-15 12:00:00+01:00"] * 5]
    path = write(frame_of(times, timezoneOffset=["-240", "0", None, "900", "9", "?"]).write_csv())
    visits, without = geoie.read(path), geoie.read(path, columns={"utc_offset": None})
    assert offsets(visits) == [-240, 0, 60, 60, 60, 60]
    assert offsets(without) == [WALL_CLOCK, *[60] * 5]
    assert visits.digest() == without.digest()
    assert offsets(geoie.read(path, columns={"time": None})) is None
    assert offsets(visits.where(visits.user < 2).compact()) == [-240, 0]


def test_published_layouts_have_an_offset_column(write):
    tsmc = write(f"1\t22\t4bf5\tCafé\t1.5\t103.5\t540\t{SPELLED}\n")
    assert offsets(geoie.read(tsmc)) == [540]
    pois = write("22\t1.5\t103.5\tBar\tSG\n", "pois.txt")
    assert offsets(geoie.read(write(f"1\t22\t{SPELLED}\t-240\n"), pois)) == [-240]


def test_only_some_files_of_a_glob_need_the_column(write, tmp_path):
    write(frame_of([SPELLED], utc_offset=60).write_csv(), "a.csv")
    write(frame_of([SPELLED], user="v").write_csv(), "b.csv")
    assert offsets(geoie.read(tmp_path / "*.csv")) == [60, UTC_ONLY]


def test_one_instant_with_several_offsets_is_one_visit_in_any_row_order():
    instant = ["2024-01-15T12:00:00Z", "2024-01-15T07:00:00-05:00", "2024-01-15T13:00:00+01:00"]
    earlier = ["2024-01-14T12:00:00-03:00"] * 2
    for order in permutations(instant):
        assert offsets(geoie.read(frame_of([*order, *earlier], user="u"))) == [-180, 60]


@pytest.mark.parametrize("minutes", [330, -210, 60])
def test_a_fixed_offset_in_parquet_and_arrow(tmp_path, minutes):
    zone = timezone(timedelta(minutes=minutes))
    times = pd.Series([WINTER, SUMMER]).dt.tz_localize(UTC).dt.tz_convert(zone)
    frame = frame_of(times, pd.DataFrame, unused=times)
    frame.to_parquet(tmp_path / "v.parquet")
    for source in (tmp_path / "v.parquet", pa.table(frame)):
        visits = geoie.read(source)
        assert offsets(visits) == [minutes] * 2
        assert visits.digest() == geoie.read(frame_of(IN_UTC)).digest()
