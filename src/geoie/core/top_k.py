"""Keeping the k best POIs, with one rule for ties.

A score and a POI are packed into one integer that sorts by score, then by a hash of the POI's
number. So ties do not follow the order of ids, which in many files hints at popularity.
"""

from typing import NamedTuple

import numpy as np

from geoie.core.filters import PoiFilter, allows
from geoie.data.histories import Histories
from geoie.runtime.compiling import inline, kernel, subroutine

NO_POI = -1
_HASH = 0x9E3779B1
_UNHASH = pow(_HASH, -1, 1 << 32)
_LOW_BITS = 0xFFFFFFFF
_VACANT = np.iinfo(np.int64).min


class TopK(NamedTuple):
    """A row a person, best first. A short list is padded with NO_POI."""

    pois: np.ndarray  # int32
    scores: np.ndarray  # float32

    @classmethod
    def empty(cls, people: int, k: int) -> "TopK":
        return cls(np.empty((people, k), np.int32), np.empty((people, k), np.float32))

    def slice_rows(self, rows: slice) -> "TopK":
        return TopK(self.pois[rows], self.scores[rows])

    def put(self, rows: slice | np.ndarray, other: "TopK") -> None:
        self.pois[rows], self.scores[rows] = other


@inline
def _sortable(bits: int) -> int:
    """Maps a float's bits to an integer of the same order, and back."""
    return bits ^ 0x7FFFFFFF if bits < 0 else bits


@inline
def _score_of(key: int) -> np.float32:
    if key == _VACANT:
        return np.float32(-np.inf)
    return np.int32(_sortable(key >> 32)).view(np.float32)


@subroutine
def _replace_worst(heap: np.ndarray, size: int, key: int) -> None:
    slot = 0
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        child += child + 1 < size and heap[child + 1] < heap[child]
        if heap[child] >= key:
            break
        heap[slot] = heap[child]
        slot = child
    heap[slot] = key


@inline
def heap_clear(heap: np.ndarray) -> None:
    for slot in range(len(heap)):
        heap[slot] = _VACANT


@inline
def heap_push(heap: np.ndarray, poi: int, score: float) -> np.float32:
    """Keep the POI if it is among the best. Returns the score that the next one must reach."""
    bits = np.int64(np.float32(np.float32(score) + np.float32(0)).view(np.int32))
    key = _sortable(bits) << 32 | ((np.int64(poi) + 1) * _HASH & _LOW_BITS)
    if key > heap[0]:
        _replace_worst(heap, len(heap), key)
    return _score_of(heap[0])


@subroutine
def heap_pop_all(heap: np.ndarray, pois: np.ndarray, scores: np.ndarray) -> None:
    """Write the heap out, best first."""
    for last in range(len(heap) - 1, -1, -1):
        key = heap[0]
        pois[last] = NO_POI if key == _VACANT else ((key & _LOW_BITS) * _UNHASH & _LOW_BITS) - 1
        scores[last] = _score_of(key)
        _replace_worst(heap, last, heap[last])


@kernel
def select_top_k(
    scores: np.ndarray, histories: Histories, poi_filter: PoiFilter, top: TopK
) -> None:
    """Fill `top` from a row of scores a person, or from one row for all."""
    heap = np.empty(top.pois.shape[1], np.int64)
    for row in range(len(histories.users)):
        visited = histories.pois[histories.starts[row] : histories.starts[row + 1]]
        own = scores[min(row, len(scores) - 1)]
        heap_clear(heap)
        bar = np.float32(-np.inf)
        for poi in range(len(own)):
            if own[poi] >= bar and allows(poi_filter, visited, poi):
                bar = heap_push(heap, poi, own[poi])
        heap_pop_all(heap, top.pois[row], top.scores[row])


def top_k_of_candidates(pois: np.ndarray, scores: np.ndarray, k: int) -> TopK:
    """From a row of candidates a person, which may have gaps."""
    top = TopK.empty(len(pois), k)
    _select_among(pois, scores, top)
    return top


@kernel
def _select_among(pois: np.ndarray, scores: np.ndarray, top: TopK) -> None:
    heap = np.empty(top.pois.shape[1], np.int64)
    for row in range(len(pois)):
        heap_clear(heap)
        for place in range(pois.shape[1]):
            if pois[row, place] != NO_POI:
                heap_push(heap, pois[row, place], scores[row, place])
        heap_pop_all(heap, top.pois[row], top.scores[row])
