"""The forward and backward pass of a block. `layout` explains blocks and plans.

A block only reads the parameters, and writes gradients into slots of its own. So any thread may
take any block, and the result is the same.
"""

import numpy as np

from geoie.core.filters import sorted_contains
from geoie.geo.simd_distance import POINT_FLOATS
from geoie.models.geoie.kernels import (
    BLOCK_ROWS,
    WEIGHT,
    context_vectors,
    fill_history_block,
    gather_matmul,
    prefetch_row,
    score_from_context,
    weigh_pairs,
)
from geoie.models.geoie.parameters import Parameters
from geoie.models.geoie.training.layout import (
    CHUNK,
    CHUNKS,
    COLUMNS,
    DECAY_GRADIENTS,
    NEGATIVES,
    ROW,
    SEED,
    SOURCE_SLOT,
    SOURCES,
    TARGET_SLOT,
    TARGETS,
    TOTALS_WIDTH,
    Gradients,
    TrainingSet,
    Workspace,
)
from geoie.models.geoie.training.losses import decay_gradients, logistic, softmax
from geoie.models.geoie.training.sampling import (
    NEIGHBOURHOOD_BITS,
    NegativeSampler,
    draw,
    draw_probability,
)
from geoie.runtime.compiling import no_alloc_kernel, subroutine
from geoie.runtime.random import random_int, random_state
from geoie.runtime.simd import (
    WIDTH,
    atomic_increment,
    fma,
    load,
    prefetch,
    reduce_sum,
    splat,
    store,
    where_above,
)


@no_alloc_kernel
def compute_gradients(
    model: Parameters,
    data: TrainingSet,
    sampler: NegativeSampler,
    plan: np.ndarray,
    queue: np.ndarray,
    workspace: Workspace,
    out: Gradients,
) -> None:
    """Fill `out` for the blocks of `plan`, taking them by the shared counter `queue`."""
    while True:
        block = atomic_increment(queue)
        if block >= len(plan):
            return
        job, totals = plan[block], out.totals[block]
        sources = out.source_pois[job[SOURCE_SLOT] : job[SOURCE_SLOT] + job[SOURCES]]
        targets, count = _sample_block(
            model, data, sampler, job, workspace, sources, out.target_pois
        )
        columns = out.target_pois[job[TARGET_SLOT] : job[TARGET_SLOT] + count]
        user = np.int64(data.history.users[job[ROW]])
        contexts = out.targets[job[TARGET_SLOT] :]
        _forward(model, user, sources, columns, targets, data, job[ROW], workspace, contexts)
        for i in range(TOTALS_WIDTH):
            totals[i] = 0
        if data.softmax:
            softmax(workspace, targets, count, totals)
        else:
            logistic(workspace, targets, count, totals)
        if data.decay_gradients:
            decay_gradients(model, sources, columns, workspace, contexts, totals[DECAY_GRADIENTS:])
        if data.vector_gradients:
            slots = out.sources[job[SOURCE_SLOT] :]
            totals[TARGETS] = targets
            totals[COLUMNS] = _backward(
                model, data, len(sources), columns, targets, workspace, contexts, slots
            )


@subroutine
def _sample_block(
    model: Parameters,
    data: TrainingSet,
    sampler: NegativeSampler,
    job: np.ndarray,
    workspace: Workspace,
    sources: np.ndarray,
    slots: np.ndarray,
) -> tuple[int, int]:
    """Choose a block's sources, targets and negatives. Return its numbers of targets and columns.

    A history that is too long is sampled, one POI from each stratum, with weights scaled to match.
    Negatives that the user has visited are dropped.
    """
    state, row, columns = random_state(job[SEED], 0), job[ROW], slots[job[TARGET_SLOT] :]
    start, end = data.history.starts[row], data.history.starts[row + 1]
    visited, length = data.history.pois[start:end], len(sources)
    origin, stratum, high = data.history.first_times[start], len(visited) / length, 0
    for i in range(length):
        low, high = high, int((i + 1) * stratum + 1e-6)
        state, offset = random_int(state, high - low)
        sources[i] = visited[low + offset]
        workspace.block[WEIGHT, i] = data.history_weights[start + low + offset] * (high - low)
        workspace.block[BLOCK_ROWS, i] = data.history.first_times[start + low + offset] - origin
        workspace.source_positions[i] = sampler.positions[sources[i]]
        prefetch_row(model.influence, sources[i])

    targets = 0
    first, last = data.targets.starts[row] + job[CHUNK], data.targets.starts[row + 1]
    for entry in range(first, last, job[CHUNKS]):
        columns[targets] = data.targets.pois[entry]
        workspace.column_weights[targets] = data.target_weights[entry]
        workspace.first_times[targets] = data.targets.first_times[entry] - origin
        prefetch_row(model.targets, columns[targets])
        targets += 1

    count, sizes = targets, len(NEIGHBOURHOOD_BITS)
    for number in range(job[NEGATIVES]):
        state, anchor = random_int(state, length)
        bits = NEIGHBOURHOOD_BITS[number % sizes if data.softmax else sizes - 1]
        state, i = draw(sampler, np.int64(workspace.source_positions[anchor]), bits, state)
        columns[targets + number] = i
    for number in range(job[NEGATIVES]):  # apart from the draws, whose cache misses then overlap
        drawn = columns[targets + number]
        if not sorted_contains(visited, sampler.order[drawn]):
            columns[count] = sampler.order[drawn]
            if data.softmax:
                workspace.column_weights[count] = job[NEGATIVES] * draw_probability(
                    sampler, workspace.source_positions[:length], drawn
                )
            else:
                workspace.column_weights[count] = workspace.column_weights[number % targets]
            prefetch_row(model.targets, columns[count])
            prefetch(model.split_points, columns[count] * POINT_FLOATS)
            count += 1
    return targets, count


