"""GeoMF's second step: each user's activity in the map cells, X, with the factors fixed."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from geoie.models.baselines.common.sparse import Rows, add_row, entries, row_product
from geoie.recommending.model import SCORES_AT_ONCE
from geoie.runtime.compiling import inline, kernel, subroutine
from geoie.runtime.threads import parallel_map, slices

MAX_PASSES = 30
SETTLED = 1e-5  # a pass that lowers the objective by less than about this is the last


class Ground(NamedTuple):
    """The influence Y both ways round, and bounds that rule most cells out unseen.

    The gradient in a cell is λ + Σ y·residual over its POIs. It can be negative only if one of
    those residuals is below -λ / Σ y, the cell's bar.
    """

    cells_of_poi: Rows
    pois_of_cell: Rows
    cell_bars: np.ndarray
    poi_bars: np.ndarray  # the highest bar among each POI's cells
    sparsity: float

    @classmethod
    def of(cls, influence: csr_array, sparsity: float) -> "Ground":
        cell_bars = -sparsity / influence.sum(axis=0)
        poi_bars = np.full(influence.shape[0], -np.inf)
        entries = influence.tocoo()
        np.maximum.at(poi_bars, entries.row, cell_bars[entries.col])
        return cls(Rows.of(influence), Rows.of(influence.T), cell_bars, poi_bars, sparsity)


def fit_activity(
    users: np.ndarray, pois: np.ndarray, confidence: csr_array, ground: Ground, before: csr_array
) -> csr_array:
    """Coordinate descent from `before`, so that stopping at any point leaves it no worse."""

    def fit(rows: slice) -> csr_array:
        taste = users[rows] @ pois.T
        found = _fit_block(taste, Rows.of(confidence[rows]), ground, Rows.of(before[rows]))
        return Rows(*found).matrix(before.shape[1])

    size = min(max(SCORES_AT_ONCE // len(pois), 1), 256)
    return vstack(parallel_map(fit, slices(len(users), size)), "csr")


@kernel
def _fit_block(
    taste: np.ndarray, confidence: Rows, ground: Ground, before: Rows
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    cell_count = len(ground.cell_bars)
    weights, activity = np.ones(taste.shape[1]), np.zeros(cell_count)
    seen_by, cells = np.full(cell_count, -1), np.empty(cell_count, np.int32)
    curvatures = np.empty(cell_count)
    starts = np.zeros(len(taste) + 1, np.int64)
    kept_cells, kept_values = [], []
    for row in range(len(taste)):
        residuals = taste[row]  # weight · (score - target), one a POI
        for entry in entries(confidence, row):
            poi = confidence.columns[entry]
            weights[poi] = 1 + confidence.values[entry]
            residuals[poi] = weights[poi] * (residuals[poi] - 1)
        count = _open_cells(ground, residuals, seen_by, row, cells)

        add_row(before, row, 1.0, activity)
        _descend(ground, cells[:count], weights, residuals, activity, curvatures)
        for cell in cells[:count]:
            if activity[cell] > 0:
                kept_cells.append(cell)
                kept_values.append(activity[cell])
            activity[cell] = 0
        starts[row + 1] = len(kept_cells)

        for entry in entries(before, row):
            activity[before.columns[entry]] = 0
        for entry in entries(confidence, row):
            weights[confidence.columns[entry]] = 1
    return starts, np.array(kept_cells), np.array(kept_values)


@subroutine
def _open_cells(
    ground: Ground, residuals: np.ndarray, seen_by: np.ndarray, row: int, cells: np.ndarray
) -> int:
    """Lists the cells whose gradient is negative at X = 0. All others are 0 at the optimum."""
    count = 0
    for poi in range(len(residuals)):
        if residuals[poi] < ground.poi_bars[poi]:
            for entry in entries(ground.cells_of_poi, poi):
                cell = ground.cells_of_poi.columns[entry]
                if seen_by[cell] != row and residuals[poi] < ground.cell_bars[cell]:
                    seen_by[cell] = row
                    if _gradient(ground, cell, residuals) < 0:
                        cells[count] = cell
                        count += 1
    return count


@subroutine
def _descend(
    ground: Ground,
    cells: np.ndarray,
    weights: np.ndarray,
    residuals: np.ndarray,
    activity: np.ndarray,
    curvatures: np.ndarray,
) -> None:
    felt = ground.pois_of_cell
    for cell in cells:
        curvatures[cell] = 0
        for entry in entries(felt, cell):
            curvatures[cell] += weights[felt.columns[entry]] * felt.values[entry] ** 2
        _shift(ground, cell, activity[cell], weights, residuals)
    for _ in range(MAX_PASSES):
        gain = 0.0
        for cell in cells:
            step = max(-activity[cell], -_gradient(ground, cell, residuals) / curvatures[cell])
            activity[cell] += step
            _shift(ground, cell, step, weights, residuals)
            gain += 0.5 * curvatures[cell] * step * step
        if gain < SETTLED:
            break


@inline
def _gradient(ground: Ground, cell: int, residuals: np.ndarray) -> float:
    return ground.sparsity + row_product(ground.pois_of_cell, cell, residuals)


@inline
def _shift(
    ground: Ground, cell: int, step: float, weights: np.ndarray, residuals: np.ndarray
) -> None:
    if step:
        felt = ground.pois_of_cell
        for entry in entries(felt, cell):
            poi = felt.columns[entry]
            residuals[poi] += step * felt.values[entry] * weights[poi]
