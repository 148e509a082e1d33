"""The users who are likeliest to visit a POI for the first time.

A user's score is their rate of first visits times the pull of the POI on their history. Each of
their POIs pulls by its nearness, its kind and the share of its visitors who have been to the POI.
The scores are then scaled to sum to 1, so each is the chance to be the POI's next new visitor.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from geoie.data.histories import Histories
from geoie.data.local_time import DAY
from geoie.geo.sphere import distance_km
from geoie.recommending.world import World


class Weights(NamedTuple):
    """These were chosen on validation visits."""

    km: float = 1.0  # nearness is (1 + distance / km)^-decay
    decay: float = 1.5
    kind: float = 1.0  # a POI of the same kind pulls 1 + kind times as much
    crowd: float = 1.0
    shrink: float = 5.0
    days: float = 30.0  # a first visit this long ago counts a half
    fading: float = 1.0
    activity: float = 0.7  # the power of the user's rate
    sharpness: float = 1.0  # the power of the pull


WEIGHTS = Weights()


class AudienceFinder:
    def __init__(self, world: World, weights: Weights = WEIGHTS) -> None:
        self.world, self.weights, histories = world, weights, world.public.histories
        days = np.maximum(world.latest_time - histories.first_times, 0) / DAY
        recency = (1 + days / weights.days) ** -weights.fading
        self.rates = np.bincount(histories.rows, recency, histories.size) ** weights.activity
        shares = np.sqrt(recency)
        shares /= np.bincount(histories.rows, shares)[histories.rows]
        self.shares = histories.matrix(len(world.catalogue), shares.astype(np.float32))

    def scores(self, poi: int) -> np.ndarray:
        """Return each user's score. It is 0 for those who have visited or disliked the POI."""
        world, weights, catalogue = self.world.public, self.weights, self.world.catalogue
        km = distance_km(catalogue.points, catalogue.points[poi])
        categories = catalogue.categories
        likeness = categories.likeness(categories.codes[poi])[categories.codes]
        nearness = (1 + km / weights.km) ** -weights.decay * (1 + weights.kind * likeness)
        shared = world.histories.take(world.visitors_of(poi)).visitors(len(catalogue))
        crowd = shared / np.sqrt((world.visitors + weights.shrink) * (1 + world.visitors[poi]))
        pull = self.shares @ (nearness + weights.crowd * crowd).astype(np.float32)
        scores = self.rates * pull**weights.sharpness
        scores[self.world.visitors_of(poi)] = 0
        if len(self.world.dislikes):
            scores[_rows_with(self.world.disliked, poi)] = 0
        return scores / max(scores.sum(), 1e-300)

    def table(self, poi: int, k: int) -> pl.DataFrame:
        scores = self.scores(poi)
        best = np.argsort(-scores, kind="stable")[: min(k, np.count_nonzero(scores))]
        ranks = np.arange(1, len(best) + 1)
        return pl.DataFrame({"user": self.world.users[best], "rank": ranks, "score": scores[best]})


def _rows_with(histories: Histories, poi: int) -> np.ndarray:
    return histories.rows[histories.pois == poi]
