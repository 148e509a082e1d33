"""Rank-GeoFM (Li et al., 2015), without time: factorisation with a WARP-style ranking loss.

A user's row is [p, p′]: their preference for a POI itself, and for its neighbourhood. A POI's row
is [q, e]: its own vector, and the weighted mean of its neighbours' vectors. The score is the dot
product of the two rows. Each half has K factors and is padded to the SIMD width.
"""

from collections.abc import Iterator
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field
from scipy.spatial import KDTree

from geoie.core.settings import Range, SearchSpace
from geoie.data.histories import Histories
from geoie.data.visits import Visits
from geoie.geo.sphere import arc_km
from geoie.models.baselines.common.factors import EpochModel, EpochSettings
from geoie.models.baselines.common.vectors import (
    add_difference,
    add_scaled,
    dot,
    logistic,
    pad_rows,
    rescale,
)
from geoie.runtime.compiling import inline, kernel, subroutine
from geoie.runtime.random import random_int, random_state
from geoie.runtime.threads import parallel_map, slices
from geoie.storage.arrays import Arrays

CLOSE_KM = 0.5
POIS_AT_ONCE = 2048


class RankGeoFMSettings(EpochSettings):
    factors: int = Field(128, ge=1, le=4096, description="The number of latent factors, K")
    neighbours: int = Field(50, ge=1, le=2000, description="The number of nearest neighbours, k")
    weighting: Literal["floored", "shifted"] = Field(
        "floored", description="A neighbour weighs 1/max(d, 0.5 km), or 1/(0.5 km + d)"
    )
    margin: float = Field(0.3, ge=0, description="The margin of the ranking loss, ε")
    radius: float = Field(1.0, gt=0, description="The maximum norm of a vector, ρ")
    geography: float = Field(0.5, ge=0, description="The neighbourhood's share of that norm, α")
    learning_rate: float = Field(0.01, gt=0, description="The step size, η")
    smooth: bool = Field(True, description="Scale each step by the logistic derivative")
    max_draws: int = Field(100, ge=1, description="The most negatives to sample for one pair")

    search_space: ClassVar[SearchSpace] = {
        "neighbours": (10, 50, 150),
        "margin": Range(0.08, 0.5, log=True),
        "geography": Range(0.05, 1.0, log=True),
        "learning_rate": Range(0.003, 0.03, log=True),
        "epochs": Range(10, 35),
    }


class Config(NamedTuple):
    margin: float
    radius: float
    geography: float
    learning_rate: float
    smooth: bool
    rank_losses: np.ndarray  # the loss Φ of the rank implied by a violator at each draw


