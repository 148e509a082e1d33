"""Ranking metrics. `lists` is always a matrix of POIs, one row for each row of `truth`."""

import numpy as np

from geoie.core.top_k import NO_POI
from geoie.data.histories import Histories


def hits(lists: np.ndarray, truth: Histories) -> np.ndarray:
    """Flag each listed POI that is in the same row of `truth`."""
    return (truth.find(np.arange(truth.size)[:, None], lists) >= 0) & (lists != NO_POI)


def ndcg(hit: np.ndarray, relevant_counts: np.ndarray, k: int) -> np.ndarray:
    """Return each row's nDCG at k, given `hits`. Every row must have a relevant POI."""
    gains = 1 / np.log2(np.arange(2, k + 2))
    found = (hit[:, :k] * gains[: hit.shape[1]]).sum(axis=1)
    return found / np.cumsum(gains)[np.minimum(relevant_counts, k) - 1]


def mean_ndcg(lists: np.ndarray, truth: Histories) -> float:
    """Return the mean nDCG at the lists' full length, over the rows that have a relevant POI."""
    judged = truth.lengths > 0
    if not judged.any():
        return 0.0
    return float(ndcg(hits(lists, truth)[judged], truth.lengths[judged], lists.shape[1]).mean())
