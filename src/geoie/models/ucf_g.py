"""UCF+G (Ye et al., 2011): user-based filtering, mixed with a power law of distance."""

import logging
from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field

from geoie.data.histories import Histories
from geoie.data.visits import Visits
from geoie.geo.sphere import EARTH_RADIUS_KM
from geoie.models.parts.covisits import Walk
from geoie.models.parts.distance_sums import DistanceSums
from geoie.recommending.model import Arrays, Model
from geoie.recommending.settings import Range, SearchSpace, Settings
from geoie.recommending.sieve import chord_between
from geoie.runtime.compiling import kernel

log = logging.getLogger("geoie")

FINE_BINS_A_KM = 10
CITY_KM, CITY_SHARE = 100, 0.95  # data is one city's if this share of its pairs are this close
LONGEST_HISTORY = 2000
RIDGE = 0.1
FALLBACK_POWER = -1.0
LOWEST_LOG2, HIGHEST_LOG2 = -100.0, 60.0


class UcfGSettings(Settings):
    geography: float = Field(0.1, ge=0, le=1, description="The weight of the power law, β")

    search_space: ClassVar[SearchSpace] = {"geography": Range(0.01, 0.8, log=True)}


class UcfG(Model):
    name = "ucf-g"
    settings_type = UcfGSettings
    settings: UcfGSettings

    def learn(self, visits: Visits) -> Arrays:
        fine = _count_pairs(*_sample(visits.histories, self.seed), visits.catalogue.points)
        city = fine[: CITY_KM * FINE_BINS_A_KM].sum() >= CITY_SHARE * fine.sum()
        bin_km = 1 / FINE_BINS_A_KM if city else 1.0
        power = _slope(fine if city else fine.reshape(-1, FINE_BINS_A_KM).sum(axis=1), bin_km)
        if power >= 0:
            log.info("The visits show no fall with distance, so ucf-g assumes a power of -1.")
            power = FALLBACK_POWER
        self.facts.update(power=power, bin_km=bin_km)
        return {}

    def score(self, histories: Histories) -> np.ndarray:
        alike = self._walk.arrivals(histories, skip_self=True)
        highest = _unvisited_maximum(alike, histories)
        alike *= (1 - self.settings.geography) / np.where(highest > 0, highest, np.inf)
        logs = self._sums.of_log2(histories) * self.facts["power"]
        logs -= _unvisited_maximum(logs, histories)
        scores = alike + self.settings.geography * np.exp2(logs.clip(LOWEST_LOG2, HIGHEST_LOG2))
        # The product of many distances underflows. Its logarithm, below 0, keeps the same order.
        return np.where((alike == 0) & (logs < LOWEST_LOG2), logs, scores)

    @cached_property
    def _walk(self) -> Walk:
        """The asker's own share of the cosine is left out, as the normalisation cancels it."""
        histories, width = self.world.histories, len(self.world.catalogue)
        scaled = histories.matrix(width, histories.lengths[histories.rows] ** -0.5)
        return Walk.of(scaled.T, histories.matrix(width))

    @cached_property
    def _sums(self) -> DistanceSums:
        return DistanceSums.of(self.world.catalogue)


def _unvisited_maximum(scores: np.ndarray, histories: Histories) -> np.ndarray:
    """A column. For somebody who has been everywhere, it is the maximum over all POIs."""
    own = histories.rows, histories.pois
    kept = scores[own]
    scores[own] = np.where(histories.lengths[own[0]] < scores.shape[1], -np.inf, kept)
    highest = scores.max(axis=1, keepdims=True)
    scores[own] = kept
    return highest


def _sample(histories: Histories, seed: int) -> tuple[Histories, np.ndarray]:
    """Very long histories thinned, and how many pairs each remaining pair stands for."""
    chances = np.minimum(LONGEST_HISTORY / np.maximum(histories.lengths, 1), 1)
    draws = np.random.default_rng(seed).random(len(histories.pois))
    return histories.where(draws < chances[histories.rows]), chances**-2


@kernel
def _count_pairs(histories: Histories, weights: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The pairs of one person's POIs, by distance in fine bins."""
    diameter = 2 * EARTH_RADIUS_KM
    counts = np.zeros((int(np.pi * EARTH_RADIUS_KM) + 1) * FINE_BINS_A_KM)
    for row in range(len(weights)):
        pois = histories.pois[histories.starts[row] : histories.starts[row + 1]]
        for second in range(len(pois)):
            for first in range(second):
                sine = chord_between(points[pois[first]], points[pois[second]]) / diameter
                counts[int(diameter * np.arcsin(min(sine, 1.0)) * FINE_BINS_A_KM)] += weights[row]
    return counts


def _slope(counts: np.ndarray, bin_km: float) -> float:
    """Of the ridge line through the bins' shares, on log scales; 0 with fewer than two bins."""
    bins = np.flatnonzero(counts[1:]) + 1
    if len(bins) < 2:
        return 0.0
    design = np.stack([np.ones(len(bins)), np.log10(bins * bin_km)])
    shares = np.log10(counts[bins] / counts.sum())
    return float(np.linalg.solve(design @ design.T + RIDGE * np.eye(2), design @ shares)[1])
