"""The inputs, outputs and scratch buffers of the gradient kernel.

Training works in *blocks*. A block belongs to one user: some of their POIs are the *sources* (the
history), some are the *targets* to predict, and sampled negatives follow the targets. Targets and
negatives together are the block's *columns*. A *plan* is an int64 matrix with a row for each block.
"""

from typing import NamedTuple

import numpy as np

from geoie.data.histories import Histories
from geoie.models.geoie.history_weights import HistoryWeights
from geoie.models.geoie.kernels import (
    BLOCK_ROWS,
    TILE,
)
from geoie.runtime.simd import (
    WIDTH,
    aligned_zeros,
    padded,
)

# The columns of a plan: the user's row; which of the user's CHUNKS of targets this block is; its
# numbers of sources and negatives; where its gradients go in `Gradients`; and its random seed.
ROW, CHUNK, CHUNKS, SOURCES, NEGATIVES, SOURCE_SLOT, TARGET_SLOT, SEED = range(8)
# The columns of a block's totals: its numbers of targets and of columns with a gradient, the sum of
# its targets' weights, its objective, and the five gradients of `losses.decay_gradients`.
TARGETS, COLUMNS, WEIGHT_SUM, OBJECTIVE, DECAY_GRADIENTS = range(5)
TOTALS_WIDTH = DECAY_GRADIENTS + 5


class TrainingSet(NamedTuple):
    """The POIs to predict for each user, and the history to predict them from."""

    history: Histories
    history_weights: np.ndarray  # for each entry of `history`
    weight_sums: np.ndarray  # their sum in each row
    targets: Histories  # with the same rows as `history`
    target_weights: np.ndarray
    softmax: bool = True  # the paper's equation 5, or else its logistic stand-in, equation 6
    vector_gradients: bool = True
    decay_gradients: bool = False
    later_weight: float = 1.0  # the factor on a source that was first visited after the target
    min_gradient: float = 1e-3  # a negative with a smaller gradient is left out of the step

    @classmethod
    def of(
        cls,
        history: Histories,
        weighting: HistoryWeights,
        targets: Histories,
        target_weights: np.ndarray,
    ) -> TrainingSet:
        weights = weighting.of(history)
        sums = np.bincount(history.rows, weights, history.size).astype(np.float64)
        return cls(history, weights, sums, targets, target_weights)


class Gradients(NamedTuple):
    """The gradients of a batch of blocks, one *slot* (row) for each use of a POI.

    The slot after a block's sources holds the gradient of its user's taste.
    """

    source_pois: np.ndarray
    sources: np.ndarray
    target_pois: np.ndarray
    targets: np.ndarray
    totals: np.ndarray


class Workspace(NamedTuple):
    """One thread's scratch buffers. The last five have one value for each column of a block."""

    block: np.ndarray  # a history block, with a last row of the sources' first-visit times
    pair_weights: np.ndarray  # (columns, sources): w_i · f(d_ij)
    scaled_weights: np.ndarray  # the same, times a derivative of ln f
    contexts: np.ndarray  # (columns, width)
    source_positions: np.ndarray  # the sources' positions in the tree's order
    scores: np.ndarray
    column_weights: np.ndarray  # a target's weight; for a negative, see the loss
    rescale: np.ndarray  # the factor that restores the history's weight without the column itself
    score_gradients: np.ndarray
    first_times: np.ndarray  # when each target was first visited

    @classmethod
    def allocate(cls, sources: int, columns: int, width: int) -> Workspace:
        stride, columns = padded(sources + TILE) | WIDTH, padded(columns) + WIDTH
        shapes = [(BLOCK_ROWS + 1, stride), (columns, stride), (columns, stride), (columns, width)]
        matrices = [aligned_zeros(*shape) for shape in shapes]
        return cls._make([*matrices, np.zeros(stride, np.int32), *aligned_zeros(5, columns)])
