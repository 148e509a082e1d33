"""Exact top-k by branch and bound: a POI bounded below the k-th best score is never scored."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from geoie.core.filters import PoiFilter, allows
from geoie.core.top_k import TopK, heap_clear, heap_pop_all, heap_push
from geoie.data.histories import Histories
from geoie.geo.simd_distance import chord_between
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.kernels import TILE, prefetch_row, score_from_context
from geoie.models.geoie.parameters import Parameters
from geoie.models.geoie.retrieval.bounds import (
    COEFFICIENT_COUNT,
    SearchIndex,
    add_history_norms,
    bound_nodes,
    node_bound,
    norm_bounds,
    slack,
)
from geoie.models.geoie.retrieval.scoring import (
    GROUP,
    ScoringBuffers,
    allocate_scoring_buffers,
    load_history,
    score_group,
    with_room_for,
)
from geoie.runtime.caching import LruCache
from geoie.runtime.compiling import inline, no_alloc_kernel, subroutine
from geoie.runtime.simd import WIDTH, aligned_zeros, atomic_increment, mask_at_least
from geoie.runtime.threads import BufferPool, parallel_map, thread_count

# Counters of the work done, for tests and benchmarks.
NODES_BOUNDED, POIS_BOUNDED, POIS_SCORED = range(3)
# A node of up to this size is scanned as a leaf if only a few of its POIs could make the list.
LARGEST_SCAN, FEW_PROMISING = 2048, 36
NARROW_SHARE = 0.25


class _Buffers(NamedTuple):
    """One thread's scratch buffers. Most pages are never touched, and so take no memory."""

    space: ScoringBuffers
    nodes: np.ndarray  # the nodes bounded so far; the next three arrays have a row for each
    contexts: np.ndarray
    coefficients: np.ndarray
    bounds: np.ndarray
    stack: np.ndarray
    group: np.ndarray
    group_scores: np.ndarray
    deferred: np.ndarray  # POIs that could make the list, but probably do not
    deferred_bounds: np.ndarray
    positions: np.ndarray
    heap: np.ndarray
    counters: np.ndarray


class Searcher:
    def __init__(self, model: Parameters, index: SearchIndex) -> None:
        self.model, self.index = model, index
        self._pool = BufferPool(partial(_allocate, model, index.tree))
        self._subsets = LruCache[tuple[np.ndarray, SearchIndex]](32)

    def top_k(
        self,
        histories: Histories,
        weights: np.ndarray,
        k: int,
        poi_filter: PoiFilter,
        counters: np.ndarray | None = None,
        visited: Histories | None = None,
    ) -> TopK:
        """Search for everybody in parallel. The work done is added to `counters`, if given.

        The filter takes `visited` as each person's POIs. By default those are `histories`.
        """
        k = min(k, len(self.index.tree.order))
        top, queue = TopK.empty(histories.size, k), np.zeros(1, np.int64)
        index = self._index_for(poi_filter.selected)
        job = (
            histories,
            weights,
            histories if visited is None else visited,
            self.spatial_order(histories),
            queue,
            poi_filter,
        )

        def run(_: int) -> np.ndarray:
            buffers = self._pool.acquire()
            if (space := with_room_for(histories, self.model, buffers.space)) is not buffers.space:
                buffers = buffers._replace(space=space)
            _search(self.model, index, *job, buffers, top)
            done = buffers.counters.copy()
            self._pool.release(buffers)
            return done

        done = [run(0)] if histories.size < 8 else parallel_map(run, range(thread_count()))
        if counters is not None:
            counters += sum(done)
        return top

    def spatial_order(self, histories: Histories) -> np.ndarray:
        """Order people by area, so that consecutive searches find the same POIs in the cache."""
        rows = np.arange(histories.size)
        if histories.size < 1000 or not len(histories.pois):
            return rows
        sample = histories.pois[np.minimum(histories.starts[:-1], len(histories.pois) - 1)]
        return np.argsort(self._positions[sample] >> 10, kind="stable")

    def _index_for(self, selected: np.ndarray) -> SearchIndex:
        """Give a narrow selection a tree of its own, so that the search skips all other POIs."""

        def derive() -> tuple[np.ndarray, SearchIndex]:
            if 0 < np.count_nonzero(selected) <= NARROW_SHARE * len(selected):
                subset = self.index.of_subset(selected, self.model.split_points)
                if len(subset.tree.begins) <= len(self.index.tree.begins):  # it fits the buffers
                    return selected, subset
            return selected, self.index

        # Equal selections share one array. The cache holds on to it, so its id stays its own.
        return self._subsets.get(id(selected), derive)[1] if len(selected) else self.index

    @cached_property
    def _positions(self) -> np.ndarray:
        return self.index.tree.positions


