"""The gradient of one block: some of a user's POIs as sources, some as targets, and negatives.

Blocks only read the parameters. They write gradients into slots of their own, so any thread may
take any block and the result is the same.
"""

import numpy as np

from geoie.core.filters import sorted_contains
from geoie.geo.simd_distance import POINT_FLOATS
from geoie.models.geoie.kernels import (
    LINE,
    WEIGHT,
    combine,
    lay_out,
    nearness,
    prefetch_row,
    pull,
    score_of,
)
from geoie.models.geoie.parameters import Parameters
from geoie.models.geoie.training.layout import (
    COLUMNS,
    NEGATIVES,
    OUTCOME,
    PIECE,
    PIECES,
    ROW,
    SLOPES,
    SOURCE_SLOT,
    SOURCES,
    STREAM,
    TARGET_SLOT,
    TARGETS,
    Gradients,
    TrainingSet,
    Workspace_,
)
from geoie.models.geoie.training.losses import decay_slopes, logistic, softmax
from geoie.models.geoie.training.sampling import NEIGHBOURHOOD_BITS, NegativeSampler, chance, draw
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
def differentiate(
    model: Parameters,
    lesson: TrainingSet,
    sampler: NegativeSampler,
    plan: np.ndarray,
    queue: np.ndarray,
    desk: Workspace_,
    out: Gradients,
) -> None:
    """Work on the blocks of `plan` until the shared `queue` has counted past them."""
    while True:
        block = atomic_increment(queue)
        if block >= len(plan):
            return
        job, outcome = plan[block], out.outcomes[block]
        sources = out.source_pois[job[SOURCE_SLOT] : job[SOURCE_SLOT] + job[SOURCES]]
        targets, count = _choose(model, lesson, sampler, job, desk, sources, out.target_pois)
        columns = out.target_pois[job[TARGET_SLOT] : job[TARGET_SLOT] + count]
        user = np.int64(lesson.history.users[job[ROW]])
        pulls = out.targets[job[TARGET_SLOT] :]
        _forward(model, user, sources, columns, targets, lesson, job[ROW], desk, pulls)
        for place in range(OUTCOME):
            outcome[place] = 0
        if lesson.softmax:
            softmax(desk, targets, count, outcome)
        else:
            logistic(desk, targets, count, outcome)
        if lesson.for_decay:
            decay_slopes(model, sources, columns, desk, pulls, outcome[SLOPES:])
        if lesson.for_vectors:
            slots = out.sources[job[SOURCE_SLOT] :]
            outcome[TARGETS] = targets
            outcome[COLUMNS] = _backward(
                model, lesson, len(sources), columns, targets, desk, pulls, slots
            )


@subroutine
def _choose(
    model: Parameters,
    lesson: TrainingSet,
    sampler: NegativeSampler,
    job: np.ndarray,
    desk: Workspace_,
    sources: np.ndarray,
    slots: np.ndarray,
) -> tuple[int, int]:
    """Fill in the sources and the columns. Returns how many targets, and how many columns."""
    state, row, columns = random_state(job[STREAM], 0), job[ROW], slots[job[TARGET_SLOT] :]
    start, end = lesson.history.starts[row], lesson.history.starts[row + 1]
    visited, length = lesson.history.pois[start:end], len(sources)
    origin, stretch, high = lesson.history.first_times[start], len(visited) / length, 0
    for place in range(length):  # one from each stretch of the history, which is all if it fits
        low, high = high, int((place + 1) * stretch + 1e-6)
        state, offset = random_int(state, high - low)
        sources[place] = visited[low + offset]
        desk.line[WEIGHT, place] = lesson.history_weights[start + low + offset] * (high - low)
        desk.line[LINE, place] = lesson.history.first_times[start + low + offset] - origin
        desk.anchors[place] = sampler.places[sources[place]]
        prefetch_row(model.influence, sources[place])

    targets = 0
    first, last = lesson.wanted.starts[row] + job[PIECE], lesson.wanted.starts[row + 1]
    for entry in range(first, last, job[PIECES]):
        columns[targets] = lesson.wanted.pois[entry]
        desk.offsets[targets] = lesson.wanted_weights[entry]
        desk.found[targets] = lesson.wanted.first_times[entry] - origin
        prefetch_row(model.targets, columns[targets])
        targets += 1

    count, sizes = targets, len(NEIGHBOURHOOD_BITS)
    for number in range(job[NEGATIVES]):
        state, anchor = random_int(state, length)
        bits = NEIGHBOURHOOD_BITS[number % sizes if lesson.softmax else sizes - 1]
        state, place = draw(sampler, np.int64(desk.anchors[anchor]), bits, state)
        columns[targets + number] = place
    for number in range(job[NEGATIVES]):  # apart from the draws, whose cache misses then overlap
        drawn = columns[targets + number]
        if not sorted_contains(visited, sampler.order[drawn]):
            columns[count] = sampler.order[drawn]
            if lesson.softmax:
                desk.offsets[count] = job[NEGATIVES] * chance(sampler, desk.anchors[:length], drawn)
            else:
                desk.offsets[count] = desk.offsets[number % targets]
            prefetch_row(model.targets, columns[count])
            prefetch(model.spots, columns[count] * POINT_FLOATS)
            count += 1
    return targets, count


