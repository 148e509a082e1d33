"""Upper bounds on the scores of all POIs in one node of the spatial tree.

Within a node, each f(d_ij) lies between a low and a high value. Their midpoints give one *midpoint
context vector* for the whole node. A POI's true score differs from its score under that context by
at most the *slack*: half the gaps times the norms of g and h, by the Cauchy-Schwarz inequality.
"""

from typing import NamedTuple, Self

import numpy as np

from geoie.geo.simd_distance import apply_decay, distances
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.kernels import BLOCK_ROWS, WEIGHT, context_vectors
from geoie.models.geoie.parameters import Parameters
from geoie.models.geoie.retrieval.scoring import ScoringBuffers
from geoie.runtime.compiling import inline, subroutine
from geoie.runtime.simd import WIDTH, Vector, fma, load, reduce_sum, splat, store

# The rows of `SearchIndex.norms`. The first coordinate of a vector is bounded apart from the rest,
# because the prior makes it by far the largest.
POPULARITY, FIRST, REST, PREFERENCE = range(4)
# A node's `coefficients` hold a multiplier for each of those norms, and then two for the slack.
FIRST_SLACK, REST_SLACK, COEFFICIENT_COUNT = 4, 5, 6
# Bounds are widened by this share of each term, which is more than its rounding error.
ROUNDING = 1e-4
# Vectors are seldom parallel, and errors in f seldom all point one way. So estimated bounds take
# only these shares of ‖h_1…‖ and of the two slacks. They still find 99.5% of the best POIs.
USUAL_COSINE, USUAL_SLACKS = 0.7, np.array([0.3, 0.1], np.float32)


class SearchIndex(NamedTuple):
    tree: SpatialTree
    norms: np.ndarray  # (4, POIs + padding), in the tree's order: popularity, |h_0|, ‖h_1…‖, ‖z‖
    max_norms: np.ndarray  # (nodes, 4): the largest of each in a node
    source_norms: np.ndarray  # (POIs, 2): |g_0| and ‖g_1…‖

    @classmethod
    def of(cls, model: Parameters, tree: SpatialTree) -> Self:
        norms = np.zeros((4, len(tree.order) + WIDTH), np.float32)
        popularity = model.popularity + ROUNDING * (1 + np.abs(model.popularity))
        by_poi = popularity, *_split(model.susceptibility), _norms(model.preference)
        norms[:, : len(tree.order)] = np.stack(by_poi)[:, tree.order]
        source_norms = np.stack(_split(model.influence), axis=1)
        return cls(tree, norms, _node_maxima(norms, tree), source_norms)

    def with_estimated_bounds(self) -> SearchIndex:
        """Return an index whose bounds usually hold. Its search is faster, and no longer exact."""
        shares = np.ones(4, np.float32)
        shares[REST] = USUAL_COSINE
        norms, max_norms = self.norms * shares[:, None], self.max_norms * shares
        return SearchIndex(self.tree, norms, max_norms, self.source_norms * USUAL_SLACKS)

    def of_subset(self, selected: np.ndarray, split_points: np.ndarray) -> SearchIndex:
        """Return an index of only the flagged POIs, of which there must be at least one."""
        positions = np.flatnonzero(selected[self.tree.order])
        pois = self.tree.order[positions]
        halves = split_points[pois].astype(np.float64)
        tree = SpatialTree.of(halves[:, :3] + halves[:, 3:6])
        norms = np.zeros((4, len(pois) + WIDTH), np.float32)
        norms[:, : len(pois)] = self.norms[:, positions[tree.order]]
        tree = tree._replace(order=pois[tree.order])
        return SearchIndex(tree, norms, _node_maxima(norms, tree), self.source_norms)


def _node_maxima(norms: np.ndarray, tree: SpatialTree) -> np.ndarray:
    spans = np.stack([tree.begins, tree.ends], axis=1).ravel()
    return np.maximum.reduceat(norms, spans, axis=1)[:, ::2].T.copy()