@subroutine
def _forward(
    model: Parameters,
    user: int,
    sources: np.ndarray,
    columns: np.ndarray,
    targets: int,
    data: TrainingSet,
    row: int,
    workspace: Workspace,
    contexts: np.ndarray,
) -> None:
    """Compute the context vector and the score of each column. The first `targets` are targets."""
    fill_history_block(model.split_points, sources, workspace.block)
    weigh_pairs(model, workspace.block, len(sources), columns, workspace.pair_weights)
    stride, i = workspace.pair_weights.shape[1], 0
    for column in range(len(columns)):
        first_times, own_weight = np.float32(np.inf), 0.0
        if column < targets:
            # Left in its own history, at distance 0 from itself, a target gives the label away.
            while i + 1 < len(sources) and sources[i] < columns[column]:
                i += 1
            if sources[i] == columns[column]:
                workspace.pair_weights[column, i], own_weight = 0, workspace.block[WEIGHT, i]
            first_times = workspace.first_times[column]
        if column <= targets:  # all negatives have the same factor
            weights = splat(0.0)
            for start in range(0, len(sources), WIDTH):
                factors = where_above(
                    load(workspace.block, BLOCK_ROWS * stride + start),
                    first_times,
                    data.later_weight,
                    1.0,
                )
                weights = fma(load(workspace.block, WEIGHT * stride + start), factors, weights)
            others = reduce_sum(weights) - own_weight
            workspace.rescale[column] = data.weight_sums[row] / others if others > 0 else 0
        else:
            workspace.rescale[column] = workspace.rescale[targets]
        for start in range(0, len(sources), WIDTH):
            factors = where_above(
                load(workspace.block, BLOCK_ROWS * stride + start),
                first_times,
                data.later_weight,
                1.0,
            )
            at = column * stride + start
            store(
                workspace.pair_weights,
                at,
                load(workspace.pair_weights, at) * factors * workspace.rescale[column],
            )
    context_vectors(model, user, sources, workspace.pair_weights, len(columns), contexts)
    for column in range(len(columns)):
        workspace.scores[column] = score_from_context(model, contexts, column, columns[column])


@subroutine
def _backward(
    model: Parameters,
    data: TrainingSet,
    length: int,
    columns: np.ndarray,
    targets: int,
    workspace: Workspace,
    contexts: np.ndarray,
    slots: np.ndarray,
) -> int:
    """Turn `contexts` into the columns' gradients, and write the sources' gradients to `slots`.

    Negatives with tiny gradients are removed from `columns`. Return how many columns remain.
    """
    width, stride, kept = model.influence.shape[1], workspace.pair_weights.shape[1], 0
    for column in range(len(columns)):
        gradient = workspace.score_gradients[column]
        if column < targets or abs(gradient) >= data.min_gradient:
            for start in range(0, length, WIDTH):
                store(
                    workspace.pair_weights,
                    kept * stride + start,
                    load(workspace.pair_weights, column * stride + start) * gradient,
                )
            for start in range(0, contexts.shape[1], WIDTH):
                scaled = load(contexts, column * contexts.shape[1] + start) * gradient
                store(contexts, kept * contexts.shape[1] + start, scaled)
            columns[kept], workspace.score_gradients[kept] = columns[column], gradient
            kept += 1
    zero, one = np.int64(0), np.int64(1)
    gather_matmul(
        workspace.pair_weights,
        one,
        stride,
        length,
        model.targets,
        columns[:kept],
        zero,
        width,
        slots,
    )
    if len(model.taste):
        gather_matmul(
            workspace.score_gradients,
            zero,
            one,
            one,
            model.targets,
            columns[:kept],
            width,
            width,
            slots[length:],
        )
    return kept
