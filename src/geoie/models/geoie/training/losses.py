"""The two objectives, with their slopes by each score and by the decay."""

import numpy as np

from geoie.geo.decay import FLOOR_KM
from geoie.geo.simd_distance import distances
from geoie.models.geoie.kernels import (
    combine,
    dot,
)
from geoie.models.geoie.parameters import Parameters
from geoie.models.geoie.training.layout import (
    OBJECTIVE,
    WEIGHT_SUM,
    Workspace_,
)
from geoie.runtime.compiling import subroutine
from geoie.runtime.simd import (
    WIDTH,
    exp2,
    load,
    log2,
    maximum,
    store,
)

LOG2_E = np.log2(np.e)


@subroutine
def softmax(desk: Workspace_, targets: int, count: int, outcome: np.ndarray) -> None:
    """Each target against all negatives, which stand for 1 / their expected draws POIs each."""
    peak = np.float32(-np.inf)
    for column in range(targets, count):
        peak = max(peak, desk.scores[column])
    for start in range(0, count, WIDTH):
        store(desk.errors, start, exp2((load(desk.scores, start) - peak) * LOG2_E))
    rivals = 0.0
    for column in range(targets, count):
        desk.errors[column] /= desk.offsets[column]
        rivals += desk.errors[column]
    pressure = 0.0
    for column in range(targets):
        weight = desk.offsets[column] if desk.shares[column] > 0 else 0.0
        own = desk.errors[column] / (desk.errors[column] + rivals)
        pressure += weight / (desk.errors[column] + rivals)
        desk.errors[column] = weight * (1 - own)
        outcome[WEIGHT_SUM] += weight
        outcome[OBJECTIVE] += weight * np.log(own)
    for column in range(targets, count):
        desk.errors[column] *= -pressure


@subroutine
def logistic(desk: Workspace_, targets: int, count: int, outcome: np.ndarray) -> None:
    for column in range(count):
        sign, weight = 1.0 if column < targets else -1.0, desk.offsets[column]
        margin = sign * desk.scores[column]
        desk.errors[column] = weight * sign / (1 + np.exp(margin))
        outcome[WEIGHT_SUM] += weight if column < targets else 0.0
        outcome[OBJECTIVE] += weight * (min(margin, 0.0) - np.log1p(np.exp(-abs(margin))))


@subroutine
def decay_slopes(
    model: Parameters,
    sources: np.ndarray,
    columns: np.ndarray,
    desk: Workspace_,
    pulls: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """By ln scale, power, rate and shift: each bends `near` by the slope of ln f. Last comes the
    slope by the log of a factor on all of g · h but its first term."""
    width, room = model.influence.shape[1], desk.near.shape[1]
    for column in range(len(columns)):
        error, poi = desk.errors[column], columns[column]
        along = dot(pulls, column, model.targets, poi, width)
        slopes[0] += error * along
        slopes[4] += error * (along - pulls[column, 0] * model.targets[poi, 0])
    for term in range(1, 4):
        for column in range(len(columns)):
            for start in range(0, len(sources), WIDTH):
                bend = maximum(distances(desk.line, start, model.spots, columns[column]), FLOOR_KM)
                if term == 1:
                    bend = log2(bend + model.curve[3]) * (1 / LOG2_E)
                elif term == 3:
                    bend = model.curve[1] / (bend + model.curve[3])
                at = column * room + start
                store(desk.bent, at, load(desk.near, at) * bend)
        first = np.int64(0)
        combine(
            desk.bent,
            room,
            first + 1,
            len(columns),
            model.influence,
            sources,
            first,
            width,
            desk.pulls,
        )
        for column in range(len(columns)):
            along = dot(desk.pulls, column, model.targets, columns[column], width)
            slopes[term] += desk.errors[column] * along
