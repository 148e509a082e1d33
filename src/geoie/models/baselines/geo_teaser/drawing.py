"""Geo-Teaser's random POIs: noise by popularity, and unvisited ones anywhere or close by."""

from typing import NamedTuple

import numpy as np

from geoie.core.filters import chord_between, sorted_contains
from geoie.runtime.compiling import inline, kernel, subroutine
from geoie.runtime.random import random_float, random_int

NOISE_POWER = 0.75
NEAR_TRIES = 32


class Noise(NamedTuple):
    """Walker's alias table: a uniform draw is kept with its chance, or else swapped."""

    chances: np.ndarray
    aliases: np.ndarray

    @classmethod
    def of(cls, totals: np.ndarray) -> "Noise":
        weights = totals**NOISE_POWER
        chances = weights / weights.mean()
        return cls(chances, _pair_off(chances, np.argsort(chances >= 1, kind="stable")))


class Surroundings(NamedTuple):
    """The POIs in order along the axis on which they spread most. Those near POI j all lie in
    `order[firsts[j]:stops[j]]`, so they can be drawn without a list of neighbours."""

    points: np.ndarray
    reach: float  # as a chord
    order: np.ndarray
    firsts: np.ndarray
    stops: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, reach: float) -> "Surroundings":
        along = points[:, points.std(axis=0).argmax()]
        order = np.argsort(along, kind="stable")
        firsts = np.searchsorted(along[order], along - reach)
        stops = np.searchsorted(along[order], along + reach, "right")
        return cls(points, reach, order, firsts, stops)


@kernel
def _pair_off(chances: np.ndarray, light_first: np.ndarray) -> np.ndarray:
    """Tops each light POI up to 1 from a heavy one, which may then turn light itself."""
    aliases = np.arange(len(chances))
    heavy = 0
    while heavy < len(chances) and chances[light_first[heavy]] < 1:
        heavy += 1
    for light in range(len(chances)):
        if light == heavy or heavy == len(chances):
            break
        taker, giver = light_first[light], light_first[heavy]
        aliases[taker] = giver
        chances[giver] -= 1 - chances[taker]
        heavy += chances[giver] < 1
    return aliases


@inline
def draw_noise(state: np.uint64, noise: Noise) -> tuple[np.uint64, int]:
    state, poi = random_int(state, len(noise.chances))
    state, chance = random_float(state)
    return state, poi if chance < noise.chances[poi] else noise.aliases[poi]


@inline
def is_near(surroundings: Surroundings, poi: int, other: int) -> bool:
    return chord_between(surroundings.points[poi], surroundings.points[other]) < surroundings.reach


@inline
def draw_unvisited(state: np.uint64, visited: np.ndarray, poi_count: int) -> tuple[np.uint64, int]:
    """Needs one draw however few are left: it counts the visited POIs below the one drawn."""
    state, place = random_int(state, poi_count - len(visited))
    low, high = 0, len(visited)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if visited[middle] - middle <= place else (low, middle)
    return state, place + low


@subroutine
def draw_near(
    state: np.uint64, visited: np.ndarray, surroundings: Surroundings, poi: int
) -> tuple[np.uint64, int]:
    """An unvisited POI near `poi`, or any unvisited one if none turns up."""
    first = surroundings.firsts[poi]
    for _ in range(NEAR_TRIES):
        state, place = random_int(state, surroundings.stops[poi] - first)
        other = surroundings.order[first + place]
        if is_near(surroundings, poi, other) and not sorted_contains(visited, other):
            return state, other
    return draw_unvisited(state, visited, len(surroundings.order))
