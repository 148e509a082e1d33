import numba
import numpy as np
import pytest

from geoie.models.geoie import kernels


@pytest.mark.parametrize("many_registers", [False, True])
def test_each_shape_of_tile_gives_the_matrix_product(monkeypatch, many_registers):
    monkeypatch.setattr(kernels, "MANY_REGISTERS", many_registers)
    multiply = numba.njit(kernels.gather_matmul.py_func)
    rng = np.random.default_rng(0)
    factors, table = rng.random((8, 5), np.float32), rng.random((20, 96), np.float32)
    rows, out = np.array([3, 19, 0, 3, 7]), np.full((8, 80), np.nan, np.float32)
    multiply(factors, 5, 1, 8, table, rows, 32, 64, out)
    np.testing.assert_allclose(out[:, :64], factors @ table[rows, 32:], rtol=1e-6)
    assert np.isnan(out[:, 64:]).all()
