"""The validation visits that GeoIE holds out to tune itself."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from geoie.core.filters import PoiFilter
from geoie.core.holdout import hold_out
from geoie.core.metrics import mean_ndcg
from geoie.data.histories import Histories
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.recommending.world import World

HELD_OUT_SHARE = 0.12
# This is longer than a usual list, which makes nDCG less noisy.
LIST_LENGTH = 20
# With fewer held-out POIs than this, tuning would follow noise, and the defaults serve better.
MIN_HELD_OUT = 200


@dataclass(frozen=True)
class ValidationSet:
    training: Histories  # everybody's histories without the held-out POIs
    inputs: Histories  # the rows of `training` of the validation users
    held_out: Histories  # the POIs that those users went on to visit

    @classmethod
    def of(cls, world: World, max_users: int, seed: int) -> Self:
        """Hold out the latest POIs of up to `max_users` random users."""
        histories = world.histories
        held = hold_out(histories, world.catalogue.points, HELD_OUT_SHARE, seed)
        users = np.unique(histories.rows[held])
        users = np.sort(np.random.default_rng(seed).permutation(users)[:max_users])
        held &= np.isin(histories.rows, users, kind="table")
        training = histories.where(~held)
        return cls(training, training.take(users), histories.where(held).take(users))

    @property
    def large_enough(self) -> bool:
        return len(self.held_out.pois) >= MIN_HELD_OUT

    def ndcg(self, fitted: FittedGeoIE, poi_filter: PoiFilter) -> float:
        return mean_ndcg(fitted.top_k(self.inputs, LIST_LENGTH, poi_filter).pois, self.held_out)
