"""Count what the visits themselves say about how people go from one POI to another.

A *move* is a person's next visit, if it is to another POI and within `MOVE_HOURS`.
"""

from typing import NamedTuple, Self

import numpy as np

from geoie.data.histories import Histories
from geoie.data.local_time import HOUR
from geoie.geo.simd_distance import chord_between
from geoie.recommending.world import World
from geoie.runtime.compiling import kernel

MOVE_HOURS = 3
# In a log that shows no moves, one person's POIs within this distance count as visited together.
CO_VISIT_KM = 0.5


class Moves(NamedTuple):
    """One entry for each move."""

    users: np.ndarray
    sources: np.ndarray
    targets: np.ndarray


class Evidence(NamedTuple):
    """The counts behind each POI's influence and susceptibility.

    Without moves, a visitor is one visit, and `onward_visits` and `arrivals` are both the number of
    visitors who also went to a POI nearby.
    """

    visitors: np.ndarray
    visits: np.ndarray
    onward_visits: np.ndarray  # visits that were followed by a move to somewhere new to the person
    arrivals: np.ndarray  # first visits that were the end of a move
    recent_visits: np.ndarray  # as `visits`, with the weights of `_recency`
    recent_onward_visits: np.ndarray
    moves: Moves | None  # None if the log has no times, or times too coarse to show a move

    @classmethod
    def of(cls, world: World) -> Self:
        """Count in a public world."""
        histories, events, size = world.histories, world.events, len(world.catalogue)
        visitors, users, pois = histories.visitors(size), events.rows, events.pois
        same_user, gaps = np.diff(users, prepend=-1) == 0, np.diff(events.times, prepend=0)
        # One person's visits at the same instant have no order, so they form one step.
        begins_step = ~same_user | (gaps > 0)
        steps = np.cumsum(begins_step) - 1
        follows = (same_user & (gaps <= MOVE_HOURS * HOUR))[begins_step]
        if not follows.any():
            paired = _has_neighbour(histories, world.catalogue.points)
            co_visitors = np.bincount(histories.pois[paired], minlength=size)
            return cls(visitors, visitors, co_visitors, co_visitors, visitors, co_visitors, None)
        is_first = histories.first_times[histories.find(users, pois)] == events.times
        arrived = is_first & follows[steps]
        leads_on = (np.bincount(steps[arrived] - 1, minlength=len(follows)) > 0)[steps]
        weights = _recency(events.times, world.latest_time)
        alone = (np.bincount(steps) == 1)[steps]
        ends = 1 + np.flatnonzero(follows[steps[1:]] & alone[1:] & alone[:-1])
        ends = ends[pois[ends] != pois[ends - 1]]
        return cls(
            visitors,
            np.bincount(pois, minlength=size),
            np.bincount(pois[leads_on], minlength=size),
            np.minimum(np.bincount(pois[arrived], minlength=size), visitors),
            np.bincount(pois, weights, size),
            np.bincount(pois, weights * leads_on, size),
            Moves(users[ends], pois[ends - 1], pois[ends]),
        )

    @property
    def directed(self) -> bool:
        return self.moves is not None


def _recency(times: np.ndarray, end: int) -> np.ndarray:
    """Return weights with a mean of 1, which halve with each half of the log's span of time.

    Early in a log every POI is new to everybody, so old visits overstate the onward rate.
    """
    span = max(end - np.quantile(times, 0.05), 1)
    weights = 0.5 ** np.clip(2 * (end - times) / span, 0, 10)
    return weights / weights.mean()


@kernel
def _has_neighbour(histories: Histories, points: np.ndarray) -> np.ndarray:
    """Flag each entry whose person also visited another POI within CO_VISIT_KM of it."""
    flags = np.zeros(len(histories.pois), np.bool_)
    for row in range(len(histories.starts) - 1):
        start = histories.starts[row]
        pois = histories.pois[start : histories.starts[row + 1]]
        along = np.empty(len(pois))
        for index in range(len(pois)):
            along[index] = points[pois[index], 0]
        # A sweep along one axis keeps a long history from costing its length squared.
        order = np.argsort(along)
        for rank in range(len(order)):
            entry = order[rank]
            for step in (-1, 1):
                other = rank + step
                while 0 <= other < len(order) and not flags[start + entry]:
                    if abs(along[order[other]] - along[entry]) > CO_VISIT_KM:
                        break
                    chord = chord_between(points[pois[entry]], points[pois[order[other]]])
                    flags[start + entry] = chord <= CO_VISIT_KM
                    other += step
    return flags
