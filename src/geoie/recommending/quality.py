"""How good lists are, and the hold-out on which models check themselves."""

import numpy as np

from geoie.data.histories import Histories
from geoie.recommending.top import NO_POI


def hits(lists: np.ndarray, truth: Histories) -> np.ndarray:
    """Which listed POIs stand in the same row of `truth`."""
    relevant = np.append(truth.rows.astype(np.int64) << 32 | truth.pois, np.iinfo(np.int64).max)
    listed = np.arange(truth.size)[:, None] << 32 | lists
    return (relevant[np.searchsorted(relevant, listed)] == listed) & (lists != NO_POI)


def ndcg(hit: np.ndarray, relevant_counts: np.ndarray, k: int) -> np.ndarray:
    """Each row's nDCG at k. Every row must have a relevant POI."""
    gains = 1 / np.log2(np.arange(2, k + 2))
    found = (hit[:, :k] * gains[: hit.shape[1]]).sum(axis=1)
    return found / np.cumsum(gains)[np.minimum(relevant_counts, k) - 1]


def mean_ndcg(lists: np.ndarray, truth: Histories) -> float:
    """At the lists' full length, over the rows that have a relevant POI."""
    judged = truth.lengths > 0
    if not judged.any():
        return 0.0
    return float(ndcg(hits(lists, truth)[judged], truth.lengths[judged], lists.shape[1]).mean())


def hold_out(histories: Histories, share: float, seed: int, fold: int = 0) -> np.ndarray:
    """Marks about `share` of each person's POIs, but never their first.

    They are the POIs that the person found last. Each further `fold` marks the share before that.
    Without times, each visit falls at a random moment, so a POI visited often was found early.
    """
    rng = np.random.default_rng(seed)
    rows, lengths = histories.rows, histories.lengths
    ties = rng.random(len(rows))
    if histories.timed:
        order = np.lexsort((ties, histories.first_times, rows))
    else:
        order = np.argsort(rows + 0.999 * (1 - ties ** (1 / np.maximum(histories.counts, 1))))
    from_end = np.empty(len(rows), np.int32)
    from_end[order] = histories.starts[1:][rows] - 1 - np.arange(len(rows))
    rounding = rng.random(histories.size)
    low, high = (
        np.minimum(lengths * share * folds + rounding, lengths - 1).astype(np.int32)[rows]
        for folds in (fold, fold + 1)
    )
    return (low <= from_end) & (from_end < high)
