"""Exact GeoIE scores for given POIs."""

from typing import NamedTuple

import numpy as np

from geoie.data.histories import Histories
from geoie.models.geoie.kernels import (
    BLOCK_ROWS,
    WEIGHT,
    context_vectors,
    fill_history_block,
    score_from_context,
    weigh_pairs,
)
from geoie.models.geoie.parameters import Parameters
from geoie.runtime.compiling import no_alloc_kernel, subroutine
from geoie.runtime.simd import WIDTH, aligned_zeros, padded

# POIs are scored in groups that are large enough to hide latency, and fit in the L1 cache.
GROUP = 16


class ScoringBuffers(NamedTuple):
    block: np.ndarray  # a history block
    pair_weights: np.ndarray  # (GROUP, history length)
    contexts: np.ndarray  # (GROUP, width)


def allocate_scoring_buffers(model: Parameters, longest: int = 256) -> ScoringBuffers:
    """Allocate one thread's scratch buffers for histories of up to `longest` POIs."""
    stride = padded(longest) | WIDTH  # an odd number of cache lines, so that rows do not collide
    both = aligned_zeros(BLOCK_ROWS + 2 + GROUP, stride)  # the search adds two rows to a block
    return ScoringBuffers(
        both[:-GROUP], both[-GROUP:], aligned_zeros(GROUP, model.targets.shape[1])
    )


def with_room_for(histories: Histories, model: Parameters, space: ScoringBuffers) -> ScoringBuffers:
    """Return `space`, or larger buffers if one of these histories is too long for it."""
    if len(histories.pois) <= space.block.shape[1]:
        return space
    longest = int(histories.lengths.max())
    return space if longest <= space.block.shape[1] else allocate_scoring_buffers(model, longest)


@subroutine
def load_history(
    model: Parameters, histories: Histories, weights: np.ndarray, row: int, block: np.ndarray
) -> None:
    """Copy one person's weights and positions into a history block."""
    start, end = histories.starts[row], histories.starts[row + 1]
    for entry in range(start, end):
        block[WEIGHT, entry - start] = weights[entry]
    fill_history_block(model.split_points, histories.pois[start:end], block)


@subroutine
def score_group(
    model: Parameters,
    user: int,
    history: np.ndarray,
    space: ScoringBuffers,
    pois: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Score up to GROUP `pois` into `scores`, for the history that is loaded in `space`."""
    block, pair_weights, contexts = space
    weigh_pairs(model, block, len(history), pois, pair_weights)
    context_vectors(model, user, history, pair_weights, len(pois), contexts)
    for row in range(len(pois)):
        scores[row] = score_from_context(model, contexts, row, pois[row])


@subroutine
def score_row(
    model: Parameters,
    histories: Histories,
    weights: np.ndarray,
    row: int,
    space: ScoringBuffers,
    pois: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Score any number of `pois` into `scores`, for the person in one row of `histories`."""
    load_history(model, histories, weights, row, space.block)
    history = histories.pois[histories.starts[row] : histories.starts[row + 1]]
    user = np.int64(histories.users[row])
    for start in range(0, len(pois), GROUP):
        score_group(model, user, history, space, pois[start : start + GROUP], scores[start:])


@no_alloc_kernel
def _score(
    model: Parameters,
    histories: Histories,
    weights: np.ndarray,
    pois: np.ndarray,
    space: ScoringBuffers,
    scores: np.ndarray,
) -> None:
    for row in range(len(scores)):
        score_row(model, histories, weights, row, space, pois[min(row, len(pois) - 1)], scores[row])


def score(
    model: Parameters, histories: Histories, weights: np.ndarray, pois: np.ndarray
) -> np.ndarray:
    """Return float32 scores of shape (people, candidates).

    `pois` is (people, candidates), or (1, candidates) if everybody has the same ones. `weights`
    has one value for each entry of `histories`.
    """
    scores = np.empty((histories.size, pois.shape[1]), np.float32)
    space = allocate_scoring_buffers(model, int(histories.lengths.max(initial=0)))
    _score(model, histories, weights, np.ascontiguousarray(pois, np.int32), space, scores)
    return scores
