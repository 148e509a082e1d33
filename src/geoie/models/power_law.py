"""Power laws fitted to the distances between the POIs that one user visits."""

import logging

import numpy as np

from geoie.data.histories import Histories
from geoie.geo.decay import FLOOR_KM
from geoie.geo.simd_distance import chord_between
from geoie.geo.sphere import EARTH_RADIUS_KM, distance_km
from geoie.runtime.compiling import kernel

log = logging.getLogger("geoie")

FINE_BINS_PER_KM = 10
CITY_KM, CITY_SHARE = 100, 0.95  # the data is one city if this share of pairs is this close
LONGEST_HISTORY = 2000
RIDGE = 0.1
FALLBACK_POWER = -1.0
SAMPLED_PAIRS = 200_000


def fit_power_law(histories: Histories, points: np.ndarray, seed: int) -> tuple[float, float]:
    """Return the exponent, and the width in km of the histogram bins that it was fitted to.

    The bins are 0.1 km wide for data from one city, and 1 km wide otherwise.
    """
    fine = _count_pairs(*_sample(histories, seed), points)
    city = fine[: CITY_KM * FINE_BINS_PER_KM].sum() >= CITY_SHARE * fine.sum()
    bin_km = 1 / FINE_BINS_PER_KM if city else 1.0
    power = _slope(fine if city else fine.reshape(-1, FINE_BINS_PER_KM).sum(axis=1), bin_km)
    if power >= 0:
        log.info("The visits show no fall with distance, so a power of -1 is assumed.")
        power = FALLBACK_POWER
    return power, bin_km


def covisit_distances(histories: Histories, points: np.ndarray, seed: int) -> np.ndarray:
    """Sample the km from a visited POI to another POI of the same user, floored as in a decay."""
    rng = np.random.default_rng(seed)
    first = rng.integers(len(histories.pois), size=SAMPLED_PAIRS)
    rows = histories.rows[first]
    second = histories.starts[rows] + rng.integers(histories.lengths[rows])
    ends = (points[histories.pois[entries[first != second]]] for entries in (first, second))
    return np.maximum(distance_km(*ends), FLOOR_KM)


def fit_covisit_power(covisit_km: np.ndarray, points: np.ndarray, seed: int) -> float:
    """Return the exponent of the probability that two POIs share a visitor, given their distance.

    `fit_power_law` describes the distances alone, which also thin out where the POIs do. Here the
    `covisit_km` in each octave of distance are divided by how many pairs of `points` lie in it.
    """
    first, second = np.random.default_rng(seed).integers(len(points), size=(2, SAMPLED_PAIRS))
    any_km = np.maximum(distance_km(points[first], points[second])[first != second], FLOOR_KM)
    edges = FLOOR_KM * 2.0 ** np.arange(22)
    covisited, pairs = (np.histogram(km, edges)[0] for km in (covisit_km, any_km))
    filled = (covisited > 0) & (pairs > 0)
    if filled.sum() < 2:
        return 0.0
    covisited, pairs = covisited[filled], pairs[filled]
    # The log of a ratio of counts has about the variance 1 / covisited + 1 / pairs.
    weights = (1 / covisited + 1 / pairs) ** -0.5
    slope = np.polyfit(np.log(edges[:-1][filled]), np.log(covisited / pairs), 1, w=weights)[0]
    return min(float(slope), 0.0)


def _sample(histories: Histories, seed: int) -> tuple[Histories, np.ndarray]:
    """Subsample very long histories, and return the weight that each user's pairs then carry."""
    rates = np.minimum(LONGEST_HISTORY / np.maximum(histories.lengths, 1), 1)
    draws = np.random.default_rng(seed).random(len(histories.pois))
    return histories.where(draws < rates[histories.rows]), rates**-2


@kernel
def _count_pairs(histories: Histories, weights: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the weighted histogram of distances between each user's POIs, in 0.1 km bins.

    `weights` has shape (users,), and `points` holds Cartesian positions in km, of shape (POIs, 3).
    """
    diameter = 2 * EARTH_RADIUS_KM
    counts = np.zeros((int(np.pi * EARTH_RADIUS_KM) + 1) * FINE_BINS_PER_KM)
    for row in range(len(weights)):
        pois = histories.pois[histories.starts[row] : histories.starts[row + 1]]
        for second in range(len(pois)):
            for first in range(second):
                sine = chord_between(points[pois[first]], points[pois[second]]) / diameter
                counts[int(diameter * np.arcsin(min(sine, 1.0)) * FINE_BINS_PER_KM)] += weights[row]
    return counts


def _slope(counts: np.ndarray, bin_km: float) -> float:
    """Return the slope of a ridge regression on the log-log histogram, or 0 if it has none."""
    bins = np.flatnonzero(counts[1:]) + 1
    if len(bins) < 2:
        return 0.0
    design = np.stack([np.ones(len(bins)), np.log10(bins * bin_km)])
    shares = np.log10(counts[bins] / counts.sum())
    return float(np.linalg.solve(design @ design.T + RIDGE * np.eye(2), design @ shares)[1])
