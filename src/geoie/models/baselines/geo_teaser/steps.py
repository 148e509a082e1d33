"""One epoch of Geo-Teaser: for each check-in, a skip-gram step and then ranking steps."""

from typing import NamedTuple

import numpy as np

from geoie.data.histories import Histories
from geoie.models.baselines.common.vectors import add_difference, add_scaled, dot, logistic, rescale
from geoie.models.baselines.geo_teaser.days import Days
from geoie.models.baselines.geo_teaser.drawing import (
    Noise,
    Surroundings,
    draw_near,
    draw_noise,
    draw_unvisited,
    is_near,
)
from geoie.runtime.compiling import inline, kernel, subroutine
from geoie.runtime.random import random_int, random_state


class Vectors(NamedTuple):
    users: np.ndarray  # p
    pois: np.ndarray  # q
    outputs: np.ndarray  # o
    states: np.ndarray  # t


class Rules(NamedTuple):
    window: int
    noise_draws: int
    rivals: int
    near_rivals: int
    sequence_rate: float
    learning_rate: float
    shrink: float  # the factor by which each ranking step first scales its vectors
    noise: Noise
    surroundings: Surroundings


@kernel
def epoch(
    days: Days, order: np.ndarray, histories: Histories, vectors: Vectors, rules: Rules, seed: int
) -> None:
    scratch = np.empty((2, vectors.pois.shape[1]), np.float32)
    rivals = np.empty((2, rules.rivals), np.int64)
    for day in order:
        state, user = random_state(seed, day), days.users[day]
        route = days.pois[days.starts[day] : days.starts[day + 1]]
        visited = histories.pois[histories.starts[user] : histories.starts[user + 1]]
        for place in range(len(route)):
            state = _predict_context(state, route, place, days.states[day], vectors, rules, scratch)
            if len(visited) < len(vectors.pois):
                state = _rank(state, user, route[place], visited, vectors, rules, rivals)


@subroutine
def _predict_context(
    state: np.uint64,
    route: np.ndarray,
    place: int,
    day_state: int,
    vectors: Vectors,
    rules: Rules,
    scratch: np.ndarray,
) -> np.uint64:
    own, shift = vectors.pois[route[place]], vectors.states[day_state]
    centre, change = scratch[0], scratch[1]
    for factor in range(len(own)):
        centre[factor], change[factor] = own[factor] + shift[factor], 0
    state, drawn = random_int(state, rules.window)
    for other in range(max(place - drawn - 1, 0), min(place + drawn + 2, len(route))):
        if other != place:
            _classify(vectors.outputs[route[other]], 1, centre, change, rules.sequence_rate)
            for _ in range(rules.noise_draws):
                state, poi = draw_noise(state, rules.noise)
                _classify(vectors.outputs[poi], 0, centre, change, rules.sequence_rate)
    add_scaled(own, 1, change)
    add_scaled(shift, 1, change)
    return state


@inline
def _classify(
    output: np.ndarray, label: int, centre: np.ndarray, change: np.ndarray, rate: float
) -> None:
    size = rate * (label - logistic(dot(output, centre)))
    add_scaled(change, size, output)
    add_scaled(output, size, centre)


@subroutine
def _rank(
    state: np.uint64,
    user: int,
    poi: int,
    visited: np.ndarray,
    vectors: Vectors,
    rules: Rules,
    rivals: np.ndarray,
) -> np.uint64:
    near_count = far_count = 0
    for draw in range(rules.rivals):
        if draw < rules.near_rivals:
            state, rival = draw_near(state, visited, rules.surroundings, poi)
        else:
            state, rival = draw_unvisited(state, visited, len(vectors.pois))
        if is_near(rules.surroundings, poi, rival):
            rivals[0, near_count] = rival
            near_count += 1
        else:
            rivals[1, far_count] = rival
            far_count += 1
    taste, pois = vectors.users[user], vectors.pois
    if near_count and far_count:
        for near in rivals[0, :near_count]:
            for far in rivals[1, :far_count]:
                _prefer(taste, pois[poi], pois[near], rules)
                _prefer(taste, pois[near], pois[far], rules)
    else:
        for rival in rivals[0 if near_count else 1]:
            _prefer(taste, pois[poi], pois[rival], rules)
    return state


@inline
def _prefer(taste: np.ndarray, better: np.ndarray, worse: np.ndarray, rules: Rules) -> None:
    size = rules.learning_rate * logistic(dot(taste, worse) - dot(taste, better))
    if rules.shrink < 1:
        rescale(taste, rules.shrink)
        rescale(better, rules.shrink)
        rescale(worse, rules.shrink)
    add_difference(taste, size, better, worse)
    add_scaled(better, size, taste)
    add_scaled(worse, -size, taste)
