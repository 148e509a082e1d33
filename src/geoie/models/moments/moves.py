"""Counting moves between POIs, as sparse tables."""

from typing import NamedTuple, Self

import numpy as np

from geoie.core.request import REACH_KM
from geoie.core.top_k import heap_clear, heap_pop_all, heap_push
from geoie.data.local_time import HOUR
from geoie.geo.simd_distance import chord_between
from geoie.geo.tree import SpatialTree
from geoie.recommending.world import World
from geoie.runtime.compiling import kernel

# A move takes at most this long. POIs are on one *outing* if they are a few moves and hours apart.
MOVE_HOURS, OUTING_HOURS, OUTING_STEPS = 24.0, 12.0, 4
# A move that took this long counts half as much as an immediate one.
HALF_WEIGHT_HOURS = 3.0


class Trails(NamedTuple):
    """Every user's visits in the order in which they were made, one user after another."""

    users: np.ndarray
    pois: np.ndarray
    times: np.ndarray
    weights: np.ndarray  # below 1 for a POI that the user visits often, so commutes do not dominate

    @classmethod
    def of(cls, world: World, tree: SpatialTree) -> Self:
        """Without times, the order of the spatial tree stands in for the order of visits.

        The moves are then between each person's neighbouring POIs, which is how places cluster.
        """
        histories, events = world.histories, world.events
        if len(events.times):
            users = events.rows
            repeats = np.maximum(histories.counts[histories.find(users, events.pois)], 1)
            return cls(users, events.pois, events.times, repeats**-0.5)
        order = np.lexsort((tree.positions[histories.pois], histories.rows))
        ones = np.ones(len(order), np.float32)
        return cls(histories.rows, histories.pois[order], histories.last_times, ones)


class Links(NamedTuple):
    """A CSR table of weighted links from each POI to others, heaviest first."""

    starts: np.ndarray
    pois: np.ndarray
    weights: np.ndarray

    @classmethod
    def summed(
        cls, size: int, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray, limit: int
    ) -> Self:
        """Add up the weights of equal links, and keep the `limit` heaviest from each POI."""
        return cls(*_sum_links(size, sources, targets, weights, limit))


@kernel
def find_moves(
    trails: Trails, points: np.ndarray, steps: int, hours: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the source, target and weight of each pair of visits up to `steps` and `hours`
    apart."""
    size = len(trails.pois) * steps
    sources, targets = np.empty(size, np.int32), np.empty(size, np.int32)
    weights, count = np.empty(size, np.float32), 0
    for first in range(len(trails.pois)):
        for later in range(first + 1, min(first + steps + 1, len(trails.pois))):
            gap = (trails.times[later] - trails.times[first]) / HOUR
            if trails.users[later] != trails.users[first] or gap > hours:
                break
            source, target = trails.pois[first], trails.pois[later]
            if source != target and chord_between(points[source], points[target]) <= REACH_KM:
                repeats = np.sqrt(trails.weights[first] * trails.weights[later])
                fade = (1 + gap / HALF_WEIGHT_HOURS) * np.sqrt(later - first)
                sources[count], targets[count], weights[count] = source, target, repeats / fade
                count += 1
    return sources[:count], targets[:count], weights[:count]


@kernel
def _sum_links(
    size: int, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray, limit: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # A counting sort groups the links by source.
    ends, order = np.zeros(size + 1, np.int64), np.empty(len(sources), np.int64)
    for source in sources:
        ends[source + 1] += 1
    for poi in range(size):
        ends[poi + 1] += ends[poi]
    for link, source in enumerate(sources):
        order[ends[source]] = link
        ends[source] += 1

    starts, totals = np.zeros(size + 1, np.int64), np.zeros(size, np.float32)
    pois, sums = np.empty(len(sources), np.int32), np.empty(len(sources), np.float32)
    buffer = np.empty(limit, np.int64)
    for poi in range(size):
        links, distinct = order[ends[poi - 1] if poi else 0 : ends[poi]], 0
        for link in links:
            distinct += totals[targets[link]] == 0
            totals[targets[link]] += weights[link]
        heap = buffer[: min(distinct, limit)]
        heap_clear(heap)
        for link in links:
            if totals[targets[link]] > 0:
                heap_push(heap, targets[link], totals[targets[link]])
                totals[targets[link]] = 0
        heap_pop_all(heap, pois[starts[poi] :], sums[starts[poi] :])
        starts[poi + 1] = starts[poi] + len(heap)
    return starts, pois[: starts[-1]].copy(), sums[: starts[-1]].copy()
