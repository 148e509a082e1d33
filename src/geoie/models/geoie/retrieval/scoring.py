"""Exact scores for chosen POIs, with nothing skipped."""

import numpy as np

from geoie.data.histories import Histories
from geoie.models.geoie.kernels import LINE, WEIGHT, lay_out, nearness, pull, score_of
from geoie.models.geoie.parameters import Parameters
from geoie.runtime.compiling import no_alloc_kernel, subroutine
from geoie.runtime.simd import WIDTH, aligned_zeros, padded

# POIs scored together: enough to hide latency, and few enough to stay in the first cache.
GROUP = 16

Workspace = tuple[np.ndarray, np.ndarray, np.ndarray]


def workspace(model: Parameters, longest: int) -> Workspace:
    """Room for one thread to score histories up to this long: a line, nearness and pulls."""
    room = padded(longest) | WIDTH  # an odd number of cache lines, so that rows do not collide
    both = aligned_zeros(LINE + 2 + GROUP, room)  # bounds keep two more rows in a line
    return both[:-GROUP], both[-GROUP:], aligned_zeros(GROUP, model.targets.shape[1])


@subroutine
def open_history(
    model: Parameters, histories: Histories, weights: np.ndarray, row: int, line: np.ndarray
) -> None:
    start, end = histories.starts[row], histories.starts[row + 1]
    for entry in range(start, end):
        line[WEIGHT, entry - start] = weights[entry]
    lay_out(model.spots, histories.pois[start:end], line)


@subroutine
def score_group(
    model: Parameters,
    user: int,
    history: np.ndarray,
    space: Workspace,
    pois: np.ndarray,
    scores: np.ndarray,
) -> None:
    line, near, pulls = space
    nearness(model, line, len(history), pois, near)
    pull(model, user, history, near, len(pois), pulls)
    for row in range(len(pois)):
        scores[row] = score_of(model, pulls, row, pois[row])


@no_alloc_kernel
def _score(
    model: Parameters,
    histories: Histories,
    weights: np.ndarray,
    pois: np.ndarray,
    space: Workspace,
    scores: np.ndarray,
) -> None:
    for row in range(len(scores)):
        open_history(model, histories, weights, row, space[0])
        history = histories.pois[histories.starts[row] : histories.starts[row + 1]]
        own, user = pois[min(row, len(pois) - 1)], np.int64(histories.users[row])
        for start in range(0, len(own), GROUP):
            group = own[start : start + GROUP]
            score_group(model, user, history, space, group, scores[row, start:])


def score(
    model: Parameters, histories: Histories, weights: np.ndarray, pois: np.ndarray
) -> np.ndarray:
    """`pois` has a row a person, or one row for all. `weights` has one for each visited POI."""
    scores = np.empty((histories.size, pois.shape[1]), np.float32)
    space = workspace(model, int(histories.lengths.max(initial=0)))
    _score(model, histories, weights, np.ascontiguousarray(pois, np.int32), space, scores)
    return scores
