"""Exact top-k: cells and POIs whose bound is under the k-th best score so far are never scored."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from geoie.core.filters import PoiFilter, allows, chord_between
from geoie.core.top_k import TopK, heap_clear, heap_pop_all, heap_push
from geoie.data.histories import Histories
from geoie.models.geoie.kernels import TILE, prefetch_row, score_of
from geoie.models.geoie.parameters import Parameters
from geoie.models.geoie.retrieval.bounds import (
    FACTORS,
    Index,
    cell_bound,
    measure_history,
    quick_bounds,
    slack,
    survey,
)
from geoie.models.geoie.retrieval.scoring import (
    GROUP,
    Workspace,
    open_history,
    score_group,
    workspace,
)
from geoie.runtime.compiling import inline, no_alloc_kernel, subroutine
from geoie.runtime.simd import WIDTH, aligned_zeros, atomic_increment, mask_at_least
from geoie.runtime.threads import BufferPool, parallel_map, thread_count

# Work done, for tests and benchmarks: cells bounded, POIs bounded closely, POIs scored.
SURVEYED, ESTIMATED, SCORED = range(3)
# A cell of up to this size is not divided if no more than a few of its POIs could make the list.
LARGEST_SCAN, FEW_HOPEFUL = 2048, 24


class _Notes(NamedTuple):
    """One thread's memory. Most of it is never touched, and so never taken from the system."""

    space: Workspace
    cells: np.ndarray  # those surveyed for this person, each with a row of the next three
    pulls: np.ndarray
    factors: np.ndarray
    bounds: np.ndarray
    stack: np.ndarray
    group: np.ndarray
    group_scores: np.ndarray
    doubtful: np.ndarray  # POIs that could make the list, but probably do not
    doubtful_bounds: np.ndarray
    places: np.ndarray
    heap: np.ndarray
    work: np.ndarray


class Searcher:
    def __init__(self, model: Parameters, index: Index) -> None:
        self.model, self.index = model, index
        self._notes = BufferPool(self._blank_notes)

    def top(
        self,
        histories: Histories,
        weights: np.ndarray,
        k: int,
        poi_filter: PoiFilter,
        work: np.ndarray | None = None,
    ) -> TopK:
        k = min(k, len(self.index.tree.order))
        top, queue = TopK.empty(histories.size, k), np.zeros(1, np.int64)
        alone = histories.size == 1
        longest = len(histories.pois) if alone else int(histories.lengths.max(initial=0))
        job = histories, weights, self.by_area(histories), queue, poi_filter

        def run(_: int) -> np.ndarray:
            notes = self._borrow(longest)
            _search(self.model, self.index, *job, notes, top)
            done = notes.work.copy()
            self._notes.release(notes)
            return done

        done = [run(0)] if histories.size < 8 else parallel_map(run, range(thread_count()))
        if work is not None:
            work += sum(done)
        return top

    def by_area(self, histories: Histories) -> np.ndarray:
        """Neighbours one after another find the same POIs in the cache."""
        rows = np.arange(histories.size)
        if histories.size < 1000 or not len(histories.pois):
            return rows
        sample = histories.pois[np.minimum(histories.starts[:-1], len(histories.pois) - 1)]
        return np.argsort(self._places[sample] >> 10, kind="stable")

    @cached_property
    def _places(self) -> np.ndarray:
        return self.index.tree.places

    def _borrow(self, longest: int) -> _Notes:
        notes = self._notes.take()
        if notes.space[0].shape[1] < longest:
            notes = notes._replace(space=workspace(self.model, longest))
        return notes

    def _blank_notes(self) -> _Notes:
        cells, pois = len(self.index.tree.begins) + TILE, len(self.index.tree.order)
        return _Notes(
            workspace(self.model, 256),
            np.zeros(cells, np.int32),
            aligned_zeros(cells, self.model.targets.shape[1]),
            np.zeros((cells, FACTORS), np.float32),
            np.zeros(cells, np.float32),
            np.zeros(cells, np.int32),
            np.zeros(GROUP, np.int32),
            np.zeros(GROUP, np.float32),
            np.zeros(pois, np.int32),
            np.zeros(pois, np.float32),
            np.zeros(pois, np.int32),
            np.zeros(pois, np.int64),
            np.zeros(3, np.int64),
        )


@no_alloc_kernel
def _search(
    model: Parameters,
    index: Index,
    histories: Histories,
    weights: np.ndarray,
    order: np.ndarray,
    queue: np.ndarray,
    poi_filter: PoiFilter,
    notes: _Notes,
    top: TopK,
) -> None:
    heap = notes.heap[: top.pois.shape[1]]
    notes.work[SURVEYED] = notes.work[ESTIMATED] = notes.work[SCORED] = 0
    while True:
        turn = atomic_increment(queue)
        if turn >= len(order):
            return
        row = order[turn]
        history = histories.pois[histories.starts[row] : histories.starts[row + 1]]
        open_history(model, histories, weights, row, notes.space[0])
        measure_history(index, history, notes.space[0])
        heap_clear(heap)
        _descend(model, index, np.int64(histories.users[row]), history, poi_filter, notes, heap)
        heap_pop_all(heap, top.pois[row], top.scores[row])


