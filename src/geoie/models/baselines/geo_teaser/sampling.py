"""Negative sampling for Geo-Teaser: by popularity, uniformly, or close to a given POI.

Each `draw_` function takes the state of the random generator, and returns the new state and a POI.
`visited` is one user's POIs, sorted.
"""

from typing import NamedTuple

import numpy as np

from geoie.core.filters import chord_between, sorted_contains
from geoie.runtime.compiling import inline, kernel, subroutine
from geoie.runtime.random import random_float, random_int

NOISE_POWER = 0.75
NEAR_TRIES = 32


class AliasTable(NamedTuple):
    """Walker's alias table, for sampling in proportion to popularity to the power 0.75.

    A POI is drawn uniformly, and is then kept with its probability or replaced by its alias.
    """

    probabilities: np.ndarray
    aliases: np.ndarray

    @classmethod
    def of(cls, totals: np.ndarray) -> AliasTable:
        weights = totals**NOISE_POWER
        probabilities = weights / weights.mean()
        small_first = np.argsort(probabilities >= 1, kind="stable")
        return cls(probabilities, _build_aliases(probabilities, small_first))


class NearbyIndex(NamedTuple):
    """The POIs sorted along the axis on which they spread most.

    All POIs near POI j lie in `order[firsts[j]:stops[j]]`, so rejection sampling finds one without
    any stored lists of neighbours.
    """

    points: np.ndarray  # (POIs, 3), Cartesian, in km
    radius: float  # a chord length in km
    order: np.ndarray
    firsts: np.ndarray
    stops: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, radius: float) -> NearbyIndex:
        along = points[:, points.std(axis=0).argmax()]
        order = np.argsort(along, kind="stable")
        firsts = np.searchsorted(along[order], along - radius)
        stops = np.searchsorted(along[order], along + radius, "right")
        return cls(points, radius, order, firsts, stops)


@kernel
def _build_aliases(probabilities: np.ndarray, small_first: np.ndarray) -> np.ndarray:
    """Return each POI's alias, and lower the `probabilities` (POIs,) of the aliases in place.

    The probabilities have a mean of 1, and `small_first` lists the POIs below 1 before the others.
    """
    aliases = np.arange(len(probabilities))
    large = 0
    while large < len(probabilities) and probabilities[small_first[large]] < 1:
        large += 1
    for small in range(len(probabilities)):
        if small == large or large == len(probabilities):
            break
        poi, alias = small_first[small], small_first[large]
        aliases[poi] = alias
        probabilities[alias] -= 1 - probabilities[poi]
        large += probabilities[alias] < 1
    return aliases


@inline
def draw_noise(state: np.uint64, noise: AliasTable) -> tuple[np.uint64, int]:
    state, poi = random_int(state, len(noise.probabilities))
    state, uniform = random_float(state)
    return state, poi if uniform < noise.probabilities[poi] else noise.aliases[poi]


@inline
def is_near(nearby: NearbyIndex, poi: int, other: int) -> bool:
    return chord_between(nearby.points[poi], nearby.points[other]) < nearby.radius


@inline
def draw_unvisited(state: np.uint64, visited: np.ndarray, poi_count: int) -> tuple[np.uint64, int]:
    """Draw a rank among the unvisited POIs, and find that POI by bisection, with no retries."""
    state, index = random_int(state, poi_count - len(visited))
    low, high = 0, len(visited)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if visited[middle] - middle <= index else (low, middle)
    return state, index + low


@subroutine
def draw_near(
    state: np.uint64, visited: np.ndarray, nearby: NearbyIndex, poi: int
) -> tuple[np.uint64, int]:
    """Draw an unvisited POI near `poi`, or any unvisited POI if every try fails."""
    first = nearby.firsts[poi]
    for _ in range(NEAR_TRIES):
        state, index = random_int(state, nearby.stops[poi] - first)
        other = nearby.order[first + index]
        if is_near(nearby, poi, other) and not sorted_contains(visited, other):
            return state, other
    return draw_unvisited(state, visited, len(nearby.order))
