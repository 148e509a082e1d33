"""Choosing the POIs whose influence counts at a moment: the person's *sources* and *anchors*."""

from typing import NamedTuple

import numpy as np

from geoie.core.filters import chord_between, sorted_contains
from geoie.core.moments import Moments
from geoie.core.top_k import NO_POI, heap_clear, heap_pop_all, heap_push
from geoie.data.histories import NOBODY, Histories
from geoie.data.local_time import DAY, HOUR
from geoie.geo.tree import SpatialTree
from geoie.runtime.compiling import inline, kernel, subroutine

# The sources are the POIs at the origin, then earlier check-ins, and then the heaviest anchors.
MAX_IMMEDIATE, MAX_EARLIER, MAX_SOURCES, MAX_ANCHORS = 4, 3, 8, 32
# A POI within about this distance of a position may be the one that the person is at.
POSITION_KM = 0.025
OWN_PLACE_ODDS = 5.0


class Sources(NamedTuple):
    """Each field has one row for each moment."""

    origins: np.ndarray  # (moments, 3): the position, or else the last check-in's, or else NaN
    densities: np.ndarray  # the feature local_density
    counts: np.ndarray  # (moments, 3): where the immediate, earlier and all sources end
    pois: np.ndarray  # (moments, MAX_SOURCES)
    weights: np.ndarray  # they sum to 1
    anchors: np.ndarray  # (moments, MAX_ANCHORS): indices into the history, padded with NO_POI
    anchor_weights: np.ndarray  # they sum to 1

    def as_histories(self) -> tuple[Histories, np.ndarray]:
        """Return the sources as GeoIE's search takes them: as histories, and their weights."""
        used = np.arange(MAX_SOURCES) < self.counts[:, 2:]
        starts, weights = np.append(0, self.counts[:, 2].cumsum()), self.weights[used]
        users, no_times = np.full(len(used), NOBODY, np.int32), np.zeros(len(weights), np.int64)
        return Histories(users, starts, self.pois[used], weights, no_times, no_times), weights


@kernel
def choose_sources(
    moments: Moments, tree: SpatialTree, points: np.ndarray, cumulative_visitors: np.ndarray
) -> Sources:
    """`cumulative_visitors[i]` is the sum over the first i POIs in the tree's order."""
    size, histories, check_ins = len(moments.times), moments.histories, moments.check_ins
    out = Sources(
        moments.positions.copy(),
        np.zeros(size),
        np.zeros((size, 3), np.int64),
        np.zeros((size, MAX_SOURCES), np.int32),
        np.zeros((size, MAX_SOURCES), np.float32),
        np.full((size, MAX_ANCHORS), NO_POI, np.int32),
        np.zeros((size, MAX_ANCHORS), np.float32),
    )
    heap, stack = np.empty(MAX_ANCHORS, np.int64), np.empty(len(tree.begins), np.int32)
    for row in range(size):
        visited = histories.pois[histories.starts[row] : histories.starts[row + 1]]
        pois, weights, origin = out.pois[row], out.weights[row], out.origins[row]
        begin, end, now = moments.begins[row], moments.ends[row], moments.times[row]
        standing, count, gap = not np.isnan(origin[0]), 0, 0.0
        if not standing and begin < end:
            end, count = end - 1, 1
            pois[0], weights[0], gap = check_ins.pois[end], 1, (now - check_ins.times[end]) / HOUR
            for axis in range(3):
                origin[axis] = points[pois[0], axis]
        if not np.isnan(origin[0]):
            nearby = heap[: MAX_IMMEDIATE if standing else 0]
            out.densities[row] = _survey(
                tree, points, cumulative_visitors, origin, visited, nearby, stack
            )
            if standing:
                count = _pop_normalised(nearby, pois, weights)
        out.counts[row, 0] = count

        for back in range(1, min(MAX_EARLIER, end - begin) + 1):
            hours = (now - check_ins.times[end - back]) / HOUR
            pois[count] = check_ins.pois[end - back]
            weights[count] = 0.5 * (3 + gap) / (3 + hours) / np.sqrt(back + (not standing))
            count += 1
        out.counts[row, 1] = count

        # The longer ago the last check-in was, the more the person's usual places count.
        anchors = _choose_anchors(histories, row, heap, out.anchors[row], out.anchor_weights[row])
        usual = min(anchors, MAX_SOURCES - count)
        share = min(0.1 + gap / 6, 3.0) / max(out.anchor_weights[row, :usual].sum(), 1e-9)
        for i in range(usual):
            pois[count] = visited[out.anchors[row, i]]
            weights[count] = share * out.anchor_weights[row, i]
            count += 1
        out.counts[row, 2], total = count, weights.sum()
        for i in range(count):
            weights[i] /= total
    return out


