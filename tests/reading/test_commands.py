"""`geoie inspect` and `geoie datasets`."""

import gzip
import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import geoie
from geoie.cli.source import with_flags
from geoie.data.datasets import DATASETS, fetch

SNAP = "1\t2012-04-03T18:00:07Z\t1.5\t103.5\t22\n"


def test_inspect(cli, write):
    rows = [f"u,lost{n},39.83,-98.58,2024-01-02T00:00:00Z,1" for n in range(5)]
    rows += [f"v,mall{n},40.7,-74,2024-01-03T00:00:00Z,2" for n in range(5)]
    rows += ["v,near,40.71,-74,2024-01-04T05:00:00+01:00,1", "v,bad,400.5,-74,2024-01-05,3"]
    path = write("\n".join(["user,poi,lat,lon,time,count", *rows]))
    facts = json.loads(cli("inspect", path, "--json").stdout)
    assert (facts["visits"], facts["users"], facts["pois"], facts["sparsity"]) == (16, 2, 11, 0.5)
    assert facts["last_time"] == "2024-01-04T04:00:00Z"
    assert facts["skipped"] == {"invalid latitude": 1}
    assert facts["pois_per_user"] == {"min": 5, "median": 5.5, "mean": 5.5, "max": 6}
    assert [(pile["lat"], pile["pois"]) for pile in facts["piles"]] == [(39.83, 5)]
    text = cli("inspect", "/dev/stdin", input=path.read_text()).stdout
    assert "Skipped 1 row of 3 visits: invalid latitude (stdin:13 '400.5')" in text
    assert "5 POIs share the point 39.83, -98.58" in text
    assert "--strict" in cli("inspect", path, "--strict", ok=False).stderr


@pytest.fixture
def mirror(tmp_path):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_list_gives_credit_and_terms(cli):
    text = cli("datasets").stdout
    assert all(each.credit in text and each.terms in text for each in DATASETS.values())


def test_a_download_is_cached_and_readable(cli, write, mirror, tmp_path):
    served = write(gzip.compress(SNAP.encode()), "g.gz")
    done = cli("datasets", "brightkite", "--cache", tmp_path / "cache", "--url", f"{mirror}/g.gz")
    assert "Leskovec" in done.stderr
    served.unlink()
    (path,) = fetch("brightkite", tmp_path / "cache", f"{mirror}/g.gz")
    assert str(path) == done.stdout.strip()
    assert geoie.read(path).catalogue.ids.to_list() == ["22"]


def test_an_archive_gives_its_data_files(write, mirror, tmp_path):
    for name in ("NYC.txt", "TKY.txt", "x_readme.txt"):
        write(SNAP, f"in/set/{name}")
    shutil.make_archive(tmp_path / "set", "zip", tmp_path / "in")
    paths = fetch("yuan", tmp_path / "cache", f"{mirror}/set.zip")
    assert [path.name for path in paths] == ["NYC.txt", "TKY.txt"]


@pytest.mark.parametrize(
    ("name", "message"), [("absent", "HTTP 404"), ("page", "no archive"), ("cut", "Cannot unpack")]
)
def test_a_failed_download_leaves_nothing(write, mirror, tmp_path, name, message):
    write("<html>Moved</html>", "page")
    write(gzip.compress(SNAP.encode())[:-9], "cut")
    with pytest.raises(geoie.GeoIEError, match=message):
        fetch("brightkite", tmp_path / "cache", f"{mirror}/{name}")
    assert not list((tmp_path / "cache").iterdir())


@pytest.mark.parametrize(
    ("keywords", "flags"),
    [
        ("Give date_order='dmy'.", "Give --date-order dmy."),
        ("drop strict=True to", "drop --strict to"),
        (
            "with poi_columns={'lat': 'Y 1', 'time': None}",
            "with --poi-column 'lat=Y 1' --poi-column time=",
        ),
        ("with sheet= or pois='FILE'", "with --sheet or --pois FILE"),
        ("in format=csv/part-0.parquet", "in format=csv/part-0.parquet"),
    ],
)
def test_keywords_become_flags(keywords, flags):
    assert with_flags(keywords) == flags


def test_errors_and_notes_advise_flags(cli, write, tmp_path):
    stderr = cli("inspect", write("user,poi,lat,lon\nu,p,139,35\n"), ok=False).stderr
    assert "--column lat=lon --column lon=lat" in stderr
    path = write("user,poi,lat,lon,time,checkins\nu,p,1,2,2024-01-02,900\n")
    assert "give --column count=" in cli("inspect", path).stdout
    assert "--column count=" in cli("train", path, "--model=popular", "-o", tmp_path / "m").stderr
