import json
import os
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading.samples import ROWS, as_text, rows_of, skipped

import geoie
from geoie.data.reading.times import parse_times
from geoie.data.visits import UTC_ONLY

SPELLINGS = {
    format: lambda time, format=format: time.strftime(format)
    for format in (
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%d %H:%M:%S.%f+00",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y/%m/%d %H:%M:%S",
        "%d/%m/%Y %H:%M:%S",
        "%d/%m/%y %H:%M:%S",
        "%d.%m.%Y %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%d %b %Y %H:%M:%S",
        "%d-%b-%y %H:%M:%S",
        "%B %d, %Y at %I:%M:%S %p",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%Y%m%d%H%M%S",
    )
} | {
    "seconds": lambda time: int(time.timestamp()),
    "float seconds": lambda time: time.timestamp(),
    "milliseconds": lambda time: int(time.timestamp()) * 10**3,
    "microseconds": lambda time: int(time.timestamp()) * 10**6,
    "nanoseconds": lambda time: int(time.timestamp()) * 10**9,
    "spreadsheet days": lambda time: time.timestamp() / 86_400 + 25_569,
}


def read_times(*times, **options):
    pois = [f"p{number}" for number in range(len(times))]
    frame = pl.DataFrame({"user": "u", "poi": pois, "lat": 1, "lon": 2, "time": times})
    return geoie.read(frame, **options)


def days(visits):
    return [f"{time:%Y-%m-%d}" for _, time in sorted(rows_of(visits, "poi", "time"))]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings(write, spelling):
    assert rows_of(geoie.read(write(as_text(time=SPELLINGS[spelling])))) == ROWS


@given(
    st.lists(
        st.tuples(
            st.datetimes(datetime(1950, 1, 1), datetime(2100, 1, 1)),
            st.integers(-48, 56),
            st.sampled_from([datetime.isoformat, str, lambda t: f"{t:%a %b %d %H:%M:%S.%f %z %Y}"]),
        ),
        min_size=1,
    )
)
def test_zones_agree_with_the_standard_library(cases):
    times = [time.replace(tzinfo=timezone(timedelta(minutes=15 * n))) for time, n, _ in cases]
    texts = pl.Series([spell(time) for time, (_, _, spell) in zip(times, cases, strict=True)])
    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    expected = [(time - epoch) // timedelta(microseconds=1) for time in times]
    parsed, offsets = parse_times(texts, None)
    assert parsed.to_list() == expected
    assert (offsets == np.array([15 * n or UTC_ONLY for _, n, _ in cases])).all()


def test_times_a_second_apart_in_reverse_order():
    visits = read_times("2024-01-01 10:00:01", "2024-01-01 10:00:00")
    assert rows_of(visits, "poi") == [("p1",), ("p0",)]


def test_mixed_zones_whatever_the_local_one(cli, write):
    times = ["2024-03-31T02:30:00+01:00", "2024-03-31T03:00:00+02:00", "2024-03-31T01:15:00Z"]
    assert rows_of(read_times(*times), "poi") == [("p1",), ("p2",), ("p0",)]
    path = write("user,poi,lat,lon,time\n" + "".join(f"u,p,1,2,{time}\n" for time in times))
    done = cli("inspect", path, "--json", env={**os.environ, "TZ": "America/New_York"})
    facts = json.loads(done.stdout)
    assert (facts["first_time"], facts["last_time"]) == (
        "2024-03-31T01:00:00Z",
        "2024-03-31T01:30:00Z",
    )


def test_one_late_date_settles_the_whole_column():
    assert set(days(read_times(*["3/4/2012"] * 500, "25/4/2012"))) == {"2012-04-03", "2012-04-25"}
    assert days(read_times("3/4/2012", "4/25/2012")) == ["2012-03-04", "2012-04-25"]


@pytest.mark.parametrize(
    ("times", "order", "first"),
    [
        (("3/4/2012", "5/4/2012"), "dmy", "2012-04-03"),
        (("3/4/2012", "5/4/2012"), "mdy", "2012-03-04"),
        (("24-04-25", "24-05-13"), "ymd", "2024-04-25"),
        (("25/4/2012", "4/26/2012", "1/2/2012"), "dmy", "2012-04-25"),
    ],
)
def test_doubtful_dates_need_the_option(times, order, first):
    with pytest.raises(geoie.GeoIEError, match=f"date_order='{order}'"):
        read_times(*times)
    assert days(read_times(*times, date_order=order))[0] == first


@pytest.mark.parametrize("bad", ["2024-0-2", "2024-02-30", "2024-01-02 25:00", "soon", "1 EST"])
def test_a_bad_time_is_skipped(bad):
    assert skipped(read_times("2024-01-02", bad)) == {"invalid time": (1, [(2, bad)])}


def test_epochs_that_mean_unknown_or_lost_their_digits():
    visits = read_times("1333909229", "0", "1333909230", "1.33E+09", "1333909231")
    assert skipped(visits) == {"invalid time": (2, [(2, "0"), (4, "1.33E+09")])}


@pytest.mark.parametrize(
    ("number", "time"),
    [
        (201603, "2016-03-01 00:00"),
        ("2016031409", "2016-03-14 09:00"),
        (2457462.25, "2016-03-14 18:00"),
        (2_000_000_000, "2033-05-18 03:33"),
    ],
)
def test_numbers_that_are_not_always_epoch_seconds(number, time):
    assert f"{rows_of(read_times(number), 'time')[0][0]:%F %H:%M}" == time


@pytest.mark.parametrize("numbers", [(1, 2, 3), (2015, 2016), (2012403, 2012404)])
def test_small_numbers_are_not_times_in_1970(numbers):
    with pytest.raises(geoie.GeoIEError, match=r"(?s)invalid time.*'time': None"):
        read_times(*numbers)


@pytest.mark.parametrize("dtype", [pl.Datetime("us"), pl.Datetime("us", "Europe/Oslo"), pl.Date])
def test_a_time_out_of_range_is_skipped(dtype):
    usual, infinity = (10_000, 2**31 - 1) if dtype == pl.Date else (10**15, 2**63 - 1)
    times = pl.Series([usual, infinity, usual + 1]).cast(dtype)
    frame = pl.DataFrame({"user": "u", "poi": "p", "lat": 1, "lon": 2, "time": times})
    visits = geoie.read(frame.with_columns(updated_at="time"))
    assert (len(visits), skipped(visits)) == (2, {"invalid time": (1, [(2, "")])})


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize("marker", ["1970-01-01 00:00", "1969-12-31 19:00", "1900-01-01 00:00"])
def test_a_database_s_stand_in_date_is_a_missing_time(marker, typed):
    times = pl.Series([marker, *[f"2024-03-{day:02} 10:00" for day in range(1, 20)]])
    times = times.str.to_datetime() if typed else times
    visits = geoie.read(pl.DataFrame({"user": "a", "poi": "p", "lat": 1, "lon": 2, "time": times}))
    assert visits.to_frame()["time"].dt.year().to_list() == [2024] * 19
