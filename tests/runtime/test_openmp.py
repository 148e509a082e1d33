"""A machine without OpenMP, imitated by an empty file in the place where the loader looks first."""

import os
import subprocess
import sys

import pytest

import geoie

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's loader")


@pytest.fixture
def slim(tmp_path):
    (tmp_path / "libgomp.so.1").touch()
    options = {"env": {**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}, "cwd": tmp_path}
    load = [sys.executable, "-c", "import ctypes; ctypes.CDLL('libgomp.so.1')"]
    if not subprocess.run(load, capture_output=True, **options).returncode:
        pytest.skip("this Python brings its own OpenMP, as conda's does")
    return options


def test_ials_names_the_package(cli, slim):
    pytest.importorskip("implicit")
    geoie.synthetic_city(20, 50).to_frame().write_csv(slim["cwd"] / "visits.csv")
    done = cli("train", "visits.csv", "--model=ials", "-o", "city.geoie", ok=False, **slim)
    assert "apt-get install libgomp1" in done.stderr


def test_the_default_model_trains_and_lists_without_it(cli, slim):
    geoie.synthetic_city().to_frame().write_csv(slim["cwd"] / "visits.csv")
    cli("train", "visits.csv", "-o", "city.geoie", **slim)
    ranker = geoie.load(slim["cwd"] / "city.geoie")
    assert ranker.facts["second_stage"] == "used"
    best = ranker.recommend("u001", k=1)["poi"].item()
    assert best in cli("recommend", "city.geoie", "--user=u001", "-k1", **slim).stdout
