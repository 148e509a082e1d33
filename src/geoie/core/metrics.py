"""How good lists are."""

import numpy as np

from geoie.core.top_k import NO_POI
from geoie.data.histories import Histories, pair_keys


def hits(lists: np.ndarray, truth: Histories) -> np.ndarray:
    """Which listed POIs stand in the same row of `truth`."""
    relevant = np.append(pair_keys(truth.rows, truth.pois), np.iinfo(np.int64).max)
    listed = pair_keys(np.arange(truth.size)[:, None], lists)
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
