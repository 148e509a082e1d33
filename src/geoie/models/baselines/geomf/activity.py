"""Fit GeoMF's activity X, a non-negative lasso for each user, with the factors fixed."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from geoie.core.scorer import SCORES_AT_ONCE
from geoie.models.baselines.common.sparse import Csr, add_row, entries, row_dot
from geoie.runtime.compiling import inline, kernel, subroutine
from geoie.runtime.threads import parallel_map, slices

MAX_PASSES = 30
TOLERANCE = 1e-5  # stop once a pass lowers the objective by less than about this


class InfluenceIndex(NamedTuple):
    """The influence Y and its transpose, with thresholds that screen out most cells.

    The gradient in a cell is λ + Σ y·residual over its POIs. It can be negative only if one of
    those residuals is below the cell's threshold, -λ / Σ y.
    """

    cells_of_poi: Csr
    pois_of_cell: Csr
    cell_thresholds: np.ndarray
    poi_thresholds: np.ndarray  # the highest threshold among each POI's cells
    sparsity: float

    @classmethod
    def of(cls, influence: csr_array, sparsity: float) -> InfluenceIndex:
        cell_thresholds = -sparsity / influence.sum(axis=0)
        poi_thresholds = np.full(influence.shape[0], -np.inf)
        entries = influence.tocoo()
        np.maximum.at(poi_thresholds, entries.row, cell_thresholds[entries.col])
        return cls(
            Csr.of(influence), Csr.of(influence.T), cell_thresholds, poi_thresholds, sparsity
        )


def fit_activity(
    users: np.ndarray,
    pois: np.ndarray,
    confidence: csr_array,
    index: InfluenceIndex,
    initial: csr_array,
) -> csr_array:
    """Improve the activity `initial` by coordinate descent, which never raises the objective."""

    def fit(rows: slice) -> csr_array:
        scores = users[rows] @ pois.T
        found = _fit_block(scores, Csr.of(confidence[rows]), index, Csr.of(initial[rows]))
        return Csr(*found).matrix(initial.shape[1])

    size = min(max(SCORES_AT_ONCE // len(pois), 1), 256)
    return vstack(parallel_map(fit, slices(len(users), size)), "csr")


@kernel
def _fit_block(
    scores: np.ndarray, confidence: Csr, index: InfluenceIndex, initial: Csr
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fit the activity of a block of users, and return it as the three arrays of a `Csr`.

    `scores` holds P·Qᵀ, of shape (block, POIs), and is overwritten. `confidence` is (block, POIs),
    and `initial` is (block, cells).
    """
    cell_count = len(index.cell_thresholds)
    weights, activity = np.ones(scores.shape[1]), np.zeros(cell_count)
    seen_by, cells = np.full(cell_count, -1), np.empty(cell_count, np.int32)
    curvatures = np.empty(cell_count)
    starts = np.zeros(len(scores) + 1, np.int64)
    kept_cells, kept_values = [], []
    for row in range(len(scores)):
        residuals = scores[row]  # becomes weight · (score - target) for each POI
        for entry in entries(confidence, row):
            poi = confidence.columns[entry]
            weights[poi] = 1 + confidence.values[entry]
            residuals[poi] = weights[poi] * (residuals[poi] - 1)
        count = _candidate_cells(index, residuals, seen_by, row, cells)

        add_row(initial, row, 1.0, activity)
        _descend(index, cells[:count], weights, residuals, activity, curvatures)
        for cell in cells[:count]:
            if activity[cell] > 0:
                kept_cells.append(cell)
                kept_values.append(activity[cell])
            activity[cell] = 0
        starts[row + 1] = len(kept_cells)

        for entry in entries(initial, row):
            activity[initial.columns[entry]] = 0
        for entry in entries(confidence, row):
            weights[confidence.columns[entry]] = 1
    return starts, np.array(kept_cells), np.array(kept_values)


@subroutine
def _candidate_cells(
    index: InfluenceIndex, residuals: np.ndarray, seen_by: np.ndarray, row: int, cells: np.ndarray
) -> int:
    """Write to `cells` those whose gradient is negative at X = 0, and return their number.

    All other cells are 0 at the optimum. `residuals` has shape (POIs,), and `seen_by` (cells,)
    holds the last row for which each cell was tested.
    """
    count = 0
    for poi in range(len(residuals)):
        if residuals[poi] < index.poi_thresholds[poi]:
            for entry in entries(index.cells_of_poi, poi):
                cell = index.cells_of_poi.columns[entry]
                if seen_by[cell] != row and residuals[poi] < index.cell_thresholds[cell]:
                    seen_by[cell] = row
                    if _gradient(index, cell, residuals) < 0:
                        cells[count] = cell
                        count += 1
    return count


@subroutine
def _descend(
    index: InfluenceIndex,
    cells: np.ndarray,
    weights: np.ndarray,
    residuals: np.ndarray,
    activity: np.ndarray,
    curvatures: np.ndarray,
) -> None:
    """Run coordinate descent on one user's `cells`, updating `activity` and `residuals` in place.

    `weights` and `residuals` have shape (POIs,). `activity` and the scratch array `curvatures` have
    shape (cells,).
    """
    influence = index.pois_of_cell
    for cell in cells:
        curvatures[cell] = 0
        for entry in entries(influence, cell):
            curvatures[cell] += weights[influence.columns[entry]] * influence.values[entry] ** 2
        _update_residuals(index, cell, activity[cell], weights, residuals)
    for _ in range(MAX_PASSES):
        gain = 0.0
        for cell in cells:
            step = max(-activity[cell], -_gradient(index, cell, residuals) / curvatures[cell])
            activity[cell] += step
            _update_residuals(index, cell, step, weights, residuals)
            gain += 0.5 * curvatures[cell] * step * step
        if gain < TOLERANCE:
            break


@inline
def _gradient(index: InfluenceIndex, cell: int, residuals: np.ndarray) -> float:
    return index.sparsity + row_dot(index.pois_of_cell, cell, residuals)


@inline
def _update_residuals(
    index: InfluenceIndex, cell: int, step: float, weights: np.ndarray, residuals: np.ndarray
) -> None:
    if step:
        influence = index.pois_of_cell
        for entry in entries(influence, cell):
            poi = influence.columns[entry]
            residuals[poi] += step * influence.values[entry] * weights[poi]
