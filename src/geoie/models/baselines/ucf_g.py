"""UCF+G (Ye et al., 2011) mixes user-based collaborative filtering with a distance power law."""

from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field

from geoie.core.settings import Range, SearchSpace, Settings
from geoie.data.histories import Histories
from geoie.data.visits import Visits
from geoie.models.baselines.common.covisits import TwoHopWalk
from geoie.models.baselines.common.distance_sums import DistanceSums
from geoie.models.power_law import fit_power_law
from geoie.recommending.model import Model
from geoie.storage.arrays import Arrays

LOWEST_LOG2, HIGHEST_LOG2 = -100.0, 60.0


class UcfGSettings(Settings):
    geography: float = Field(0.1, ge=0, le=1, description="The weight of the power law, β")

    search_space: ClassVar[SearchSpace] = {"geography": Range(0.01, 0.8, log=True)}


class UcfG(Model):
    name = "ucf-g"
    settings_type = UcfGSettings
    settings: UcfGSettings

    def learn(self, visits: Visits) -> Arrays:
        power, bin_km = fit_power_law(visits.histories, visits.catalogue.points, self.seed)
        self.facts.update(power=power, bin_km=bin_km)
        return {}

    def score(self, histories: Histories) -> np.ndarray:
        cf_scores = self._walk.path_weights(histories, skip_self=True)
        highest = _unvisited_maximum(cf_scores, histories)
        cf_scores *= (1 - self.settings.geography) / np.where(highest > 0, highest, np.inf)
        logs = self._sums.of_log2(histories) * self.facts["power"]
        logs -= _unvisited_maximum(logs, histories)
        scores = cf_scores + self.settings.geography * np.exp2(logs.clip(LOWEST_LOG2, HIGHEST_LOG2))
        # The product of many distances underflows. Its logarithm, below 0, keeps the same order.
        return np.where((cf_scores == 0) & (logs < LOWEST_LOG2), logs, scores)

    @cached_property
    def _walk(self) -> TwoHopWalk:
        """Cosine similarity without the querying user's norm, which rescaling would cancel."""
        histories, width = self.world.histories, len(self.world.catalogue)
        scaled = histories.matrix(width, histories.lengths[histories.rows] ** -0.5)
        return TwoHopWalk.of(scaled.T, histories.matrix(width))

    @cached_property
    def _sums(self) -> DistanceSums:
        return DistanceSums.of(self.world.catalogue)


def _unvisited_maximum(scores: np.ndarray, histories: Histories) -> np.ndarray:
    """Return each row's highest score among unvisited POIs, with shape (histories, 1).

    For a user who has visited every POI, it is the highest of all scores.
    """
    own = histories.rows, histories.pois
    kept = scores[own]
    scores[own] = np.where(histories.lengths[own[0]] < scores.shape[1], -np.inf, kept)
    highest = scores.max(axis=1, keepdims=True)
    scores[own] = kept
    return highest
