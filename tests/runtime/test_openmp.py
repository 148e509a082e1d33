"""A machine without OpenMP, imitated by an empty file in the place where the loader looks first."""

import os
import subprocess
import sys

import pytest

import geoie

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's loader")
FIT = """
import geoie
from geoie.models.geoie.training.trainer import LocalTrainer

LocalTrainer.__init__ = lambda *_: print("training began")
try:
    geoie.create().fit(geoie.synthetic_city())
except geoie.GeoIEError as error:
    print(error)
"""


@pytest.fixture
def slim(tmp_path):
    (tmp_path / "libgomp.so.1").touch()
    options = {"env": {**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}, "cwd": tmp_path}
    load = [sys.executable, "-c", "import ctypes; ctypes.CDLL('libgomp.so.1')"]
    if not subprocess.run(load, capture_output=True, **options).returncode:
        pytest.skip("this Python brings its own OpenMP, as conda's does")
    return options


def test_the_command_names_the_package_before_it_reads(cli, slim):
    done = cli("train", "absent.csv", "-o", "city.geoie", ok=False, **slim)
    cause, fix = done.stderr.splitlines()
    assert "libgomp.so.1" in cause
    assert "apt-get install libgomp1" in fix


def test_fit_names_the_package_before_it_trains(slim):
    done = subprocess.run([sys.executable, "-c", FIT], capture_output=True, text=True, **slim)
    assert done.stdout.startswith("Training ranker needs the system's OpenMP library"), done.stderr


def test_ials_names_the_package(cli, slim):
    pytest.importorskip("implicit")
    geoie.synthetic_city(20, 50).to_frame().write_csv(slim["cwd"] / "visits.csv")
    done = cli("train", "visits.csv", "--model=ials", "-o", "city.geoie", ok=False, **slim)
    assert "apt-get install libgomp1" in done.stderr


def test_plain_geoie_trains_and_a_ranker_lists_without_it(cli, slim):
    city = geoie.synthetic_city()
    city.to_frame().write_csv(slim["cwd"] / "visits.csv")
    ranker = geoie.create().fit(city)
    assert ranker.facts["second_stage"] == "used"
    ranker.save(slim["cwd"] / "ranker.geoie")
    cli("train", "visits.csv", "--model=geoie", "--set=passes=1", "-o", "plain.geoie", **slim)
    best = ranker.recommend("u001", k=1)["poi"].item()
    assert best in cli("recommend", "ranker.geoie", "--user=u001", "-k1", **slim).stdout
