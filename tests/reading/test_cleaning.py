import json
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading.samples import rows_of, skipped

import geoie
from geoie.data.sorting import sorted_order

HEAD = "user,poi,lat,lon,time\n"
GOOD = "".join(f"u{n},p{n},40.{n},-73.5,2024-01-0{n}\n" for n in range(1, 8))
IDS = ["007", "7", "9223372036854775809", "NA", "café"]


def test_awkward_ids_stay_as_they_are(write):
    text = "user,poi,lat,lon\n" + "".join(f"{id},{id},1,2\n" for id in IDS)
    numbers = [int(id) if id[0] in "79" else id for id in IDS]
    lines = "\n".join(json.dumps({"user": id, "poi": id, "lat": 1, "lon": 2}) for id in numbers)
    for path in (write(text), write(lines, "v.jsonl"), write(lines.encode("utf-16"), "w.jsonl")):
        assert rows_of(geoie.read(path), "user", "poi") == [(id, id) for id in IDS]


@pytest.mark.parametrize(
    ("line", "reason", "value"),
    [
        ("u,p,40,-73,2024-0-2\n", "invalid time", "2024-0-2"),
        ("u,p,400.5,-73,2024-01-02\n", "invalid latitude", "400.5"),
        ("u,p,40,NaN,2024-01-02\n", "invalid longitude", "nan"),
        ("u,p,0,0,2024-01-02\n", "position (0, 0)", "0.0, 0.0"),
        ("u,p,40.7,-7", "last line cut short", None),
        (",p,40,-73,2024-01-02\n", "no user id", None),
        ("1.23457E+15,p,40,-73,2024-01-02\n", "user id rounded to a number", "1.23457E+15"),
    ],
)
def test_a_bad_row_is_skipped_or_refused(write, caplog, line, reason, value):
    path = write(HEAD + GOOD + "\n" + line)
    visits = geoie.read(path)
    assert (len(visits), len(visits.users), len(visits.catalogue)) == (7, 7, 7)
    assert skipped(visits) == {reason: (1, [(10, value)])}
    assert f"Skipped 1 row: {reason} (visits.csv:10" in caplog.text
    with pytest.raises(geoie.GeoIEError, match=r"visits\.csv:10.*strict=True"):
        geoie.read(path, strict=True)


def test_swapped_coordinates(write):
    path = write("user,poi,lat,lon\nu,p,139.69,35.68\nu,q,139.7,35.7\n")
    with pytest.raises(geoie.GeoIEError, match=r"(?s)swapped.*{'lat': 'lon', 'lon': 'lat'}"):
        geoie.read(path)
    visits = geoie.read(path, columns={"lat": "lon", "lon": "lat"})
    assert rows_of(visits, "lat", "lon")[0] == (35.68, 139.69)
    assert "Antarctica" in geoie.read(write("user,poi,lat,lon\nu,p,-73.9,40.7\n")).report.notes[0]


def test_mostly_unusable_rows_are_refused(write):
    with pytest.raises(geoie.GeoIEError, match=r"(?s)8 of 15 .*invalid time.*:9 'noon'.*'time'"):
        geoie.read(write(HEAD + GOOD + "u,p,1,2,noon\n" * 8))


def test_copies_are_duplicates_only_with_times(write):
    path = write(HEAD + "".join(f"u,p,1,2,2024-01-0{day}\n" for day in (1, 2, 3, 2)))
    visits = geoie.read(path)
    assert visits.histories.counts.tolist() == [3]
    assert skipped(visits) == {"duplicate": (1, [(5, None)])}
    assert geoie.read(path, columns={"time": None}).histories.counts.tolist() == [4]


ROW = st.tuples(
    st.sampled_from(["a", "b", "10", "9"]),
    st.sampled_from(["p", "q", "r"]),
    st.sampled_from([1.0, 2.0, 3.0]),
    st.sampled_from([4.0, 5.0]),
    st.sampled_from([None, "X", "Y"]),
)


@given(st.lists(ROW, min_size=1, max_size=25), st.randoms())
def test_conflicts_go_to_the_majority_in_any_row_order(rows, random):
    def read():
        header = ["user", "poi", "lat", "lon", "poi_name"]
        return geoie.read(pl.DataFrame(rows, header, orient="row"))

    visits, conflicts = read(), 0
    for place in visits.catalogue.table.to_dicts():
        votes = Counter(row[2:4] for row in rows if row[1] == place["poi"])
        names = Counter(row[4] for row in rows if row[1] == place["poi"] and row[4])
        assert (place["lat"], place["lon"]) == min(votes, key=lambda at: (-votes[at], at))
        assert place.get("name") == min(names, key=lambda n: (-names[n], n), default=None)
        conflicts += len(votes) > 1
    assert visits.report.conflicts.get("positions", 0) == conflicts
    assert rows_of(visits, "user", "poi") == sorted(row[:2] for row in rows)
    random.shuffle(rows)
    assert read().digest() == visits.digest()


