"""A person's *anchors*: their most heavily weighted POIs, with which candidates are compared.

Keeping to a fixed number of them bounds the cost of a list, however long the history is.
"""

from typing import NamedTuple, Self

import numpy as np

from geoie.core.top_k import heap_clear, heap_pop_all, heap_push
from geoie.data.histories import Histories
from geoie.geo.simd_distance import distances
from geoie.models.geoie.kernels import BLOCK_ROWS, WEIGHT, dot, fill_history_block
from geoie.models.geoie.parameters import Parameters
from geoie.models.ranker.visitor_index import VISITORS, VisitorIndex
from geoie.runtime.compiling import subroutine
from geoie.runtime.simd import WIDTH, aligned_zeros, log2, store


class Anchors(NamedTuple):
    """One thread's buffers, with a value for each anchor, heaviest first.

    They are padded to a whole SIMD vector with anchors that have no weight.
    """

    block: np.ndarray  # a history block, as in models/geoie/kernels.py
    heap: np.ndarray
    pois: np.ndarray
    entries: np.ndarray  # the anchor's index in the person's history
    categories: np.ndarray
    weights: np.ndarray  # they sum to 1
    visitors: np.ndarray
    norms: np.ndarray  # of g, without its first coordinate
    # These compare each anchor with the current candidate.
    km: np.ndarray
    log_km: np.ndarray
    affinities: np.ndarray  # g · h, without the first coordinate
    shared_visitors: np.ndarray

    @classmethod
    def allocate(cls, size: int) -> Self:
        block, heap = aligned_zeros(BLOCK_ROWS, size), np.zeros(size, np.int64)
        integers, floats = np.zeros((3, size), np.int32), aligned_zeros(6, size)
        return cls._make([block, heap, *integers, block[WEIGHT], *floats])


@subroutine
def choose_anchors(
    model: Parameters,
    source_norms: np.ndarray,
    index: VisitorIndex,
    category_codes: np.ndarray,
    histories: Histories,
    weights: np.ndarray,
    row: int,
    anchors: Anchors,
) -> int:
    """Fill `anchors` from one row of `histories`, and return how many there are."""
    start, end = histories.starts[row], histories.starts[row + 1]
    count = min(end - start, len(anchors.pois))
    heap = anchors.heap[:count]
    heap_clear(heap)
    for entry in range(start, end):
        heap_push(heap, entry - start, weights[entry])
    heap_pop_all(heap, anchors.entries, anchors.weights)
    total = 0.0
    for i in range(count):
        total += anchors.weights[i]
    for i in range(count):
        poi = anchors.pois[i] = histories.pois[start + anchors.entries[i]]
        anchors.weights[i] /= total
        anchors.categories[i], anchors.norms[i] = category_codes[poi], source_norms[poi, 1]
        anchors.visitors[i] = index.statistics[poi, VISITORS]
    for i in range(count, len(anchors.pois)):
        anchors.affinities[i] = 0
    fill_history_block(model.split_points, anchors.pois[:count], anchors.block)
    return count


@subroutine
def compare_with_anchors(model: Parameters, anchors: Anchors, count: int, poi: int) -> int:
    """Set the distance and the affinity from each anchor to `poi`. Return the padded count."""
    for start in range(0, count, WIDTH):
        km = distances(anchors.block, start, model.split_points, poi)
        store(anchors.km, start, km)
        store(anchors.log_km, start, log2(km + 0.05))
    for i in range(count):
        source = anchors.pois[i]
        product = dot(model.influence, source, model.targets, poi, model.influence.shape[1])
        anchors.affinities[i] = product - model.influence[source, 0] * model.targets[poi, 0]
    return (count + WIDTH - 1) // WIDTH * WIDTH