def _allocate(model: Parameters, tree: SpatialTree) -> _Buffers:
    nodes, pois = len(tree.begins) + TILE, len(tree.order)
    return _Buffers(
        space=allocate_scoring_buffers(model),
        nodes=np.zeros(nodes, np.int32),
        contexts=aligned_zeros(nodes, model.targets.shape[1]),
        coefficients=np.zeros((nodes, COEFFICIENT_COUNT), np.float32),
        bounds=np.zeros(nodes, np.float32),
        stack=np.zeros(nodes, np.int32),
        group=np.zeros(GROUP, np.int32),
        group_scores=np.zeros(GROUP, np.float32),
        deferred=np.zeros(pois, np.int32),
        deferred_bounds=np.zeros(pois, np.float32),
        positions=np.zeros(pois, np.int32),
        heap=np.zeros(pois, np.int64),
        counters=np.zeros(3, np.int64),
    )


@no_alloc_kernel
def _search(
    model: Parameters,
    index: SearchIndex,
    histories: Histories,
    weights: np.ndarray,
    visited: Histories,
    order: np.ndarray,
    queue: np.ndarray,
    poi_filter: PoiFilter,
    buffers: _Buffers,
    top: TopK,
) -> None:
    """Fill rows of `top`, taking people from `order` by the counter `queue` that threads share."""
    heap = buffers.heap[: top.pois.shape[1]]
    for counter in range(len(buffers.counters)):
        buffers.counters[counter] = 0
    while True:
        turn = atomic_increment(queue)
        if turn >= len(order):
            return
        row = order[turn]
        history = histories.pois[histories.starts[row] : histories.starts[row + 1]]
        load_history(model, histories, weights, row, buffers.space.block)
        add_history_norms(index, history, buffers.space.block)
        heap_clear(heap)
        user, seen = (
            np.int64(histories.users[row]),
            visited.pois[visited.starts[row] : visited.starts[row + 1]],
        )
        _search_tree(model, index, user, history, row, seen, poi_filter, buffers, heap)
        heap_pop_all(heap, top.pois[row], top.scores[row])


@inline
def _within_radius(index: SearchIndex, poi_filter: PoiFilter, node: int) -> bool:
    """Return whether any POI of the node could lie within the filter's radius."""
    if poi_filter.radius == np.inf:
        return True
    gap = chord_between(index.tree.centres[node], poi_filter.centre)
    return gap <= poi_filter.radius + index.tree.radii[node] + 2e-3  # the centre is rounded to 2 m


@inline
def _shortlist(
    index: SearchIndex,
    node: int,
    coefficients: np.ndarray,
    threshold: np.float32,
    positions: np.ndarray,
) -> int:
    """Write the node's POIs whose norm bound reaches `threshold` to `positions`, and count them.

    Return -1 instead if there are so many that the node's children should be bounded.
    """
    tree, count = index.tree, 0
    begin, end, divisible = tree.begins[node], tree.ends[node], tree.children[node] > 0
    if divisible and end - begin > LARGEST_SCAN:
        return -1
    for start in range(begin, end, WIDTH):
        passing = mask_at_least(norm_bounds(index, start, coefficients), threshold)
        passing &= (1 << min(end - start, WIDTH)) - 1
        while passing:
            positions[count] = start + trailing_zeros(passing)
            passing &= passing - 1
            count += 1
        if divisible and count > FEW_PROMISING:
            return -1
    return count


