"""The baselines of the task "next", which only count."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from geoie.core.moments import Moment
from geoie.core.settings import Settings
from geoie.data.histories import Histories
from geoie.data.local_time import DAY
from geoie.data.visits import Visits
from geoie.geo.sphere import distance_km
from geoie.recommending.model import Model
from geoie.storage.arrays import Arrays

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class CountingSettings(Settings):
    """The weights of four distributions. The defaults were chosen on validation check-ins."""

    habit: float = Field(2.0, ge=0, description="The person's recent check-ins around this hour")
    own_moves: float = Field(1.0, ge=0, description="Their own moves from their last POI")
    moves: float = Field(0.3, ge=0, description="Everybody's moves from that POI")
    gravity: float = Field(1.0, ge=0, description="Visitors over the squared distance from it")


class Counting(Model):
    """A mixture of habit, first-order Markov chains and a gravity model."""

    name = "counting"
    settings_type = CountingSettings
    needs_times = True

    def learn(self, visits: Visits) -> Arrays:
        return {}

    def score(self, histories: Histories) -> np.ndarray:
        return np.tile(self.world.visitors, (histories.size, 1))

    def score_moment(self, moment: Moment) -> np.ndarray:
        weights, visitors, (pois, times, minutes) = (
            self.settings,
            self.world.visitors,
            moment.check_ins,
        )
        scores = 1e-4 * visitors / visitors.max()  # popularity breaks the ties
        if not len(pois):
            return scores
        hours_apart = np.abs((minutes - moment.minute + 720) % 1440 - 720) / 60
        recalled = (0.1 + 1 / (1 + hours_apart**2)) / (1 + (moment.time - times) / (20 * DAY))
        followed = recalled[1:] * (pois[:-1] == pois[-1])
        np.add.at(scores, pois, weights.habit * recalled / recalled.sum())
        np.add.at(scores, pois[1:], weights.own_moves * followed / (followed.sum() + 0.5))
        links = slice(*self.moves.indptr[pois[-1] : pois[-1] + 2])
        counts = self.moves.data[links]
        scores[self.moves.indices[links]] += weights.moves * counts / (counts.sum() + 5)
        if weights.gravity:
            points = self.world.catalogue.points
            pull = visitors / (distance_km(points, points[pois[-1]]) + 0.1) ** 2
            pull[pois[-1]] = 0
            scores += weights.gravity * pull / (pull.sum() + 1e-9)
        return scores

    @cached_property
    def moves(self) -> csr_array:
        """How often each POI was followed by each other within a day."""
        from scipy.sparse import csr_array

        events, size = self.world.events, len(self.world.catalogue)
        first = np.flatnonzero((np.diff(events.rows) == 0) & (np.diff(events.times) <= DAY))
        pairs = events.pois[first], events.pois[first + 1]
        return csr_array((np.ones(len(first), np.float32), pairs), (size, size))


def baselines() -> dict[str, Model]:
    return {
        "counting": Counting(),
        "habit": Counting(own_moves=0, moves=0, gravity=0),
        "markov": Counting(habit=0, gravity=0),
    }
