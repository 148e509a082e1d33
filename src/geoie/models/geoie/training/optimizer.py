"""The optimiser step: row-wise Adagrad or plain SGD, with an L2 penalty.

Each row of parameters belongs to one thread, which applies that row's gradients in slot order.
So the result does not depend on the number of threads.
"""

from typing import NamedTuple

import numpy as np

from geoie.models.geoie.kernels import prefetch_row
from geoie.models.geoie.parameters import Parameters
from geoie.models.geoie.training.layout import (
    CHUNKS,
    COLUMNS,
    ROW,
    SOURCE_SLOT,
    SOURCES,
    TARGET_SLOT,
    TARGETS,
    Gradients,
)
from geoie.runtime.compiling import inline, no_alloc_kernel
from geoie.runtime.simd import WIDTH, fma, load, reduce_sum, splat, store

# The columns of `OptimizerState.rows`: the sums of a POI's squared gradients for g, h and z, and
# the L2 penalty that each of its visits applies.
INFLUENCE, SUSCEPTIBILITY, PREFERENCE, PENALTY = range(4)
LOOK_AHEAD = 12


class OptimizerState(NamedTuple):
    rows: np.ndarray  # (POIs, 4)
    user_accumulators: np.ndarray  # the sum of each user's squared taste gradients
    prior: np.ndarray  # what the penalty pulls g and h towards
    rate: float
    adaptive: bool  # row-wise Adagrad, or else plain steps
    tie: float  # the share of a step in g that h takes too, and the reverse
    influence_rate: float  # as multiples of `rate`; 0 keeps g and h where they are
    susceptibility_rate: float
    taste_penalty: float  # as a multiple of the others'
    user_penalty: float


@inline
def _step_size(
    optimizer: OptimizerState,
    accumulators: np.ndarray,
    at: int,
    gradients: np.ndarray,
    start: int,
    width: int,
) -> np.float32:
    """Return the step size for one gradient, after adding its square to `accumulators[at]`."""
    if optimizer.adaptive:
        square = splat(0.0)
        for part in range(start, start + width, WIDTH):
            square = fma(load(gradients, part), load(gradients, part), square)
        accumulators[at] += reduce_sum(square)
    return np.float32(optimizer.rate) / np.sqrt(accumulators[at])


@inline
def _move(
    table: np.ndarray, at: int, gradients: np.ndarray, start: int, width: int, size: float
) -> None:
    """Add `size` times a gradient to a vector. `at` and `start` are flat offsets."""
    for part in range(0, width, WIDTH):
        store(table, at + part, fma(load(gradients, start + part), size, load(table, at + part)))


@inline
def _shrink(table: np.ndarray, at: int, prior: np.ndarray, keep: float, force: float) -> None:
    """Pull a vector towards `keep` times the prior, by a proximal step that cannot overshoot."""
    for part in range(0, len(prior), WIDTH):
        pulled = fma(load(prior, part), keep * force, load(table, at + part))
        store(table, at + part, pulled * (1 / (1 + force)))


@no_alloc_kernel
def apply_gradients(
    model: Parameters,
    optimizer: OptimizerState,
    users: np.ndarray,
    plan: np.ndarray,
    slots: Gradients,
    owner: int,
    owners: int,
) -> None:
    """Apply a batch's gradients to the POIs and users that thread `owner` of `owners` looks after.

    With Adagrad only targets are penalised. With plain SGD, as in the paper, negatives are too.
    """
    influence, targets, prior = model.influence, model.targets, optimizer.prior
    width, wide = influence.shape[1], targets.shape[1]
    low, high = len(influence) * owner // owners, len(influence) * (owner + 1) // owners
    for block in range(len(plan)):
        job, totals = plan[block], slots.totals[block]
        user_slot = job[SOURCE_SLOT] + job[SOURCES]
        for slot in range(job[SOURCE_SLOT], user_slot):
            poi = slots.source_pois[slot]
            if low <= poi < high:
                row, start = optimizer.rows[poi], slot * width
                size = _step_size(optimizer, row, INFLUENCE, slots.sources, start, width)
                size *= optimizer.influence_rate
                _move(influence, poi * width, slots.sources, start, width, size)
                _move(targets, poi * wide, slots.sources, start, width, size * optimizer.tie)

        for column in range(int(totals[COLUMNS])):
            poi = slots.target_pois[job[TARGET_SLOT] + column]
            ahead = min(job[TARGET_SLOT] + column + LOOK_AHEAD, len(slots.target_pois) - 1)
            coming = slots.target_pois[ahead]
            if low <= coming < high:
                prefetch_row(targets, coming)
                prefetch_row(influence, coming)
                prefetch_row(slots.targets, ahead)
            if not low <= poi < high:
                continue
            row, start = optimizer.rows[poi], (job[TARGET_SLOT] + column) * wide
            size = _step_size(optimizer, row, SUSCEPTIBILITY, slots.targets, start, width)
            size *= optimizer.susceptibility_rate
            _move(targets, poi * wide, slots.targets, start, width, size)
            _move(influence, poi * width, slots.targets, start, width, size * optimizer.tie)
            penalised = column < totals[TARGETS] or not optimizer.adaptive
            if penalised:
                _shrink(targets, poi * wide, prior, 1.0, size * row[PENALTY])
                _shrink(influence, poi * width, prior, 1.0, size * row[PENALTY])
            if wide > width:
                size = _step_size(optimizer, row, PREFERENCE, slots.targets, start + width, width)
                _move(targets, poi * wide + width, slots.targets, start + width, width, size)
                if penalised:
                    force = size * row[PENALTY] * optimizer.taste_penalty
                    _shrink(targets, poi * wide + width, prior, 0.0, force)

        user = users[job[ROW]]
        if wide > width and user % owners == owner:
            start = user_slot * width
            size = _step_size(
                optimizer, optimizer.user_accumulators, user, slots.sources, start, width
            )
            _move(model.taste, user * width, slots.sources, start, width, size)
            force = size * optimizer.user_penalty / job[CHUNKS]
            _shrink(model.taste, user * width, prior, 0.0, force)


@no_alloc_kernel
def update_average(average: np.ndarray, latest: np.ndarray, share: float) -> None:
    """Move `average` the given share of the way towards `latest`, in place."""
    for at in range(0, average.size, WIDTH):
        store(average, at, fma(load(latest, at) - load(average, at), share, load(average, at)))
