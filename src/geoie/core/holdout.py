"""Choosing the visits that a model holds out during training, as a stand-in for the future."""

import numpy as np

from geoie.data.histories import Histories

# Without times, a person's POIs in one grid cell were probably visited on one outing, and are
# mostly held out together. Splitting an outing would imply that people go next door to where they
# have been. A log without returns holds reviews or favourites, which come in outings less often.
OUTING_KM, OUTING_KM_WITHOUT_RETURNS, ON_AN_OUTING = 1.0, 0.2, 0.75


def hold_out(histories: Histories, points: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Flag the entries of `histories` to hold out: about `share` of each person's POIs."""
    return fold_numbers(histories, points, share, seed, 1) == 0


def fold_numbers(
    histories: Histories, points: np.ndarray, share: float, seed: int, folds: int
) -> np.ndarray:
    """Give each entry the number of the fold that holds it out, or `folds` if none does.

    Fold 0 is the `share` of a person's POIs that they first visited last, fold 1 the share before
    those, and so on. Their very first POI is in no fold. Without times, the order is simulated.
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
    rounding, numbers = rng.random(histories.size), np.zeros(len(rows), np.int8)
    for count in range(1, folds + 1):
        held = np.minimum(lengths * share * count + rounding, lengths - 1).astype(np.int32)
        numbers += from_end >= held[rows]
    return numbers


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