def test_the_poi_table(write):
    pois = write("id,lat,lon,name\np,1,2,Park\nidle,3,4,Inn\n", "pois.csv")
    visits = geoie.read(write("user,poi\nu,p\nu,gone\nv,p\n"), pois)
    assert skipped(visits) == {"POI not in the POI table": (1, [(3, "gone")])}
    assert visits.catalogue.ids.to_list() == ["idle", "p"]
    visits = geoie.read(write("user,poi,lat,lon,category\nu,p,,,Green\nu,new,5,6,Bar\n"), pois)
    assert visits.catalogue.table.rows() == [
        ("idle", 3, 4, "Inn", None),
        ("new", 5, 6, None, "Bar"),
        ("p", 1, 2, "Park", "Green"),
    ]


def test_columns_are_found_in_whichever_table_has_them(write):
    pois = write("Code,Y,X\np,1,2\n", "pois.csv")
    visits = geoie.read(
        write("Kunde,Ort\nu,p\n"),
        pois,
        columns={"user": "kunde", "poi": "Ort", "lat": "Y", "lon": "X"},
        poi_columns={"poi": "Code"},
    )
    assert rows_of(visits, "user", "poi", "lat", "lon") == [("u", "p", 1, 2)]


def test_competing_columns_are_chosen_only_if_they_agree(write):
    head = "user,poi,lat,lon,timestamp,Local_Time\n"
    assert len(geoie.read(write(head + "u,p,1,2,1333476548,2012-04-03 18:09:08\n"))) == 1
    path = write(head + "u,p,1,2,1333476548,2012-04-03 11:09:08\n")
    with pytest.raises(
        geoie.GeoIEError, match=r"(?s)timestamp, Local_Time could.*'time': 'timestamp'"
    ):
        geoie.read(path)
    assert rows_of(geoie.read(path, columns={"time": "Local_Time"}), "time")[0][0].hour == 11


def test_a_time_column_is_found_by_hint_and_content(write):
    path = write("user,poi,lat,lon,dwell_time,seen_at\nu,p,1,2,35,2012-04-03\n")
    assert geoie.read(path).report.columns["time"] == "seen_at"


@pytest.mark.parametrize(
    ("lat", "count", "expected"),
    [("1.5", "1,200", 1200), ("1,5", "1.200", 1200), ("1,5", "1 200", 1200), ("1.5", "1.200", 1.2)],
)
def test_counts_follow_the_decimal_mark_of_the_coordinates(write, lat, count, expected):
    visits = geoie.read(write(f"user;poi;lat;lon;count\nu;p;{lat};2;{count}\n"))
    assert visits.count.tolist() == [pytest.approx(expected)]


def test_a_doubtful_count_needs_the_option(write):
    path = write("user;poi;lat;lon;count\nu;p;1;2;1.200\n")
    with pytest.raises(geoie.GeoIEError, match="decimal=','"):
        geoie.read(path)
    assert geoie.read(path, decimal=",").count.tolist() == [1200]


def test_a_count_that_may_be_a_total_is_pointed_out(write):
    path = write("user,poi,lat,lon,time,checkins\nu,p,1,2,2024-01-02,900\n")
    assert "Took checkins" in geoie.read(path).report.notes[0]
    assert not geoie.read(path, columns={"count": "checkins"}).report.notes


def test_bad_counts_and_star_ratings():
    def read(counts):
        users = list(range(len(counts)))
        return geoie.read(
            pl.DataFrame({"user": users, "poi": 1, "lat": 1, "lon": 2, "count": counts})
        )

    assert skipped(read([1, 0, 2, -1])) == {"invalid count": (2, [(2, "0"), (4, "-1")])}
    assert "star ratings" in read([4, 5, 4, 3, 1, 4] * 10).report.notes[0]
    assert not read([1, 1, 2, 4, 1, 9] * 30).report.notes


@given(st.integers(0, 300), st.sampled_from([1, 4, 2**31]), st.sampled_from([2, 2**60]))
def test_sorted_order_agrees_with_lexsort(size, users, times):
    random = np.random.default_rng(size)
    close = random.choice([-times, times], size) + random.integers(3, size=size)
    keys = [random.integers(users, size=size), close, random.integers(2, size=size) / 2]
    assert sorted_order(keys).tolist() == np.lexsort(keys[::-1]).tolist()
