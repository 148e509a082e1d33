"""GeoMF's training: least squares for the factors and descent for the activity, in turn."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geoie.models.baselines.common.least_squares import LeastSquares
from geoie.models.baselines.common.sparse import Rows, add_row, entries, row_product
from geoie.models.baselines.geomf.activity import Ground, fit_activity
from geoie.models.baselines.geomf.settings import GeoMFSettings
from geoie.runtime.compiling import kernel


class State(NamedTuple):
    users: np.ndarray  # P
    pois: np.ndarray  # Q
    activity: csr_array  # X


def alternate(
    confidence: csr_array, influence: csr_array, settings: GeoMFSettings, seed: int
) -> Iterator[State]:
    """The state after every sweep and every activity step. The objective never rises."""
    rng = np.random.default_rng(seed)
    users, pois = (rng.normal(0, 0.01, (size, settings.factors)) for size in confidence.shape)
    activity = csr_array((len(users), influence.shape[1]))
    ground = Ground.of(influence, settings.sparsity)
    by_user, by_poi = Rows.of(confidence), Rows.of(confidence.T)
    for _ in range(settings.rounds):
        x, y = in_use(activity, influence)
        targets = confidence.copy()
        targets.data += 1 - targets.data * _at_visits(Rows.of(x), Rows.of(y), by_user, x.shape[1])
        for _ in range(settings.sweeps):
            sides = targets @ pois - x @ (y.T @ pois)
            users = LeastSquares(pois, settings.ridge).solve(by_user, sides)
            sides = targets.T @ users - y @ (x.T @ users)
            pois = LeastSquares(users, settings.ridge).solve(by_poi, sides)
            yield State(users, pois, activity)
        activity = fit_activity(users, pois, confidence, ground, activity)
        yield State(users, pois, activity)


def in_use(activity: csr_array, influence: csr_array) -> tuple[csr_array, csr_array]:
    """Both without the cells where nobody is active, which are most."""
    cells = np.unique(activity.indices)
    return activity[:, cells], influence[:, cells]


@kernel
def _at_visits(activity: Rows, influence: Rows, visited: Rows, cell_count: int) -> np.ndarray:
    """x·y for each visited pair."""
    products, own = np.zeros(len(visited.columns)), np.zeros(cell_count)
    for user in range(len(visited.starts) - 1):
        add_row(activity, user, 1.0, own)
        for pair in entries(visited, user):
            products[pair] = row_product(influence, visited.columns[pair], own)
        add_row(activity, user, -1.0, own)
    return products
