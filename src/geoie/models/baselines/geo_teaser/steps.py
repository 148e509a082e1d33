"""One epoch of Geo-Teaser: for each check-in, a skip-gram step and then ranking steps."""

from typing import NamedTuple

import numpy as np

from geoie.data.histories import Histories
from geoie.models.baselines.common.vectors import add_difference, add_scaled, dot, logistic, rescale
from geoie.models.baselines.geo_teaser.days import Days
from geoie.models.baselines.geo_teaser.sampling import (
    AliasTable,
    NearbyIndex,
    draw_near,
    draw_noise,
    draw_unvisited,
    is_near,
)
from geoie.runtime.compiling import inline, kernel, subroutine
from geoie.runtime.random import random_int, random_state


class Vectors(NamedTuple):
    """The parameters, with the paper's letters. Each row is padded to the SIMD width."""

    users: np.ndarray  # p, (users, K)
    pois: np.ndarray  # q, (POIs, K)
    outputs: np.ndarray  # o, (POIs, K): the skip-gram's context vectors
    day_types: np.ndarray  # t, (2, K): for weekdays and for weekends


class Config(NamedTuple):
    window: int
    noise_draws: int
    negatives: int
    near_negatives: int
    sequence_rate: float
    learning_rate: float
    shrink: float  # weight decay: each ranking step first scales its vectors by this
    noise: AliasTable
    nearby: NearbyIndex


@kernel
def epoch(
    days: Days, order: np.ndarray, histories: Histories, vectors: Vectors, config: Config, seed: int
) -> None:
    """Update `vectors` in place from each day in `order`, a permutation of the days."""
    scratch = np.empty((2, vectors.pois.shape[1]), np.float32)
    negatives = np.empty((2, config.negatives), np.int64)
    for day in order:
        state, user = random_state(seed, day), days.users[day]
        sequence = days.pois[days.starts[day] : days.starts[day + 1]]
        visited = histories.pois[histories.starts[user] : histories.starts[user + 1]]
        for index in range(len(sequence)):
            state = _skip_gram(
                state, sequence, index, days.day_types[day], vectors, config, scratch
            )
            if len(visited) < len(vectors.pois):
                state = _rank(state, user, sequence[index], visited, vectors, config, negatives)


@subroutine
def _skip_gram(
    state: np.uint64,
    sequence: np.ndarray,
    index: int,
    day_type: int,
    vectors: Vectors,
    config: Config,
    scratch: np.ndarray,
) -> np.uint64:
    """Predict the POIs around `sequence[index]` against noise POIs, as word2vec does.

    `scratch` has shape (2, K). The result is the new state of the random generator.
    """
    poi_vector, day_vector = vectors.pois[sequence[index]], vectors.day_types[day_type]
    centre, update = scratch[0], scratch[1]
    for factor in range(len(poi_vector)):
        centre[factor], update[factor] = poi_vector[factor] + day_vector[factor], 0
    state, drawn = random_int(state, config.window)
    for other in range(max(index - drawn - 1, 0), min(index + drawn + 2, len(sequence))):
        if other != index:
            _sgns_step(vectors.outputs[sequence[other]], 1, centre, update, config.sequence_rate)
            for _ in range(config.noise_draws):
                state, poi = draw_noise(state, config.noise)
                _sgns_step(vectors.outputs[poi], 0, centre, update, config.sequence_rate)
    add_scaled(poi_vector, 1, update)
    add_scaled(day_vector, 1, update)
    return state


@inline
def _sgns_step(
    output: np.ndarray, label: int, centre: np.ndarray, update: np.ndarray, rate: float
) -> None:
    """Take a skip-gram negative-sampling step on `output`, and add the centre's to `update`."""
    step = rate * (label - logistic(dot(output, centre)))
    add_scaled(update, step, output)
    add_scaled(output, step, centre)


@subroutine
def _rank(
    state: np.uint64,
    user_row: int,
    poi: int,
    visited: np.ndarray,
    vectors: Vectors,
    config: Config,
    negatives: np.ndarray,
) -> np.uint64:
    """Sample unvisited POIs, and rank `poi` above the near ones and those above the far ones.

    If all are near or all are far, `poi` is ranked above each. `negatives` is scratch space of
    shape (2, config.negatives). The result is the new state of the random generator.
    """
    near_count = far_count = 0
    for draw in range(config.negatives):
        if draw < config.near_negatives:
            state, negative = draw_near(state, visited, config.nearby, poi)
        else:
            state, negative = draw_unvisited(state, visited, len(vectors.pois))
        if is_near(config.nearby, poi, negative):
            negatives[0, near_count] = negative
            near_count += 1
        else:
            negatives[1, far_count] = negative
            far_count += 1
    user, pois = vectors.users[user_row], vectors.pois
    if near_count and far_count:
        for near in negatives[0, :near_count]:
            for far in negatives[1, :far_count]:
                _bpr_step(user, pois[poi], pois[near], config)
                _bpr_step(user, pois[near], pois[far], config)
    else:
        for negative in negatives[0 if near_count else 1]:
            _bpr_step(user, pois[poi], pois[negative], config)
    return state


@inline
def _bpr_step(user: np.ndarray, better: np.ndarray, worse: np.ndarray, config: Config) -> None:
    """Take a BPR step that raises the user's score for `better` over that for `worse`."""
    step = config.learning_rate * logistic(dot(user, worse) - dot(user, better))
    if config.shrink < 1:
        rescale(user, config.shrink)
        rescale(better, config.shrink)
        rescale(worse, config.shrink)
    add_difference(user, step, better, worse)
    add_scaled(better, step, user)
    add_scaled(worse, -step, user)
