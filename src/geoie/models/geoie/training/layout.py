"""What goes into a block of training, and what comes out, as kernels take them."""

from typing import NamedTuple

import numpy as np

from geoie.data.histories import Histories
from geoie.models.geoie.history_weights import HistoryWeights
from geoie.models.geoie.kernels import (
    LINE,
    TILE,
)
from geoie.runtime.simd import (
    WIDTH,
    aligned_zeros,
    padded,
)

# The columns of a plan, which has a row a block.
ROW, PIECE, PIECES, SOURCES, NEGATIVES, SOURCE_SLOT, TARGET_SLOT, STREAM = range(8)
# The columns of an outcome: slots used, the objective, and its slope by each term of the decay.
TARGETS, COLUMNS, WEIGHT_SUM, OBJECTIVE, SLOPES = range(5)
OUTCOME = SLOPES + 5


class TrainingSet(NamedTuple):
    """What to predict from what. `history` and `wanted` have the same rows."""

    history: Histories
    history_weights: np.ndarray
    masses: np.ndarray  # their sum in each row
    wanted: Histories
    wanted_weights: np.ndarray
    softmax: bool = True  # equation 5, or else the paper's stand-in, equation 6
    for_vectors: bool = True
    for_decay: bool = False
    hindsight: float = 1.0  # the factor on a source that was found after its target
    negligible: float = 1e-3  # a negative with less gradient than this is left out of the step

    @classmethod
    def of(
        cls,
        history: Histories,
        emphasis: HistoryWeights,
        wanted: Histories,
        wanted_weights: np.ndarray,
    ) -> "TrainingSet":
        weights = emphasis.weights(history)
        masses = np.bincount(history.rows, weights, history.size).astype(np.float64)
        return cls(history, weights, masses, wanted, wanted_weights)


class Gradients(NamedTuple):
    """A block's sources end with its user, who has a slot even in a model without taste."""

    source_pois: np.ndarray
    sources: np.ndarray
    target_pois: np.ndarray
    targets: np.ndarray
    outcomes: np.ndarray


class Workspace_(NamedTuple):
    """One thread's scratch memory."""

    line: np.ndarray
    near: np.ndarray
    bent: np.ndarray
    pulls: np.ndarray
    anchors: np.ndarray
    scores: np.ndarray
    offsets: np.ndarray  # a target's weight, or the log of a negative's expected draws
    shares: np.ndarray  # what restores the history's whole weight without the column itself
    errors: np.ndarray  # the objective's slope by each score
    found: np.ndarray  # when each target was first visited; the sources' times end `line`

    @classmethod
    def sized(cls, sources: int, columns: int, width: int) -> "Workspace_":
        room, columns = padded(sources + TILE) | WIDTH, padded(columns) + WIDTH
        matrices = [(LINE + 1, room), (columns, room), (columns, room), (columns, width)]
        line, near, bent, pulls = (aligned_zeros(*shape) for shape in matrices)
        return cls(line, near, bent, pulls, np.zeros(room, np.int32), *aligned_zeros(5, columns))