@subroutine
def _forward(
    model: Parameters,
    user: int,
    sources: np.ndarray,
    columns: np.ndarray,
    targets: int,
    lesson: TrainingSet,
    row: int,
    desk: Workspace_,
    pulls: np.ndarray,
) -> None:
    lay_out(model.spots, sources, desk.line)
    nearness(model, desk.line, len(sources), columns, desk.near)
    room, place = desk.near.shape[1], 0
    for column in range(len(columns)):
        found, itself = np.float32(np.inf), 0.0
        if column < targets:
            # Left in its own history, at distance 0 from itself, a target gives the label away.
            while place + 1 < len(sources) and sources[place] < columns[column]:
                place += 1
            if sources[place] == columns[column]:
                desk.near[column, place], itself = 0, desk.line[WEIGHT, place]
            found = desk.found[column]
        if column <= targets:  # all negatives have the same share
            weights = splat(0.0)
            for start in range(0, len(sources), WIDTH):
                factors = where_above(
                    load(desk.line, LINE * room + start), found, lesson.hindsight, 1.0
                )
                weights = fma(load(desk.line, WEIGHT * room + start), factors, weights)
            others = reduce_sum(weights) - itself
            desk.shares[column] = lesson.masses[row] / others if others > 0 else 0
        else:
            desk.shares[column] = desk.shares[targets]
        for start in range(0, len(sources), WIDTH):
            factors = where_above(
                load(desk.line, LINE * room + start), found, lesson.hindsight, 1.0
            )
            at = column * room + start
            store(desk.near, at, load(desk.near, at) * factors * desk.shares[column])
    pull(model, user, sources, desk.near, len(columns), pulls)
    for column in range(len(columns)):
        desk.scores[column] = score_of(model, pulls, column, columns[column])


@subroutine
def _backward(
    model: Parameters,
    lesson: TrainingSet,
    length: int,
    columns: np.ndarray,
    targets: int,
    desk: Workspace_,
    pulls: np.ndarray,
    slots: np.ndarray,
) -> int:
    """Turn `pulls` into the columns' gradients and fill `slots` with the sources'."""
    width, room, kept = model.influence.shape[1], desk.near.shape[1], 0
    for column in range(len(columns)):
        error = desk.errors[column]
        if column < targets or abs(error) >= lesson.negligible:
            for start in range(0, length, WIDTH):
                store(
                    desk.near, kept * room + start, load(desk.near, column * room + start) * error
                )
            for start in range(0, pulls.shape[1], WIDTH):
                scaled = load(pulls, column * pulls.shape[1] + start) * error
                store(pulls, kept * pulls.shape[1] + start, scaled)
            columns[kept], desk.errors[kept] = columns[column], error
            kept += 1
    zero, one = np.int64(0), np.int64(1)
    combine(desk.near, one, room, length, model.targets, columns[:kept], zero, width, slots)
    if len(model.taste):
        combine(
            desk.errors, zero, one, one, model.targets, columns[:kept], width, width, slots[length:]
        )
    return kept
