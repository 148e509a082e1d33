"""LightGCN's propagation over the graph of users and POIs. Users are its first nodes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import block_array, csr_array

from geoie.models.baselines.common.sparse import Csr, entries
from geoie.models.baselines.common.vectors import add_scaled
from geoie.runtime.compiling import no_alloc_kernel
from geoie.runtime.simd import aligned_zeros
from geoie.runtime.threads import parallel_map, slices

NODES_AT_ONCE = 4096


@dataclass(frozen=True)
class Graph:
    """A symmetric, sparse adjacency matrix."""

    adjacency: Csr

    @classmethod
    def of(cls, weights: csr_array) -> Self:
        """Join each user to each of their POIs, given a users-by-POIs matrix of edge weights."""
        both_ways = block_array([[None, weights], [weights.T, None]], format="csr")
        return cls(Csr.of(both_ways.astype(np.float32)))

    def add_neighbours(self, vectors: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Return `start` + A · `vectors`. Both have a padded row for each node."""
        total = aligned_zeros(*start.shape)
        total[:] = start
        parallel_map(
            lambda rows: _add_product(self.adjacency, vectors, rows.start, rows.stop, total),
            slices(len(total), NODES_AT_ONCE),
        )
        return total

    def propagate(self, vectors: np.ndarray, layers: int) -> np.ndarray:
        """Return (I + A + ... + A^layers) · `vectors`, by Horner's rule.

        The map is linear and symmetric, so it also carries gradients back.
        """
        total = vectors
        for _ in range(layers):
            total = self.add_neighbours(total, vectors)
        return total


@no_alloc_kernel
def _add_product(
    matrix: Csr, vectors: np.ndarray, first: int, last: int, total: np.ndarray
) -> None:
    """Add rows `first` to `last` of `matrix` · `vectors` to `total`. Both are (nodes, width)."""
    for row in range(first, last):
        for entry in entries(matrix, row):
            add_scaled(total[row], matrix.values[entry], vectors[matrix.columns[entry]])
