"""Train GeoMF by alternating least squares for the factors with descent for the activity."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geoie.models.baselines.common.least_squares import LeastSquares
from geoie.models.baselines.common.sparse import Csr, add_row, entries, row_dot
from geoie.models.baselines.geomf.activity import InfluenceIndex, fit_activity
from geoie.models.baselines.geomf.settings import GeoMFSettings
from geoie.runtime.compiling import kernel


class State(NamedTuple):
    users: np.ndarray  # P, (users, K)
    pois: np.ndarray  # Q, (POIs, K)
    activity: csr_array  # X, (users, cells)


def alternate(
    confidence: csr_array, influence: csr_array, settings: GeoMFSettings, seed: int
) -> Iterator[State]:
    """Yield the state after every sweep and every activity step. The objective never rises."""
    rng = np.random.default_rng(seed)
    users, pois = (rng.normal(0, 0.01, (size, settings.factors)) for size in confidence.shape)
    activity = csr_array((len(users), influence.shape[1]))
    index = InfluenceIndex.of(influence, settings.sparsity)
    by_user, by_poi = Csr.of(confidence), Csr.of(confidence.T)
    for _ in range(settings.rounds):
        x, y = active_cells_only(activity, influence)
        targets = confidence.copy()
        targets.data += 1 - targets.data * _at_visits(Csr.of(x), Csr.of(y), by_user, x.shape[1])
        for _ in range(settings.sweeps):
            rhs = targets @ pois - x @ (y.T @ pois)
            users = LeastSquares(pois, settings.ridge).solve(by_user, rhs)
            rhs = targets.T @ users - y @ (x.T @ users)
            pois = LeastSquares(users, settings.ridge).solve(by_poi, rhs)
            yield State(users, pois, activity)
        activity = fit_activity(users, pois, confidence, index, activity)
        yield State(users, pois, activity)


def active_cells_only(activity: csr_array, influence: csr_array) -> tuple[csr_array, csr_array]:
    """Drop from both matrices the cells in which no user is active, which are most cells."""
    cells = np.unique(activity.indices)
    return activity[:, cells], influence[:, cells]


@kernel
def _at_visits(activity: Csr, influence: Csr, visited: Csr, cell_count: int) -> np.ndarray:
    """Return x·y for each entry of `visited`: the user's activity times the POI's influence."""
    products, own = np.zeros(len(visited.columns)), np.zeros(cell_count)
    for user in range(len(visited.starts) - 1):
        add_row(activity, user, 1.0, own)
        for pair in entries(visited, user):
            products[pair] = row_dot(influence, visited.columns[pair], own)
        add_row(activity, user, -1.0, own)
    return products