def _norms(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def _split(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.abs(vectors[:, 0]), _norms(vectors[:, 1:])


@inline
def add_history_norms(index: SearchIndex, history: np.ndarray, block: np.ndarray) -> None:
    """Write the two norms of each visited POI's g into the last two rows of a history block."""
    for i in range(len(history)):
        block[BLOCK_ROWS, i] = index.source_norms[history[i], 0]
        block[BLOCK_ROWS + 1, i] = index.source_norms[history[i], 1]


@inline
def _squared_norm(vectors: np.ndarray, row: int, begin: int, end: int) -> np.float32:
    """Return the squared norm of `vectors[row, begin:end]`, whose length is a multiple of WIDTH."""
    square = splat(0.0)
    for start in range(row * vectors.shape[1] + begin, row * vectors.shape[1] + end, WIDTH):
        square = fma(load(vectors, start), load(vectors, start), square)
    return reduce_sum(square)


@subroutine
def bound_nodes(
    model: Parameters,
    index: SearchIndex,
    user: int,
    history: np.ndarray,
    space: ScoringBuffers,
    nodes: np.ndarray,
    contexts: np.ndarray,
    coefficients: np.ndarray,
) -> None:
    """For a few tree nodes, compute one row each of midpoint `contexts` and of bound
    `coefficients`.

    The person's history must be loaded in `space`, with `add_history_norms`.
    """
    block, pair_weights, stride, width = (
        space.block,
        space.pair_weights,
        space.block.shape[1],
        model.influence.shape[1],
    )
    for row in range(len(nodes)):
        for start in range(0, len(history), WIDTH):
            store(
                pair_weights,
                row * stride + start,
                distances(block, start, index.tree.centres, nodes[row]),
            )
    for row in range(len(nodes)):
        radius, first_slack, rest = index.tree.radii[nodes[row]], splat(0.0), splat(0.0)
        for start in range(0, len(history), WIDTH):
            km, weight = (
                load(pair_weights, row * stride + start),
                load(block, WEIGHT * stride + start) * 0.5,
            )
            high = apply_decay(km * (1 - 1e-3) - radius, model.curve) * weight
            low = apply_decay(km * (1 + 1e-3) + radius, model.curve) * weight
            store(pair_weights, row * stride + start, high + low)
            gap = fma(high, 1 + 2 * ROUNDING, 0.0 - low)
            first_slack = fma(gap, load(block, BLOCK_ROWS * stride + start), first_slack)
            rest = fma(gap, load(block, (BLOCK_ROWS + 1) * stride + start), rest)
        coefficients[row, FIRST_SLACK], coefficients[row, REST_SLACK] = (
            reduce_sum(first_slack),
            reduce_sum(rest),
        )
    context_vectors(model, user, history, pair_weights, len(nodes), contexts)
    for row in range(len(nodes)):
        first, contexts[row, 0] = contexts[row, 0], 0
        length = np.sqrt(_squared_norm(contexts, row, 0, width))
        contexts[row, 0] = first
        coefficients[row, FIRST] = abs(first) + coefficients[row, FIRST_SLACK]
        coefficients[row, REST] = length + coefficients[row, REST_SLACK]
        taste = np.sqrt(_squared_norm(contexts, row, width, contexts.shape[1]))
        coefficients[row, PREFERENCE] = taste * (1 + ROUNDING)


@inline
def node_bound(index: SearchIndex, node: int, coefficients: np.ndarray) -> np.float32:
    """Return an upper bound on every score in a node, given the node's `coefficients`."""
    bound = index.max_norms[node, POPULARITY]
    for term in range(FIRST, PREFERENCE + 1):
        bound += index.max_norms[node, term] * coefficients[term]
    return bound


@inline
def norm_bounds(index: SearchIndex, i: int, coefficients: np.ndarray) -> Vector:
    """Return upper bounds from norms alone, for WIDTH POIs from index i of the tree's order."""
    bounds = load(index.norms, i)
    for term in range(FIRST, PREFERENCE + 1):
        bounds = fma(load(index.norms, term * index.norms.shape[1] + i), coefficients[term], bounds)
    return bounds


@inline
def slack(index: SearchIndex, i: int, coefficients: np.ndarray) -> np.float32:
    """Return how far the POI at index i of the tree's order can exceed its midpoint score."""
    norms = index.norms
    rounding = 1 + abs(norms[POPULARITY, i]) + norms[PREFERENCE, i] * coefficients[PREFERENCE]
    spread = norms[FIRST, i] * coefficients[FIRST_SLACK] + norms[REST, i] * coefficients[REST_SLACK]
    return spread + np.float32(ROUNDING) * rounding
