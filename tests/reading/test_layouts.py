"""The published layouts, on synthetic rows, and on the real files where they are at hand."""

import gzip
import json
from datetime import UTC, datetime

import pytest
from reading.samples import rows_of, skipped

import geoie
from geoie.data.inspection import inspect_visits
from geoie.data.reading import read_pois

WHEN = datetime(2012, 4, 3, 18, 0, 7, tzinfo=UTC)
SPELLED = "Tue Apr 03 18:00:07 +0000 2012"
LAYOUTS = {
    "snap": {"v.txt": "1|2012-04-03T18:00:07Z|1.5|103.5|22\n"},
    "tsmc": {"v.txt": f"1|22|4bf5|Café|1.5|103.5|540|{SPELLED}\n"},
    "foursquare-global": {
        "x_Checkins.txt": f"1|22|{SPELLED}|-240\n",
        "x_POIs.txt": "22|1.5|103.5|Jazz Club|SG\n",
        "x_Cities.txt": "Town|1.5|103.5|SG|Singapore|Capital\n",
    },
    "liu": {"X_checkins.txt": "1|22|1333476007.0\n", "X_poi_coos.txt": "22|1.5|103.5\n"},
    "recbole": {
        "x.inter": "user_id:token|venue_id:token|timestamp:float\n1|22|1333476007.0\n",
        "x.item": "venue_id:token|latitude:float|longitude:float\n22|1.5|103.5\n",
    },
    "yelp": {
        "yelp_academic_dataset_review.json": json.dumps(
            {"user_id": "1", "business_id": "22", "stars": 4, "date": "2012-04-03 18:00:07"}
        ),
        "yelp_academic_dataset_tip.json": json.dumps({"user_id": "9", "business_id": "22"}),
        "yelp_academic_dataset_business.json": json.dumps(
            {"business_id": "22", "latitude": 1.5, "longitude": 103.5, "hours": {"Monday": "9-5"}}
        ),
    },
}


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_published_layouts(write, tmp_path, layout, named):
    for name, text in LAYOUTS[layout].items():
        write(gzip.compress(text.replace("|", "\t").encode("latin-1")), name + ".gz")
    visits = geoie.read(tmp_path, format=layout if named else None)
    assert rows_of(visits, "user", "poi", "lat", "lon", "time") == [("1", "22", 1.5, 103.5, WHEN)]


def test_yuan(write):
    rows = "USER_1\tLOC_null\tnull,null\t04:30\t0\nUSER_1\tLOC_2\t1.3,103.8\t08:29\t16\n"
    visits = geoie.read(write(rows))
    when = datetime(2010, 8, 17, 8, 29, tzinfo=UTC)
    assert rows_of(visits, "poi", "lat", "lon", "time") == [("LOC_2", 1.3, 103.8, when)]
    assert skipped(visits) == {"invalid latitude": (1, [(1, "")])}


def test_a_published_layout_saved_by_a_spreadsheet(write):
    text = "Check-ins;;;;;\r\n1;03.04.2012 18:00:07;1,5;103,5;22;\r\n"
    visits = geoie.read(write(text), date_order="dmy")
    assert rows_of(visits, "poi", "lat", "time") == [("22", 1.5, WHEN)]
    assert not visits.report.skipped


def test_a_published_split_is_kept(write, tmp_path):
    for name, text in {
        "train": "0 1 2\n",
        "tune": "0 2 1\n",
        "test": "0 3 1\n",
        "poi_coos": "1 1.5 2.5\n2 1.6 2.5\n3 1.7 2.5\n",
        "poi_categories": "1 8\n1 9\n2 9\n",
        "social_relations": "0 1\n",
    }.items():
        write(text.replace(" ", "\t"), f"X_{name}.txt")
    visits = geoie.read(tmp_path)
    assert rows_of(visits, "poi", "count", "category") == [
        ("1", 2, "9"),
        ("2", 1, "9"),
        ("3", 1, None),
    ]
    assert visits.part.tolist() == [0, 1, 2]
    assert visits.catalogue.attributes["categories"].to_list() == [["9", "8"], ["9"], None]
    times = [(1, 1), (3, 4), (1, 2), (2, 3)]
    write("".join(f"0\t{poi}\t128750372{n}.0\n" for poi, n in times), "X_checkins.txt")
    visits = geoie.read(tmp_path)
    assert visits.part.tolist() == [0, 0, 1, 2]
    assert visits.time.tolist() == [(1287503720 + n) * 10**6 for n in (1, 2, 3, 4)]


def test_a_list_of_categories_gives_its_first(write):
    lists = ["Tacos, Restaurants", "Restaurants, Bars", None]
    rows = [{"id": n, "lat": 1, "lon": 2, "categories": each} for n, each in enumerate(lists)]
    table = read_pois(write("\n".join(map(json.dumps, rows)), "pois.json")).table
    assert table["category"].to_list() == ["Tacos", "Restaurants", None]


def test_columns_without_a_header_can_be_listed(write):
    path = write("2.5,1.5,u,p\n")
    visits = geoie.read(path, format="lon,lat,user,poi")
    assert rows_of(visits, "user", "poi", "lat", "lon") == [("u", "p", 1.5, 2.5)]


@pytest.mark.parametrize(
    ("name", "users", "pois", "total"),
    [
        ("gowalla", 5_628, 31_803, 620_683),
        ("foursquare", 7_642, 28_483, 512_532),
        ("yelp", 7_135, 16_621, 285_608),
        ("singapore", 2_321, 5_596, 194_108),
        ("gowalla-nyc", 7_115, 21_509, 138_957),
        ("foursquare-nyc", 1_082, 4_988, 113_344),
    ],
)
def test_real_sets_give_their_published_counts(real_data, name, users, pois, total):
    visits = geoie.read(real_data / name, columns={"count": None} if name == "yelp" else None)
    facts, lost = inspect_visits(visits), dict(visits.report.skipped)
    unplaced = lost.pop("position (0, 0) in the POI table", None)
    assert facts["users"] == users
    assert facts["pois"] + (unplaced.count if unplaced else 0) == pois
    assert facts["visits"] + sum(each.visits or each.count for each in lost.values()) == total
