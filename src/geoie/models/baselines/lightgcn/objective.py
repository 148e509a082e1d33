"""LightGCN's objective: the log likelihood of the visited pairs under a softmax over POIs."""

import numpy as np

from geoie.data.histories import Histories
from geoie.models.baselines.lightgcn.graph import Graph
from geoie.models.baselines.lightgcn.settings import LightGcnSettings
from geoie.runtime.simd import aligned_zeros
from geoie.runtime.threads import parallel_map, single_threaded_blas, slices

USERS_AT_ONCE, BLOCKS_AT_ONCE = 256, 16
SHORTEST_VECTOR = 1e-12


class Objective:
    """Embeddings and their gradients have a padded row for each user and then for each POI."""

    def __init__(self, histories: Histories, pois: int, settings: LightGcnSettings) -> None:
        self.settings, self.users = settings, histories.size
        lengths, visitors = histories.lengths, histories.visitors(pois)
        self.degrees = np.concatenate([lengths, visitors])
        own_length = lengths[histories.rows].astype(np.float64)
        self.graph = Graph.of(
            histories.matrix(pois, (own_length * visitors[histories.pois]) ** -0.5)
        )
        pair_weights = own_length**-settings.balance
        pair_weights /= pair_weights.sum()
        self.targets = Graph.of(histories.matrix(pois, pair_weights))
        self.user_weights = np.bincount(histories.rows, pair_weights, self.users).astype(np.float32)
        self.visited = np.flatnonzero(visitors)
        self.offsets = settings.popularity * np.log(np.maximum(visitors, 0.5))

    def directions(self, embeddings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the propagated embeddings scaled to unit length, and the lengths they had."""
        vectors = self.graph.propagate(embeddings, self.settings.layers)
        lengths = np.sqrt(np.einsum("nd,nd->n", vectors, vectors))[:, None]
        lengths = np.maximum(lengths, SHORTEST_VECTOR)
        return np.divide(vectors, lengths, out=aligned_zeros(*vectors.shape)), lengths

    def gradient(
        self, units: np.ndarray, lengths: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return the gradient by the embeddings, given their `directions`."""
        gradient = self.targets.add_neighbours(units, self._normaliser_gradient(units, rng))
        gradient -= units * np.einsum("nd,nd->n", units, gradient)[:, None]
        gradient /= lengths * self.settings.temperature
        return self.graph.propagate(gradient, self.settings.layers)

    def _normaliser_gradient(self, units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the gradient of the softmax's denominators by `units`, times the temperature."""
        gradient, odds = np.zeros_like(units), np.exp(self.offsets[self.visited])

        def of_block(job: tuple[slice, np.random.Generator]) -> tuple[np.ndarray, np.ndarray]:
            users, block_rng = job
            drawn, weights = priority_sample(odds, self.settings.negatives, block_rng)
            nodes = self.users + self.visited[drawn]
            pois, weights = units[nodes], weights.astype(np.float32)
            # A cosine is at most 1, so the temperature's lower limit keeps this finite.
            shares = units[users] / self.settings.temperature @ pois.T
            np.exp(shares, out=shares)
            scale = (self.user_weights[users] / (shares @ weights))[:, None]
            gradient[users] = -scale * (shares @ (pois * weights[:, None]))
            return nodes, weights[:, None] * (shares.T @ (scale * units[users]))

        blocks = slices(self.users, USERS_AT_ONCE)
        jobs = list(zip(blocks, rng.spawn(len(blocks)), strict=True))
        with single_threaded_blas():
            for some in slices(len(jobs), BLOCKS_AT_ONCE):
                # The blocks are summed in order, so that the threads do not change the result.
                for nodes, part in parallel_map(of_block, jobs[some]):
                    gradient[nodes] -= part
        return gradient


def priority_sample(
    weights: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw `size` distinct indices, with new weights under which any weighted sum is unbiased.

    If there are no more than `size` weights, all are returned as they are.
    """
    if len(weights) <= size:
        return np.arange(len(weights)), weights
    priorities = weights / (1 - rng.random(len(weights)))
    threshold = np.partition(priorities, -size - 1)[-size - 1]
    drawn = np.flatnonzero(priorities > threshold)
    return drawn, np.maximum(weights[drawn], threshold)