@inline
def _in_reach(index: Index, poi_filter: PoiFilter, cell: int) -> bool:
    if poi_filter.reach == np.inf:
        return True
    gap = chord_between(index.tree.centres[cell], poi_filter.centre)
    return gap <= poi_filter.reach + index.tree.radii[cell] + 2e-3  # the centre's coarse part alone


@inline
def _shortlist(
    index: Index, cell: int, factors: np.ndarray, bar: np.float32, places: np.ndarray
) -> int:
    """Count the POIs whose quick bound reaches the bar, or give -1 if smaller cells will pay."""
    tree, count = index.tree, 0
    begin, end, divisible = tree.begins[cell], tree.ends[cell], tree.children[cell] > 0
    if divisible and end - begin > LARGEST_SCAN:
        return -1
    for start in range(begin, end, WIDTH):
        lanes = mask_at_least(quick_bounds(index, start, factors), bar)
        lanes &= (1 << min(end - start, WIDTH)) - 1
        while lanes:
            places[count] = start + trailing_zeros(lanes)
            lanes &= lanes - 1
            count += 1
        if divisible and count > FEW_HOPEFUL:
            return -1
    return count


@subroutine
def _settle(
    model: Parameters, user: int, history: np.ndarray, notes: _Notes, count: int, heap: np.ndarray
) -> np.float32:
    """Score the waiting group. Returns the new bar."""
    score_group(model, user, history, notes.space, notes.group[:count], notes.group_scores)
    notes.work[SCORED] += count
    bar = np.float32(0)
    for place in range(count):
        bar = heap_push(heap, notes.group[place], notes.group_scores[place])
    return bar


@subroutine
def _descend(
    model: Parameters,
    index: Index,
    user: int,
    history: np.ndarray,
    poi_filter: PoiFilter,
    notes: _Notes,
    heap: np.ndarray,
) -> None:
    tree, cells, stack, bounds = index.tree, notes.cells, notes.stack, notes.bounds
    bar = np.float32(-np.inf)
    cells[0] = 0
    first, last, depth, waiting, doubts = 0, 1, 0, np.int64(0), 0
    while True:
        if first < last:  # bound the cells just found, and stack them with the best on top
            found, pulls, factors = cells[first:last], notes.pulls[first:], notes.factors[first:]
            survey(model, index, user, history, notes.space, found, pulls, factors)
            floor = depth
            for slot in range(first, last):
                bounds[slot] = cell_bound(index, cells[slot], notes.factors[slot])
                place, depth = depth, depth + 1
                while place > floor and bounds[stack[place - 1]] > bounds[slot]:
                    stack[place] = stack[place - 1]
                    place -= 1
                stack[place] = slot
            first = last
        if depth == 0:
            break
        depth -= 1
        slot = stack[depth]
        cell = cells[slot]
        if bounds[slot] < bar:
            continue
        hopeful = _shortlist(index, cell, notes.factors[slot], bar, notes.places)
        if hopeful < 0:  # two levels at a time, which fills a tile
            for child in range(tree.children[cell], tree.children[cell] + 2):
                below = tree.children[child]
                for each in range(below, below + 2) if below else range(child, child + 1):
                    if _in_reach(index, poi_filter, each):
                        cells[last] = each
                        last += 1
            continue

        for place in notes.places[:hopeful]:
            prefetch_row(model.targets, tree.order[place])
        notes.work[ESTIMATED] += hopeful
        for place in notes.places[:hopeful]:
            poi = tree.order[place]
            estimate = score_of(model, notes.pulls, slot, poi)
            bound = estimate + slack(index, place, notes.factors[slot])
            if bound < bar or not allows(poi_filter, history, poi):
                continue
            if estimate < bar:
                notes.doubtful[doubts], notes.doubtful_bounds[doubts] = poi, bound
                doubts += 1
                continue
            notes.group[waiting] = poi
            waiting += 1
            if waiting == TILE:
                bar, waiting = _settle(model, user, history, notes, waiting, heap), np.int64(0)

    notes.work[SURVEYED] += last
    for doubt in range(doubts):
        if notes.doubtful_bounds[doubt] >= bar:
            notes.group[waiting] = notes.doubtful[doubt]
            waiting += 1
            if waiting == GROUP:
                bar, waiting = _settle(model, user, history, notes, waiting, heap), np.int64(0)
    if waiting:
        _settle(model, user, history, notes, waiting, heap)
