"""One exact step of alternating least squares, for iALS and GeoMF."""

import numpy as np
from scipy.linalg import solve_triangular

from geoie.models.baselines.common.sparse import Csr
from geoie.runtime.compiling import kernel
from geoie.runtime.threads import parallel_map, slices

ROWS_AT_ONCE = 1024


class LeastSquares:
    """Solves (FᵀF + ridge·I + Σ a·f·fᵀ)·x = b for many rows, with the factors F fixed.

    It works in a basis where FᵀF + ridge·I is the identity. There a row with n entries needs only
    an n-by-n system (Woodbury's identity), and most rows have far fewer entries than factors.
    """

    def __init__(self, factors: np.ndarray, ridge: float) -> None:
        factors = np.asarray(factors, np.float64)
        blocks = slices(len(factors), ROWS_AT_ONCE)
        identity = np.eye(factors.shape[1])
        gram = sum(
            parallel_map(lambda rows: factors[rows].T @ factors[rows], blocks), ridge * identity
        )
        self._basis = solve_triangular(np.linalg.cholesky(gram), identity, lower=True)
        self._whitened = np.empty(factors.shape)
        parallel_map(
            lambda rows: np.matmul(factors[rows], self._basis.T, self._whitened[rows]), blocks
        )

    def solve(self, confidence: Csr, rhs: np.ndarray) -> np.ndarray:
        """Return a solution x for each row of the weights a (`confidence`) and of b (`rhs`)."""
        solutions = np.empty(rhs.shape)

        def fill(rows: slice) -> None:
            whitened = rhs[rows] @ self._basis.T
            _solve_whitened(self._whitened, confidence, rows.start, whitened)
            np.matmul(whitened, self._basis, solutions[rows])

        parallel_map(fill, slices(len(rhs), ROWS_AT_ONCE))
        return solutions


@kernel
def _solve_whitened(factors: np.ndarray, confidence: Csr, first: int, rhs: np.ndarray) -> None:
    """Replace each row b of `rhs` by (I + AᵀA)⁻¹·b, where A has a row √a·f for each weight a.

    `factors` has shape (n, K), and `rhs` has shape (block, K). The block starts at the row `first`
    of `confidence`.
    """
    width = factors.shape[1]
    for row in range(len(rhs)):
        start, stop = confidence.starts[first + row], confidence.starts[first + row + 1]
        columns, weights = confidence.columns[start:stop], confidence.values[start:stop]
        if not len(columns):
            continue
        scaled = np.empty((len(columns), width))
        for entry in range(len(columns)):
            root, source, target = np.sqrt(weights[entry]), factors[columns[entry]], scaled[entry]
            for factor in range(width):
                target[factor] = root * source[factor]
        b, woodbury = rhs[row], len(columns) < width
        system = scaled @ scaled.T if woodbury else scaled.T @ scaled
        for index in range(len(system)):
            system[index, index] += 1
        solved = np.linalg.solve(system, scaled @ b if woodbury else b)
        if woodbury:
            solved = b - solved @ scaled
        for factor in range(width):
            b[factor] = solved[factor]