@subroutine
def _score_pending(
    model: Parameters,
    user: int,
    history: np.ndarray,
    buffers: _Buffers,
    count: int,
    heap: np.ndarray,
) -> np.float32:
    """Score the first `count` POIs of `buffers.group` into the heap. Return its threshold."""
    score_group(model, user, history, buffers.space, buffers.group[:count], buffers.group_scores)
    buffers.counters[POIS_SCORED] += count
    threshold = np.float32(0)
    for i in range(count):
        threshold = heap_push(heap, buffers.group[i], buffers.group_scores[i])
    return threshold


@subroutine
def _search_tree(
    model: Parameters,
    index: SearchIndex,
    user: int,
    history: np.ndarray,
    row: int,
    visited: np.ndarray,
    poi_filter: PoiFilter,
    buffers: _Buffers,
    heap: np.ndarray,
) -> None:
    """Fill `heap` with one person's best POIs, by a depth-first search with the best node first.

    A POI whose midpoint score is below the threshold, but whose bound is not, is deferred to the
    end. By then the threshold has usually risen past its bound.
    """
    tree, nodes, stack, bounds = index.tree, buffers.nodes, buffers.stack, buffers.bounds
    threshold = np.float32(-np.inf)
    nodes[0] = 0
    first, last, depth, pending, deferred_count = 0, 1, 0, np.int64(0), 0
    while True:
        if first < last:  # bound the nodes just found, and stack them with the best on top
            found, contexts, coefficients = (
                nodes[first:last],
                buffers.contexts[first:],
                buffers.coefficients[first:],
            )
            bound_nodes(model, index, user, history, buffers.space, found, contexts, coefficients)
            floor = depth
            for slot in range(first, last):
                bounds[slot] = node_bound(index, nodes[slot], buffers.coefficients[slot])
                i, depth = depth, depth + 1
                while i > floor and bounds[stack[i - 1]] > bounds[slot]:
                    stack[i] = stack[i - 1]
                    i -= 1
                stack[i] = slot
            first = last
        if depth == 0:
            break
        depth -= 1
        slot = stack[depth]
        node = nodes[slot]
        if bounds[slot] < threshold:
            continue
        promising = _shortlist(
            index, node, buffers.coefficients[slot], threshold, buffers.positions
        )
        if promising < 0:  # two levels at a time, which fills a tile
            for child in range(tree.children[node], tree.children[node] + 2):
                below = tree.children[child]
                for each in range(below, below + 2) if below else range(child, child + 1):
                    if _within_radius(index, poi_filter, each):
                        nodes[last] = each
                        last += 1
            continue

        for i in buffers.positions[:promising]:
            prefetch_row(model.targets, tree.order[i])
        buffers.counters[POIS_BOUNDED] += promising
        for i in buffers.positions[:promising]:
            poi = tree.order[i]
            estimate = score_from_context(model, buffers.contexts, slot, poi)
            bound = estimate + slack(index, i, buffers.coefficients[slot])
            if bound < threshold or not allows(poi_filter, row, visited, poi):
                continue
            if estimate < threshold:
                buffers.deferred[deferred_count], buffers.deferred_bounds[deferred_count] = (
                    poi,
                    bound,
                )
                deferred_count += 1
                continue
            buffers.group[pending] = poi
            pending += 1
            if pending == TILE:
                threshold, pending = (
                    _score_pending(model, user, history, buffers, pending, heap),
                    np.int64(0),
                )

    buffers.counters[NODES_BOUNDED] += last
    for entry in range(deferred_count):
        if buffers.deferred_bounds[entry] >= threshold:
            buffers.group[pending] = buffers.deferred[entry]
            pending += 1
            if pending == GROUP:
                threshold, pending = (
                    _score_pending(model, user, history, buffers, pending, heap),
                    np.int64(0),
                )
    if pending:
        _score_pending(model, user, history, buffers, pending, heap)
