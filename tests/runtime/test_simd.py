import numpy as np

from geoie.runtime import simd as lanes
from geoie.runtime.compiling import kernel
from geoie.runtime.simd import WIDTH, arcsine, exp2, load, log2, store


@kernel
def apply(values, which):
    out = np.empty_like(values)
    for at in range(0, len(values), WIDTH):
        x = load(values, at)
        store(out, at, log2(x) if which == 0 else exp2(x) if which == 1 else arcsine(x))
    return out


def test_the_polynomials_keep_their_stated_error():
    x = np.geomspace(1e-6, 1e6, 1 << 16, dtype=np.float32)
    np.testing.assert_allclose(apply(x, 0), np.log2(x, dtype=float), rtol=0, atol=4e-6)
    x = np.linspace(-60, 60, 1 << 16, dtype=np.float32)
    np.testing.assert_allclose(apply(x, 1), np.exp2(x, dtype=float), rtol=1e-6)
    x = np.linspace(0, 0.5, 1 << 16, dtype=np.float32)
    np.testing.assert_allclose(apply(x, 2), np.arcsin(x, dtype=float), rtol=1e-6)


def test_rows_start_on_a_cache_line():
    assert {lanes.aligned_zeros(rows, 32).ctypes.data % 64 for rows in range(1, 40)} == {0}
