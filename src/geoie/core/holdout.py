"""The visits that a model hides from itself, to stand in for the future."""

import numpy as np

from geoie.data.histories import Histories

# Without times, POIs in one cell are taken to have been found on one outing, mostly. Hiding only
# a part of an outing would teach that people go next door to where they have been.
# A log in which nobody returns is one of reviews or favourites, which come less in outings.
OUTING_KM, OUTING_KM_WITHOUT_RETURNS, ON_AN_OUTING = 1.0, 0.2, 0.75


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
    returns = np.count_nonzero(histories.counts > 1) > 0.05 * len(histories.counts)
    cell_km = OUTING_KM if returns else OUTING_KM_WITHOUT_RETURNS
    outings = histories.by_cell(points, cell_km)
    together, alone, choice = rng.random((3, len(outings)))
    moments = np.where(choice < ON_AN_OUTING, together[outings], alone)
    return 1 - moments ** (1 / np.maximum(histories.counts, 1))
