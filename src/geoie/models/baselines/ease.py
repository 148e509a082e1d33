"""EASE (Steck, 2019) regresses each POI's column of the visit matrix R on all the others.

With more POIs than users, it inverts the users-by-users Gram matrix instead of the POIs-by-POIs
one, which gives the same scores.
"""

from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy.linalg import lapack
from scipy.sparse import csr_array

from geoie.core.settings import Range, SearchSpace, Settings
from geoie.data.histories import NOBODY, Histories
from geoie.data.visits import Visits
from geoie.errors import GeoIEError
from geoie.recommending.model import Model
from geoie.runtime.threads import parallel_map, slices
from geoie.storage import schema
from geoie.storage.arrays import Arrays
from geoie.storage.schema import Array

BYTES_PER_ENTRY = 12  # float64 for the inversion, and float32 for the result
ROWS_AT_ONCE = 128
BY_POI: schema.Schema = {"weights": Array("float32", ("pois", "pois"))}
BY_USER: schema.Schema = {
    "inverse": Array("float32", ("users", "users")),
    "diagonal": Array("float32", ("pois",)),
}


class EaseSettings(Settings):
    ridge: float = Field(150.0, ge=0.1, le=1e6, description="The L2 penalty on the weights, λ")
    max_gb: float = Field(6.0, gt=0, description="Refuse data whose matrix needs more memory")

    search_space: ClassVar[SearchSpace] = {"ridge": Range(10.0, 1500.0, log=True)}


class Ease(Model):
    name = "ease"
    settings_type = EaseSettings
    settings: EaseSettings

    def learn(self, visits: Visits) -> Arrays:
        users, pois = self._visited.shape
        needed_gb = BYTES_PER_ENTRY * min(users, pois) ** 2 / 1e9
        if needed_gb > self.settings.max_gb:
            raise GeoIEError(
                f"The model ease needs {needed_gb:,.1f} GB for {users:,} users and {pois:,} POIs. "
                f"Raise its setting max_gb from {self.settings.max_gb:g}, or use rp3beta."
            )
        if pois <= users:
            weights = _inverse_gram(self._visitors, self.settings.ridge).astype(np.float32)
            weights /= -weights.diagonal()
            np.fill_diagonal(weights, 0)
            return {"weights": weights}
        inverse = _inverse_gram(self._visited, self.settings.ridge)

        def explained(block: slice) -> np.ndarray:
            visitors = self._visitors[block]
            return visitors.multiply(visitors @ inverse).sum(axis=1)

        diagonal = 1 - np.concatenate(parallel_map(explained, slices(pois, ROWS_AT_ONCE)))
        return {"inverse": inverse.astype(np.float32), "diagonal": diagonal.astype(np.float32)}

    def score(self, histories: Histories) -> np.ndarray:
        visited = histories.matrix(len(self.world.catalogue))
        if "weights" in self.arrays:
            return visited @ self.arrays["weights"]
        diagonal = self.arrays["diagonal"]
        scores = (self._visitors @ self._user_weights(histories, visited).T).T / diagonal
        scores[histories.rows, histories.pois] += 1 - 1 / diagonal[histories.pois]
        return scores

    def check_arrays(self) -> None:
        users, pois = len(self.world.users), len(self.world.catalogue)
        expected = BY_POI if "weights" in self.arrays else BY_USER
        schema.check(self.arrays, expected, users=users, pois=pois)

    def _user_weights(self, histories: Histories, visited: csr_array) -> np.ndarray:
        """Express each history r as weights on the training users: r·Rᵀ·Z, for the inverse Z."""
        inverse, users = self.arrays["inverse"], histories.users
        changed = (users == NOBODY) | (abs(visited - self._visited[users]).sum(axis=1) > 0)
        # For a row of R itself, the product is a row of I - λ·Z.
        weights = inverse[users] * np.float32(-self.settings.ridge)
        weights[np.arange(histories.size), users] += 1
        if changed.any():
            weights[changed] = (visited[changed] @ self._visitors) @ inverse
        return weights

    @cached_property
    def _visited(self) -> csr_array:
        return self.world.histories.matrix(len(self.world.catalogue))

    @cached_property
    def _visitors(self) -> csr_array:
        return self._visited.T.tocsr()


def _inverse_gram(matrix: csr_array, ridge: float) -> np.ndarray:
    """Return (A·Aᵀ + ridge·I)⁻¹ for the matrix A, using the memory of only one such result."""
    side, transposed = matrix.shape[0], matrix.T.tocsr()
    gram, blocks = np.empty((side, side)), slices(side, ROWS_AT_ONCE)

    def fill(rows: slice) -> None:
        gram[rows] = (matrix[rows] @ transposed).toarray()

    parallel_map(fill, blocks)
    gram[np.diag_indices(side)] += ridge
    # The transpose is in LAPACK's order, so it works in place. It writes one triangle only.
    factor, _ = lapack.dpotrf(gram.T, lower=True, clean=False, overwrite_a=True)
    inverse = lapack.dpotri(factor, lower=True, overwrite_c=True)[0].T
    for rows in blocks:
        inverse[rows, : rows.start] = inverse[: rows.start, rows].T
        inverse[rows, rows] = np.triu(inverse[rows, rows]) + np.triu(inverse[rows, rows], 1).T
    return inverse
