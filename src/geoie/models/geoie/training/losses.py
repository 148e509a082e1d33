"""The two objectives, which training maximises, and their gradients by the scores and the decay."""

import numpy as np

from geoie.geo.decay import FLOOR_KM
from geoie.geo.simd_distance import distances
from geoie.models.geoie.kernels import (
    dot,
    gather_matmul,
)
from geoie.models.geoie.parameters import Parameters
from geoie.models.geoie.training.layout import (
    OBJECTIVE,
    WEIGHT_SUM,
    Workspace,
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
def softmax(workspace: Workspace, targets: int, count: int, totals: np.ndarray) -> None:
    """Compute the sampled softmax of each target against all of the block's negatives.

    A negative's odds are divided by its `column_weights`: how often it was expected to be drawn.
    This sets `score_gradients` and adds the objective to `totals`.
    """
    peak = np.float32(-np.inf)
    for column in range(targets, count):
        peak = max(peak, workspace.scores[column])
    for start in range(0, count, WIDTH):
        store(
            workspace.score_gradients, start, exp2((load(workspace.scores, start) - peak) * LOG2_E)
        )
    negative_mass = 0.0
    for column in range(targets, count):
        workspace.score_gradients[column] /= workspace.column_weights[column]
        negative_mass += workspace.score_gradients[column]
    negative_scale = 0.0
    for column in range(targets):
        weight = workspace.column_weights[column] if workspace.rescale[column] > 0 else 0.0
        own = workspace.score_gradients[column] / (
            workspace.score_gradients[column] + negative_mass
        )
        negative_scale += weight / (workspace.score_gradients[column] + negative_mass)
        workspace.score_gradients[column] = weight * (1 - own)
        totals[WEIGHT_SUM] += weight
        totals[OBJECTIVE] += weight * np.log(own)
    for column in range(targets, count):
        workspace.score_gradients[column] *= -negative_scale


@subroutine
def logistic(workspace: Workspace, targets: int, count: int, totals: np.ndarray) -> None:
    """Compute the paper's equation 6, with each column weighted by its `column_weights`."""
    for column in range(count):
        sign, weight = 1.0 if column < targets else -1.0, workspace.column_weights[column]
        margin = sign * workspace.scores[column]
        workspace.score_gradients[column] = weight * sign / (1 + np.exp(margin))
        totals[WEIGHT_SUM] += weight if column < targets else 0.0
        totals[OBJECTIVE] += weight * (min(margin, 0.0) - np.log1p(np.exp(-abs(margin))))


@subroutine
def decay_gradients(
    model: Parameters,
    sources: np.ndarray,
    columns: np.ndarray,
    workspace: Workspace,
    contexts: np.ndarray,
    gradients: np.ndarray,
) -> None:
    """Add five gradients of a block's objective to `gradients`.

    The first four are by the decay's ln scale, power, rate and shift. The fifth is by the log of a
    factor on all of g · h but its first term, which is negative when the vectors overfit.
    """
    width, stride = model.influence.shape[1], workspace.pair_weights.shape[1]
    for column in range(len(columns)):
        gradient, poi = workspace.score_gradients[column], columns[column]
        along = dot(contexts, column, model.targets, poi, width)
        gradients[0] += gradient * along
        gradients[4] += gradient * (along - contexts[column, 0] * model.targets[poi, 0])
    for term in range(1, 4):
        for column in range(len(columns)):
            for start in range(0, len(sources), WIDTH):
                derivative = maximum(
                    distances(workspace.block, start, model.split_points, columns[column]), FLOOR_KM
                )
                if term == 1:
                    derivative = log2(derivative + model.curve[3]) * (1 / LOG2_E)
                elif term == 3:
                    derivative = model.curve[1] / (derivative + model.curve[3])
                at = column * stride + start
                store(workspace.scaled_weights, at, load(workspace.pair_weights, at) * derivative)
        first = np.int64(0)
        gather_matmul(
            workspace.scaled_weights,
            stride,
            first + 1,
            len(columns),
            model.influence,
            sources,
            first,
            width,
            workspace.contexts,
        )
        for column in range(len(columns)):
            along = dot(workspace.contexts, column, model.targets, columns[column], width)
            gradients[term] += workspace.score_gradients[column] * along
