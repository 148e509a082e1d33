"""Score POIs by their popularity, decayed by their distance from the user's visited POIs."""

from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field

from geoie.core.settings import Range, SearchSpace, Settings
from geoie.data.histories import Histories
from geoie.data.visits import Visits
from geoie.geo.decay import Decay
from geoie.models.baselines.common.distance_sums import DistanceSums
from geoie.recommending.model import Model
from geoie.storage.arrays import Arrays


class NearbySettings(Settings):
    popularity: float = Field(0.8, ge=0, le=4, description="The power of the visitor count, γ")
    steepness: float = Field(0.8, ge=0, le=4, description="The power of the decay, β")
    scale_km: float = Field(0.1, ge=0.01, le=2e4, description="The distance scale of the decay, d₀")

    search_space: ClassVar[SearchSpace] = {
        "popularity": Range(0.0, 1.5),
        "steepness": Range(0.2, 2.0),
        "scale_km": Range(0.02, 10.0, log=True),
    }


class Nearby(Model):
    name = "nearby"
    settings_type = NearbySettings
    settings: NearbySettings

    def learn(self, visits: Visits) -> Arrays:
        return {}

    def score(self, histories: Histories) -> np.ndarray:
        steepness, scale = self.settings.steepness, self.settings.scale_km
        decay = Decay(scale=scale**steepness, power=-steepness, shift=scale)
        scores = self._sums.of_decay(histories, decay) * self._popularity
        scores /= histories.lengths[:, None].astype(np.float32)
        return scores

    @cached_property
    def _sums(self) -> DistanceSums:
        return DistanceSums.of(self.world.catalogue)

    @cached_property
    def _popularity(self) -> np.ndarray:
        return self.world.visitors**self.settings.popularity
