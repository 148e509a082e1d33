"""The kernel cache, tried on a copy of the package in new processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import geoie
from geoie.runtime.compiling import inline, vectorized

PROBE = """
from geoie.geo.floor_user import floored
from geoie.runtime.compiling import kernel

@kernel
def probe(km):
    return floored(km)
"""
FLOOR_USER = """
from geoie.geo.decay import FLOOR_KM
from geoie.runtime.compiling import inline

@inline
def floored(km):
    return max(km, FLOOR_KM)
"""


@pytest.fixture
def run(tmp_path):
    shutil.copytree(Path(geoie.__file__).parent, tmp_path / "geoie")
    (tmp_path / "geoie/geo/probe.py").write_text(PROBE)
    (tmp_path / "geoie/geo/floor_user.py").write_text(FLOOR_USER)
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "c")}
    program = "from geoie.geo.probe import probe; print(probe(0.0), len(probe.stats.cache_hits))"
    return lambda: subprocess.check_output(
        [sys.executable, "-c", program], env=environment, text=True
    ).split()


def test_a_changed_constant_in_another_module_recompiles(run, tmp_path):
    assert [run(), run()] == [["0.01", "0"], ["0.01", "1"]]
    decay = tmp_path / "geoie/geo/decay.py"
    decay.write_text(decay.read_text().replace("FLOOR_KM = 0.01", "FLOOR_KM = 0.5"))
    assert run() == ["0.5", "0"]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("size", [0, 40])
def test_a_cache_file_that_is_cut_short_is_rebuilt(run, tmp_path, pattern, size):
    run()
    (damaged,) = (tmp_path / "c").rglob(pattern)
    os.truncate(damaged, size)
    assert [run(), run()] == [["0.01", "0"], ["0.01", "1"]]


def test_a_subroutine_does_not_take_on_its_first_callers_fast_math():
    rounding_error = inline(lambda big, small: ((big + small) - big) - small)
    caller = vectorized(lambda big, small: rounding_error(big, small))
    assert numba.njit(lambda big, small: caller(big, small))(1e20, 1.0) == -1.0
