"""Choosing the visits that a model holds out during training, as a stand-in for the future."""

import numpy as np

from geoie.data.histories import Histories

# Without times, a person's POIs in one grid cell were probably visited on one outing, and are
# mostly held out together. Splitting an outing would teach that people go next door to where they
# have been. A log without returns holds reviews or favourites, which come in outings less often.
OUTING_KM, OUTING_KM_WITHOUT_RETURNS, ON_AN_OUTING = 1.0, 0.2, 0.75


def hold_out(
    histories: Histories, points: np.ndarray, share: float, seed: int, fold: int = 0
) -> np.ndarray:
    """Flag the entries of `histories` to hold out: about `share` of each person's POIs.

    They are the POIs that the person first visited last, but never their very first one. Fold 1 is
    the share before those, and so on. Without times, the order of first visits is simulated.
    """
    rng = np.random.default_rng(seed)
    rows, lengths = histories.rows, histories.lengths
    ties = rng.random(len(rows))
    if histories.timed:
        order = np.lexsort((ties, histories.first_times, rows))
    else:
        order = np.argsort(rows + 0.999 * _simulated_times(histories, points, rng) + 1e-4 * ties)
    from_end = np.empty(len(rows), np.int32)
    from_end[order] = histories.starts[1:][rows] - 1 - np.arange(len(rows))
    rounding = rng.random(histories.size)
    low, high = (
        np.minimum(lengths * share * folds + rounding, lengths - 1).astype(np.int32)[rows]
        for folds in (fold, fold + 1)
    )
    return (low <= from_end) & (from_end < high)


def _simulated_times(
    histories: Histories, points: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw a time from 0 to 1 for each entry's first visit.

    Each visit falls at a random moment, so a POI with many visits tends to get an early first one.
    """
    returns = np.count_nonzero(histories.counts > 1) > 0.05 * len(histories.counts)
    cell_km = OUTING_KM if returns else OUTING_KM_WITHOUT_RETURNS
    outings = histories.by_cell(points, cell_km)
    together, alone, choice = rng.random((3, len(outings)))
    moments = np.where(choice < ON_AN_OUTING, together[outings], alone)
    return 1 - moments ** (1 / np.maximum(histories.counts, 1))
