"""Rank-GeoFM (Li et al., 2015), without time: a ranking loss over taste and neighbourhood.

A user's row is [p, p′], their taste and their liking for surroundings. A POI's row is [q, e], its
own vector and the weighted mean of its neighbours'. The score is the product of the two rows.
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
    lay_out,
    logistic,
    rescale,
)
from geoie.recommending.model import Arrays
from geoie.runtime.compiling import inline, kernel, subroutine
from geoie.runtime.random import random_int, random_state
from geoie.runtime.threads import parallel_map, slices

CLOSE_KM = 0.5
POIS_AT_ONCE = 2048


class RankGeoFMSettings(EpochSettings):
    factors: int = Field(128, ge=1, le=4096, description="The length of each vector, K")
    neighbours: int = Field(50, ge=1, le=2000, description="The POIs that surround each one, k")
    weighting: Literal["floored", "shifted"] = Field(
        "floored", description="A neighbour weighs 1/max(d, 0.5 km), or 1/(0.5 km + d)"
    )
    margin: float = Field(0.3, ge=0, description="By how much a visited POI should lead, ε")
    radius: float = Field(1.0, gt=0, description="The greatest length of a vector, ρ")
    geography: float = Field(0.5, ge=0, description="The share of that for surroundings, α")
    learning_rate: float = Field(0.01, gt=0, description="η")
    smooth: bool = Field(True, description="Scale each step by the slope of the logistic function")
    max_draws: int = Field(100, ge=1, description="Skip a pair after this many draws in vain")

    search_space: ClassVar[SearchSpace] = {
        "neighbours": (10, 50, 150),
        "margin": Range(0.08, 0.5, log=True),
        "geography": Range(0.05, 1.0, log=True),
        "learning_rate": Range(0.003, 0.03, log=True),
        "epochs": Range(10, 35),
    }


class Rules(NamedTuple):
    margin: float
    radius: float
    geography: float
    learning_rate: float
    smooth: bool
    rank_losses: np.ndarray  # Φ of the rank implied by a violator at the first draw, second, ...


class RankGeoFM(EpochModel):
    name = "rank-geofm"
    settings_type = RankGeoFMSettings
    settings: RankGeoFMSettings

    def train(self, visits: Visits) -> Iterator[Arrays]:
        settings, histories, count = self.settings, visits.histories, len(visits.catalogue)
        rng = np.random.default_rng(self.seed)
        users = lay_out(*rng.normal(0, 0.01, (2, histories.size, settings.factors)))
        own = rng.normal(0, 0.01, (count, settings.factors))
        pois = lay_out(own, np.zeros(own.shape))
        nearest, weights = _neighbourhoods(visits.catalogue.points, settings)
        harmonic = np.cumsum(1 / np.arange(1, count))
        draws = np.arange(1, min(settings.max_draws, count - 1) + 1)
        rules = Rules(
            settings.margin,
            settings.radius,
            settings.geography,
            settings.learning_rate,
            settings.smooth,
            harmonic[(count - 1) // draws - 1],
        )

        def surround(rows: slice) -> None:
            _surround(pois, rows.start, nearest[rows], weights[rows])

        parallel_map(surround, slices(count, POIS_AT_ONCE))
        owners = histories.rows
        while True:
            order = rng.permutation(len(owners))
            _epoch(histories, owners, order, users, pois, rules, int(rng.integers(2**62)))
            parallel_map(surround, slices(count, POIS_AT_ONCE))
            yield {"users": users, "pois": pois}


def _neighbourhoods(
    points: np.ndarray, settings: RankGeoFMSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Each POI's nearest others, and their weights W."""
    tree, count = KDTree(points), min(settings.neighbours, len(points) - 1)
    nearest = np.empty((len(points), count), np.int32)
    weights = np.empty(nearest.shape, np.float32)

    def fill(rows: slice) -> None:
        chords, found = tree.query(points[rows], count + 1)
        # Among POIs on one spot, a POI may come anywhere in its own list, or not at all.
        other = found != np.arange(rows.start, rows.stop)[:, None]
        other[other.all(axis=1), -1] = False
        nearest[rows] = found[other].reshape(-1, count)
        km = arc_km(chords[other]).reshape(-1, count)
        raw = 1 / (np.maximum(km, CLOSE_KM) if settings.weighting == "floored" else CLOSE_KM + km)
        weights[rows] = raw / raw.sum(axis=1, keepdims=True)

    parallel_map(fill, slices(len(points), POIS_AT_ONCE) if count else [])
    return nearest, weights


@kernel
def _surround(pois: np.ndarray, first: int, nearest: np.ndarray, weights: np.ndarray) -> None:
    width = pois.shape[1] // 2
    for row in range(len(nearest)):
        pois[first + row, width:] = 0
        _gather(pois, nearest[row], weights[row], pois[first + row, width:])


@subroutine
def _gather(pois: np.ndarray, nearest: np.ndarray, weights: np.ndarray, total: np.ndarray) -> None:
    for place in range(len(nearest)):
        add_scaled(total, weights[place], pois[nearest[place]])


@kernel
def _epoch(
    histories: Histories,
    owners: np.ndarray,
    order: np.ndarray,
    users: np.ndarray,
    pois: np.ndarray,
    rules: Rules,
    seed: int,
) -> None:
    for pair in order:
        _rank(histories, owners[pair], pair, users, pois, rules, random_state(seed, pair))


@subroutine
def _rank(
    histories: Histories,
    owner: int,
    pair: int,
    users: np.ndarray,
    pois: np.ndarray,
    rules: Rules,
    state: np.uint64,
) -> None:
    """Draw POIs until one violates the visited pair, and step away from it."""
    user, visited = users[owner], pois[histories.pois[pair]]
    bar = dot(user, visited) - rules.margin
    for rank_loss in rules.rank_losses:
        state, rival = random_int(state, len(pois))
        excess = dot(user, pois[rival]) - bar
        if excess > 0 and _count(histories, owner, rival) < histories.counts[pair]:
            slope = logistic(excess) * logistic(-excess) if rules.smooth else 1.0
            _step(user, visited, pois[rival], rules.learning_rate * rank_loss * slope, rules)
            return


@inline
def _count(histories: Histories, row: int, poi: int) -> float:
    low, high = histories.starts[row], histories.starts[row + 1]
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if histories.pois[middle] <= poi else (low, middle)
    return histories.counts[low] if histories.pois[low] == poi else 0.0


@inline
def _step(user: np.ndarray, up: np.ndarray, down: np.ndarray, size: float, rules: Rules) -> None:
    width = len(user) // 2
    add_difference(user, size, up, down)
    add_scaled(up[:width], size, user)
    add_scaled(down[:width], -size, user)
    _confine(user[:width], rules.radius)
    _confine(user[width:], rules.radius * rules.geography)
    _confine(up[:width], rules.radius)
    _confine(down[:width], rules.radius)


@inline
def _confine(vector: np.ndarray, radius: float) -> None:
    squared = dot(vector, vector)
    if squared > radius * radius:
        rescale(vector, radius / np.sqrt(squared))
