"""Top-k selection, with one rule for ties.

The heap is a min-heap of int64 keys. A key packs a score and a hash of a POI's number, so that ties
do not follow the order of ids, which in many files hints at popularity.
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
_EMPTY = np.iinfo(np.int64).min


class TopK(NamedTuple):
    """Two matrices of shape (people, k), best first. Short lists are padded with NO_POI."""

    pois: np.ndarray  # int32
    scores: np.ndarray  # float32

    @classmethod
    def empty(cls, people: int, k: int) -> TopK:
        return cls(np.empty((people, k), np.int32), np.empty((people, k), np.float32))

    def slice_rows(self, rows: slice) -> TopK:
        return TopK(self.pois[rows], self.scores[rows])

    def put(self, rows: slice | np.ndarray, other: TopK) -> None:
        """Overwrite these rows with those of `other`."""
        self.pois[rows], self.scores[rows] = other


@inline
def _sortable(bits: int) -> int:
    """Map a float32's bits to an integer of the same order. The mapping is its own inverse."""
    return bits ^ 0x7FFFFFFF if bits < 0 else bits


@inline
def _score_of(key: int) -> np.float32:
    if key == _EMPTY:
        return np.float32(-np.inf)
    return np.int32(_sortable(key >> 32)).view(np.float32)


@subroutine
def _sift_down(heap: np.ndarray, size: int, key: int) -> None:
    """Replace the smallest of the first `size` keys with `key`, and restore the heap."""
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
        heap[slot] = _EMPTY


@inline
def heap_push(heap: np.ndarray, poi: int, score: float) -> np.float32:
    """Keep the POI if it is among the best, and return the lowest score still in the heap."""
    bits = np.int64(np.float32(np.float32(score) + np.float32(0)).view(np.int32))
    key = _sortable(bits) << 32 | ((np.int64(poi) + 1) * _HASH & _LOW_BITS)
    if key > heap[0]:
        _sift_down(heap, len(heap), key)
    return _score_of(heap[0])


@subroutine
def heap_pop_all(heap: np.ndarray, pois: np.ndarray, scores: np.ndarray) -> None:
    """Empty the heap into `pois` and `scores`, best first."""
    for last in range(len(heap) - 1, -1, -1):
        key = heap[0]
        pois[last] = NO_POI if key == _EMPTY else ((key & _LOW_BITS) * _UNHASH & _LOW_BITS) - 1
        scores[last] = _score_of(key)
        _sift_down(heap, last, heap[last])


@kernel
def select_top_k(
    scores: np.ndarray, histories: Histories, poi_filter: PoiFilter, top: TopK
) -> None:
    """Fill `top` with each person's best allowed POIs.

    `scores` has the shape (people, POIs), or (1, POIs) if everybody has the same scores.
    """
    heap = np.empty(top.pois.shape[1], np.int64)
    for row in range(len(histories.users)):
        visited = histories.pois[histories.starts[row] : histories.starts[row + 1]]
        row_scores = scores[min(row, len(scores) - 1)]
        heap_clear(heap)
        threshold = np.float32(-np.inf)
        for poi in range(len(row_scores)):
            if row_scores[poi] >= threshold and allows(poi_filter, row, visited, poi):
                threshold = heap_push(heap, poi, row_scores[poi])
        heap_pop_all(heap, top.pois[row], top.scores[row])


@kernel
def allowed_candidates(pois: np.ndarray, histories: Histories, poi_filter: PoiFilter) -> np.ndarray:
    """Repeat `pois` for each person, with NO_POI in place of those that the filter refuses."""
    allowed = np.full((len(histories.users), len(pois)), NO_POI, np.int32)
    for row in range(len(allowed)):
        visited = histories.pois[histories.starts[row] : histories.starts[row + 1]]
        for index, poi in enumerate(pois):
            if allows(poi_filter, row, visited, poi):
                allowed[row, index] = poi
    return allowed


def top_k_of_candidates(pois: np.ndarray, scores: np.ndarray, k: int) -> TopK:
    """Return the best k of each row. Both arrays are (people, candidates); NO_POI is skipped."""
    top = TopK.empty(len(pois), k)
    _select_among(pois, scores, top)
    return top


@kernel
def _select_among(pois: np.ndarray, scores: np.ndarray, top: TopK) -> None:
    heap = np.empty(top.pois.shape[1], np.int64)
    for row in range(len(pois)):
        heap_clear(heap)
        for index in range(pois.shape[1]):
            if pois[row, index] != NO_POI:
                heap_push(heap, pois[row, index], scores[row, index])
        heap_pop_all(heap, top.pois[row], top.scores[row])


@kernel
def continue_lists(top: TopK, more: TopK) -> None:
    """Fill the gaps at the end of each list with the best other POIs of `more`, in place.

    A two-stage model scores a shortlist that does not depend on k, and then continues with its
    first stage, so a longer list begins with the shorter one. The first stage's scores are lowered
    by one amount where that is needed to keep a list's scores descending.
    """
    for row in range(len(top.pois)):
        pois, scores, length = top.pois[row], top.scores[row], 0
        while length < len(pois) and pois[length] != NO_POI:
            length += 1
        shortlisted, drop = length, np.float32(0)
        for index, poi in enumerate(more.pois[row]):
            is_new = poi != NO_POI and length < len(pois)
            for earlier in range(shortlisted):
                is_new &= pois[earlier] != poi
            if is_new:
                last, score = scores[shortlisted - 1], more.scores[row, index]
                drop = min(last - score, drop) if length == shortlisted else drop
                pois[length], scores[length] = poi, min(score + drop, last)
                length += 1