@subroutine
def _pop_normalised(heap: np.ndarray, items: np.ndarray, weights: np.ndarray) -> int:
    """Empty a heap into `items` and into `weights` that sum to 1. Return how many it held."""
    heap_pop_all(heap, items, weights)
    count, total = 0, 0.0
    for i in range(len(heap)):
        if items[i] == NO_POI:
            weights[i] = 0
        else:
            count, total = count + 1, total + weights[i]
    for i in range(count):
        weights[i] /= total
    return count


@subroutine
def _choose_anchors(
    histories: Histories, row: int, heap: np.ndarray, anchors: np.ndarray, weights: np.ndarray
) -> int:
    """Pick the person's most visited and most recent POIs, and return how many there are."""
    start, end = histories.starts[row], histories.starts[row + 1]
    latest = np.iinfo(np.int64).min
    for entry in range(start, end):
        latest = max(latest, histories.last_times[entry])
    heap_clear(heap)
    for entry in range(start, end):
        days = (latest - histories.last_times[entry]) / DAY
        heap_push(heap, entry - start, np.sqrt(histories.counts[entry]) / (1 + days / 45))
    return _pop_normalised(heap, anchors, weights)


@inline
def _presence(km: float) -> float:
    """Return the relative odds that somebody is at a POI, if their position is this far off."""
    return 1 / (1 + (km / POSITION_KM) ** 2) ** 2


@subroutine
def _survey(
    tree: SpatialTree,
    points: np.ndarray,
    cumulative_visitors: np.ndarray,
    origin: np.ndarray,
    visited: np.ndarray,
    heap: np.ndarray,
    stack: np.ndarray,
) -> float:
    """Return the local density at `origin`, and fill `heap` with the likeliest POIs to be at.

    As in the Barnes-Hut method, a distant node counts as if all its visitors were at its centre.
    """
    heap_clear(heap)
    threshold = 0.0 if len(heap) else np.inf
    density, depth, stack[0] = 0.0, 1, 0
    while depth:
        depth -= 1
        node = stack[depth]
        visitors = cumulative_visitors[tree.ends[node]] - cumulative_visitors[tree.begins[node]]
        km, radius = chord_between(tree.centres[node], origin), tree.radii[node]
        may_hold_source = visitors * OWN_PLACE_ODDS * _presence(max(km - radius, 0)) > threshold
        if not visitors or (km > 2.5 * radius and not may_hold_source):
            density += visitors / (km + 0.1) ** 2
        elif tree.children[node]:
            near, far = tree.children[node], tree.children[node] + 1
            if chord_between(tree.centres[far], origin) < chord_between(tree.centres[near], origin):
                near, far = far, near
            stack[depth], stack[depth + 1] = far, near
            depth += 2
        else:
            for i in range(tree.begins[node], tree.ends[node]):
                poi, visitors = tree.order[i], cumulative_visitors[i + 1] - cumulative_visitors[i]
                km = chord_between(points[poi], origin)
                density += visitors / (km + 0.1) ** 2
                if visitors * OWN_PLACE_ODDS * _presence(km) > threshold:
                    odds = OWN_PLACE_ODDS if sorted_contains(visited, poi) else 1.0
                    threshold = max(heap_push(heap, poi, visitors * odds * _presence(km)), 0.0)
    return density
