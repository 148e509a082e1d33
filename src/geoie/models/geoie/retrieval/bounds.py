"""Upper bounds on the scores in a spatial cell.

Within a cell, each f(d_ij) lies between a low and a high value. The pull at their middle, plus
half their gap times the lengths of g and h, bounds the score of any POI there, whatever the signs.
"""

from typing import NamedTuple, Self

import numpy as np

from geoie.geo.simd_distance import apply_decay, distances
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.kernels import LINE, WEIGHT, pull
from geoie.models.geoie.parameters import Parameters
from geoie.models.geoie.retrieval.scoring import Workspace
from geoie.runtime.compiling import inline, subroutine
from geoie.runtime.simd import WIDTH, Vector, fma, load, reduce_sum, splat, store

# The sizes of a POI's terms. The first coordinate stands apart: the prior makes it the largest.
POPULARITY, LEAD, REST, PREFERENCE = range(4)
# A cell's factors: on those sizes for the quick bound, then the slack of the close bound.
LEAD_SLACK, REST_SLACK, FACTORS = 4, 5, 6
# Bounds are widened by this share of each term, which is more than its rounding error.
ROUNDING = 1e-4


class Index(NamedTuple):
    tree: SpatialTree
    sizes: np.ndarray  # by place in the tree's order: popularity, |h_0|, ‖h_1…‖ and ‖z‖
    ceilings: np.ndarray  # the largest of each in a cell
    source_sizes: np.ndarray  # by POI: |g_0| and ‖g_1…‖

    @classmethod
    def of(cls, model: Parameters, tree: SpatialTree) -> Self:
        sizes = np.zeros((4, len(tree.order) + WIDTH), np.float32)
        popularity = model.popularity + ROUNDING * (1 + np.abs(model.popularity))
        by_poi = popularity, *_split(model.susceptibility), _norms(model.preference)
        sizes[:, : len(tree.order)] = np.stack(by_poi)[:, tree.order]
        spans = np.stack([tree.begins, tree.ends], axis=1).ravel()
        ceilings = np.maximum.reduceat(sizes, spans, axis=1)[:, ::2].T.copy()
        return cls(tree, sizes, ceilings, np.stack(_split(model.influence), axis=1))


def _norms(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def _split(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.abs(vectors[:, 0]), _norms(vectors[:, 1:])


@inline
def measure_history(index: Index, history: np.ndarray, line: np.ndarray) -> None:
    """Put the sizes of each g in the two rows below a line."""
    for place in range(len(history)):
        line[LINE, place] = index.source_sizes[history[place], 0]
        line[LINE + 1, place] = index.source_sizes[history[place], 1]


@inline
def _square(vectors: np.ndarray, row: int, begin: int, end: int) -> np.float32:
    square = splat(0.0)
    for start in range(row * vectors.shape[1] + begin, row * vectors.shape[1] + end, WIDTH):
        square = fma(load(vectors, start), load(vectors, start), square)
    return reduce_sum(square)


@subroutine
def survey(
    model: Parameters,
    index: Index,
    user: int,
    history: np.ndarray,
    space: Workspace,
    cells: np.ndarray,
    pulls: np.ndarray,
    factors: np.ndarray,
) -> None:
    """For a few cells, the middle pull and the factors of their bounds."""
    line, near, room, width = space[0], space[1], space[0].shape[1], model.influence.shape[1]
    for row in range(len(cells)):
        for start in range(0, len(history), WIDTH):
            store(near, row * room + start, distances(line, start, index.tree.centres, cells[row]))
    for row in range(len(cells)):
        radius, lead, rest = index.tree.radii[cells[row]], splat(0.0), splat(0.0)
        for start in range(0, len(history), WIDTH):
            km, weight = load(near, row * room + start), load(line, WEIGHT * room + start) * 0.5
            high = apply_decay(km * (1 - 1e-3) - radius, model.curve) * weight
            low = apply_decay(km * (1 + 1e-3) + radius, model.curve) * weight
            store(near, row * room + start, high + low)
            gap = fma(high, 1 + 2 * ROUNDING, 0.0 - low)
            lead = fma(gap, load(line, LINE * room + start), lead)
            rest = fma(gap, load(line, (LINE + 1) * room + start), rest)
        factors[row, LEAD_SLACK], factors[row, REST_SLACK] = reduce_sum(lead), reduce_sum(rest)
    pull(model, user, history, near, len(cells), pulls)
    for row in range(len(cells)):
        first, pulls[row, 0] = pulls[row, 0], 0
        length = np.sqrt(_square(pulls, row, 0, width))
        pulls[row, 0] = first
        factors[row, LEAD] = abs(first) + factors[row, LEAD_SLACK]
        factors[row, REST] = length + factors[row, REST_SLACK]
        taste = np.sqrt(_square(pulls, row, width, pulls.shape[1]))
        factors[row, PREFERENCE] = taste * (1 + ROUNDING)


@inline
def cell_bound(index: Index, cell: int, factors: np.ndarray) -> np.float32:
    bound = index.ceilings[cell, POPULARITY]
    for term in range(LEAD, PREFERENCE + 1):
        bound += index.ceilings[cell, term] * factors[term]
    return bound


@inline
def quick_bounds(index: Index, place: int, factors: np.ndarray) -> Vector:
    """From sizes alone, for WIDTH POIs of a cell."""
    bounds = load(index.sizes, place)
    for term in range(LEAD, PREFERENCE + 1):
        bounds = fma(load(index.sizes, term * index.sizes.shape[1] + place), factors[term], bounds)
    return bounds


@inline
def slack(index: Index, place: int, factors: np.ndarray) -> np.float32:
    """How far a POI's score can lie above its score under the cell's middle pull."""
    sizes = index.sizes
    rounding = 1 + abs(sizes[POPULARITY, place]) + sizes[PREFERENCE, place] * factors[PREFERENCE]
    spread = sizes[LEAD, place] * factors[LEAD_SLACK] + sizes[REST, place] * factors[REST_SLACK]
    return spread + np.float32(ROUNDING) * rounding
