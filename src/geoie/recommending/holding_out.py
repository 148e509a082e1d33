"""The visits that a model hides from itself, to stand in for the future."""

import numpy as np

from geoie.data.histories import Histories

# Without times, POIs in one cell are taken to have been found on one outing, mostly. Hiding only
# a part of an outing would teach that people go next door to where they have been.
OUTING_KM, ON_AN_OUTING = 1.0, 0.75
_CELL_HASH = np.array([0x2545F491, 0x9E3779B97F4A7, 0x5851F42D4C957F2D])


def hold_out(
    histories: Histories, points: np.ndarray, share: float, seed: int, fold: int = 0
) -> np.ndarray:
    """Marks about `share` of each person's POIs, but never their first.

    They are the POIs that the person found last. Each further `fold` marks the share before that.
    """
    rng = np.random.default_rng(seed)
    rows, lengths = histories.rows, histories.lengths
    ties = rng.random(len(rows))
    if histories.timed:
        order = np.lexsort((ties, histories.first_times, rows))
    else:
        order = np.argsort(rows + 0.999 * _imagined_times(histories, points, rng) + 1e-4 * ties)
    from_end = np.empty(len(rows), np.int32)
    from_end[order] = histories.starts[1:][rows] - 1 - np.arange(len(rows))
    rounding = rng.random(histories.size)
    low, high = (
        np.minimum(lengths * share * folds + rounding, lengths - 1).astype(np.int32)[rows]
        for folds in (fold, fold + 1)
    )
    return (low <= from_end) & (from_end < high)


def _imagined_times(
    histories: Histories, points: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """From 0 to 1. Each visit falls at a random moment, so a POI visited often was found early."""
    cells = (np.floor(points / OUTING_KM).astype(np.int64) * _CELL_HASH).sum(axis=1)
    outings = np.unique(cells[histories.pois] + histories.rows, return_inverse=True)[1]
    together, alone, choice = rng.random((3, len(outings)))
    moments = np.where(choice < ON_AN_OUTING, together[outings], alone)
    return 1 - moments ** (1 / np.maximum(histories.counts, 1))
