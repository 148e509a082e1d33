"""Ranking metrics of one set of recommendation lists.

`lists` is always an array of shape (scored users, list length) that holds rows of the catalogue.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl

from geoie.core.metrics import hits, ndcg
from geoie.core.top_k import NO_POI
from geoie.data.histories import Histories
from geoie.evaluation.cutoffs import CUTOFFS, MAIN_CUTOFF
from geoie.evaluation.task import Task
from geoie.geo.sphere import distance_km

MAIN_METRIC = f"ndcg@{MAIN_CUTOFF}"
MEASURES = ("precision", "recall", "ndcg")
# The lower bound of each slice.
HISTORY_SLICES = {"1-4 POIs": 1, "5-19 POIs": 5, "20-49 POIs": 20, "50+ POIs": 50}
DISTANCE_SLICES = {"under 2 km": 0, "2-10 km": 2, "10-100 km": 10, "100+ km": 100}


def accuracy(
    lists: np.ndarray, truth: Histories, cutoffs: Iterable[int] = CUTOFFS
) -> dict[str, np.ndarray]:
    """Return each user's value of each measure at each cut-off. Every user must have a target."""
    hit, relevant = hits(lists, truth), truth.lengths
    values = {}
    for k in cutoffs:
        found = hit[:, :k].sum(axis=1)
        values[f"precision@{k}"] = found / k
        values[f"recall@{k}"] = found / relevant
        values[f"ndcg@{k}"] = ndcg(hit, relevant, k)
    return values


def beyond_accuracy(lists: np.ndarray, task: Task) -> dict[str, float]:
    """Return the catalogue coverage and the popularity bias at the main cut-off.

    The bias is the mean number of visitors of the listed POIs, divided by that of the targets.
    """
    listed = lists[:, : task.cutoffs.main]
    listed, visitors = listed[listed != NO_POI], task.visitors
    return {
        "coverage": float(np.isin(task.training_pois, listed).mean()),
        # A target that is unseen in training counts as having one visitor.
        "popularity_bias": float(
            visitors[listed].sum() / max(len(listed), 1) / visitors[task.truth.pois].clip(1).mean()
        ),
    }


def category_shares(pois: np.ndarray, task: Task) -> np.ndarray:
    """Return the share of `pois` that has each main category's code, ignoring NO_POI."""
    codes, size = task.catalogue.category_codes, len(task.catalogue.category_names) + 1
    counts = np.bincount(codes[pois[pois != NO_POI]], minlength=size)
    return counts / max(int(counts.sum()), 1)


def slice_masks(task: Task) -> dict[tuple[str, str], np.ndarray]:
    """Return a mask over the targets for each (kind of slice, slice) that has any."""
    kinds = {
        "history": (HISTORY_SLICES, task.history.lengths[task.truth.rows]),
        "distance": (DISTANCE_SLICES, _km_from_usual_area(task)),
    }
    masks: dict[tuple[str, str], np.ndarray] = {}
    for kind, (bounds, values) in kinds.items():
        bins = np.digitize(values, list(bounds.values())) - 1
        masks |= {(kind, name): bins == index for index, name in enumerate(bounds)}
    return {key: mask for key, mask in masks.items() if mask.any()}


def _km_from_usual_area(task: Task) -> np.ndarray:
    """Return the distance from each target to its user's usual area.

    That area is the visited POI nearest to the median of the user's POIs. The median itself may lie
    between two cities, where the user has never been.
    """
    points, rows = task.catalogue.points, task.history.rows
    visited = points[task.history.pois]
    medians = pl.DataFrame(visited, orient="row").group_by(row=pl.Series(rows)).median()
    distances = np.linalg.norm(visited - medians.sort("row").drop("row").to_numpy()[rows], axis=1)
    usual = visited[np.lexsort((distances, rows))[task.history.starts[:-1]]]
    return distance_km(points[task.truth.pois], usual[task.truth.rows])