class RankGeoFM(EpochModel):
    name = "rank-geofm"
    settings_type = RankGeoFMSettings
    settings: RankGeoFMSettings

    def train(self, visits: Visits) -> Iterator[Arrays]:
        settings, histories, count = self.settings, visits.histories, len(visits.catalogue)
        rng = np.random.default_rng(self.seed)
        users = pad_rows(*rng.normal(0, 0.01, (2, histories.size, settings.factors)))
        own = rng.normal(0, 0.01, (count, settings.factors))
        pois = pad_rows(own, np.zeros(own.shape))
        nearest, weights = _neighbourhoods(visits.catalogue.points, settings)
        harmonic = np.cumsum(1 / np.arange(1, count))
        draws = np.arange(1, min(settings.max_draws, count - 1) + 1)
        config = Config(
            settings.margin,
            settings.radius,
            settings.geography,
            settings.learning_rate,
            settings.smooth,
            harmonic[(count - 1) // draws - 1],
        )

        def refresh(rows: slice) -> None:
            _average_neighbours(pois, rows.start, nearest[rows], weights[rows])

        parallel_map(refresh, slices(count, POIS_AT_ONCE))
        pair_users = histories.rows
        while True:
            order = rng.permutation(len(pair_users))
            _epoch(histories, pair_users, order, users, pois, config, int(rng.integers(2**62)))
            parallel_map(refresh, slices(count, POIS_AT_ONCE))
            yield {"users": users, "pois": pois}


def _neighbourhoods(
    points: np.ndarray, settings: RankGeoFMSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Return each POI's nearest other POIs and their weights W, both of shape (POIs, k)."""
    tree, count = KDTree(points), min(settings.neighbours, len(points) - 1)
    nearest = np.empty((len(points), count), np.int32)
    weights = np.empty(nearest.shape, np.float32)

    def fill(rows: slice) -> None:
        chords, found = tree.query(points[rows], count + 1)
        # Among POIs at one position, a POI may come anywhere in its own list, or not at all.
        other = found != np.arange(rows.start, rows.stop)[:, None]
        other[other.all(axis=1), -1] = False
        nearest[rows] = found[other].reshape(-1, count)
        km = arc_km(chords[other]).reshape(-1, count)
        raw = 1 / (np.maximum(km, CLOSE_KM) if settings.weighting == "floored" else CLOSE_KM + km)
        weights[rows] = raw / raw.sum(axis=1, keepdims=True)

    parallel_map(fill, slices(len(points), POIS_AT_ONCE) if count else [])
    return nearest, weights


@kernel
def _average_neighbours(
    pois: np.ndarray, first: int, nearest: np.ndarray, weights: np.ndarray
) -> None:
    """Recompute the half e of a block of rows of `pois` (POIs, 2K), from the row `first` on.

    `nearest` and `weights` have shape (block, k).
    """
    width = pois.shape[1] // 2
    for row in range(len(nearest)):
        pois[first + row, width:] = 0
        _add_weighted(pois, nearest[row], weights[row], pois[first + row, width:])


@subroutine
def _add_weighted(
    pois: np.ndarray, nearest: np.ndarray, weights: np.ndarray, total: np.ndarray
) -> None:
    for index in range(len(nearest)):
        add_scaled(total, weights[index], pois[nearest[index]])


@kernel
def _epoch(
    histories: Histories,
    pair_users: np.ndarray,
    order: np.ndarray,
    users: np.ndarray,
    pois: np.ndarray,
    config: Config,
    seed: int,
) -> None:
    """Take one step for each visited pair, updating `users` and `pois` (n, 2K) in place.

    `pair_users` holds the user of each entry of `histories`, and `order` permutes the entries.
    """
    for pair in order:
        _warp_step(histories, pair_users[pair], pair, users, pois, config, random_state(seed, pair))


@subroutine
def _warp_step(
    histories: Histories,
    row: int,
    pair: int,
    users: np.ndarray,
    pois: np.ndarray,
    config: Config,
    state: np.uint64,
) -> None:
    """Sample until a less visited POI scores within the margin of the pair's, then take a step."""
    user, visited = users[row], pois[histories.pois[pair]]
    threshold = dot(user, visited) - config.margin
    for rank_loss in config.rank_losses:
        state, negative = random_int(state, len(pois))
        excess = dot(user, pois[negative]) - threshold
        if excess > 0 and _visit_count(histories, row, negative) < histories.counts[pair]:
            gradient = logistic(excess) * logistic(-excess) if config.smooth else 1.0
            _step(
                user, visited, pois[negative], config.learning_rate * rank_loss * gradient, config
            )
            return


@inline
def _visit_count(histories: Histories, row: int, poi: int) -> float:
    """Return the user's number of visits to the POI, found by bisection."""
    low, high = histories.starts[row], histories.starts[row + 1]
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if histories.pois[middle] <= poi else (low, middle)
    return histories.counts[low] if histories.pois[low] == poi else 0.0


@inline
def _step(user: np.ndarray, up: np.ndarray, down: np.ndarray, size: float, config: Config) -> None:
    """Raise the score of `up`, lower that of `down`, and clip the changed vectors' norms."""
    width = len(user) // 2
    add_difference(user, size, up, down)
    add_scaled(up[:width], size, user)
    add_scaled(down[:width], -size, user)
    _clip_norm(user[:width], config.radius)
    _clip_norm(user[width:], config.radius * config.geography)
    _clip_norm(up[:width], config.radius)
    _clip_norm(down[:width], config.radius)


@inline
def _clip_norm(vector: np.ndarray, radius: float) -> None:
    squared = dot(vector, vector)
    if squared > radius * radius:
        rescale(vector, radius / np.sqrt(squared))
