import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models.literal import counts, haversine, scores, town
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from scipy.sparse import csr_array

import geoie
from geoie.models.baselines.geomf import activity
from geoie.models.baselines.geomf.alternation import alternate
from geoie.models.baselines.geomf.cells import influence
from geoie.models.baselines.geomf.settings import GeoMFSettings


def confidence(visits, epsilon):
    return np.log10(1 + counts(visits) * 10.0**epsilon)


def literal_influence(catalogue, cell_km, bandwidth_km, reach_km):
    """Tries every cell of the globe."""
    bands, centres = int(np.ceil(np.pi * 6371 / cell_km)), []
    for lat in (np.arange(bands) + 0.5) * 180 / bands - 90:
        columns = max(round(2 * bands * np.cos(np.radians(lat))), 1)
        centres += [(lat, (column + 0.5) * 360 / columns) for column in range(columns)]
    km = haversine(catalogue.lat[:, None], catalogue.lon[:, None], *np.array(centres).T)
    y = np.exp(-(km**2) / (2 * bandwidth_km**2)) * (km <= reach_km)
    return y[:, y.any(0)]


@pytest.mark.parametrize("centre", [(48, 11), (0, 180), (-30, 0), (89, 0), (-89, 50)])
def test_cells_anywhere_on_the_globe(centre):
    catalogue = town(centre=centre, spread=4).catalogue
    found = influence(catalogue, 300, 200, 650).toarray()
    assert_allclose(found, literal_influence(catalogue, 300, 200, 650), atol=1e-9)


def least_squares(fixed, weights, targets, ridge):
    """Each row as a plain regression, the penalty being further equations."""
    penalty, zeros = np.sqrt(ridge) * np.eye(fixed.shape[1]), np.zeros(fixed.shape[1])
    return np.array(
        [
            np.linalg.lstsq(np.vstack([root[:, None] * fixed, penalty]), [*root * goal, *zeros])[0]
            for root, goal in zip(np.sqrt(weights), targets, strict=True)
        ]
    )


def best_activity(y, weight, goal, sparsity):
    """Non-negative least squares. One heavy, distant equation stands for the linear penalty."""
    root, slight = np.sqrt(weight), 1e-4
    design = np.vstack([root[:, None] * y, np.full(y.shape[1], slight)])
    return nnls(design, np.append(root * goal, -sparsity / slight), maxiter=10_000)[0]


def test_agrees_with_the_formulas(monkeypatch):
    # Kernels fix their constants when compiled, so the descent is repeated to reach the optimum.
    def converge(users, pois, extra, index, found):
        for _ in range(150):
            found = activity.fit_activity(users, pois, extra, index, found)
        return found

    monkeypatch.setattr("geoie.models.baselines.geomf.alternation.fit_activity", converge)
    visits = town(spread=4)
    settings = {"factors": 3, "ridge": 2, "sparsity": 1.5, "confidence": 4, "cell_km": 300}
    model = geoie.create("geomf", rounds=2, sweeps=2, **settings).fit(visits)

    rng = np.random.default_rng(0)
    visited, weights = counts(visits) > 0, 1 + confidence(visits, 4)
    y = literal_influence(visits.catalogue, 300, 180, 600)
    p, q = (rng.normal(0, 0.01, (size, 3)) for size in visited.shape)
    x = np.zeros((len(p), y.shape[1]))
    for _ in range(2):
        for _ in range(2):
            p = least_squares(q, weights, visited - x @ y.T, 2)
            q = least_squares(p, weights.T, (visited - x @ y.T).T, 2)
        rows = zip(weights, visited - p @ q.T, strict=True)
        x = np.array([best_activity(y, weight, goal, 1.5) for weight, goal in rows])
    assert (x @ y.T).max() > 0.3
    assert_allclose(scores(model), p @ q.T + x @ y.T, atol=1e-4)


@given(
    seed=st.integers(0, 99),
    factors=st.integers(1, 8),
    ridge=st.sampled_from([0.01, 1, 30]),
    sparsity=st.sampled_from([0, 0.1, 2, 20]),
    epsilon=st.sampled_from([0, 10, 100]),
    cell_km=st.sampled_from([0.2, 1, 5]),
)
def test_the_objective_never_rises(seed, factors, ridge, sparsity, epsilon, cell_km):
    visits = town(seed=seed)
    extra, visited = confidence(visits, epsilon), counts(visits) > 0
    y = influence(visits.catalogue, cell_km, 0.6 * cell_km, 2 * cell_km)
    settings = GeoMFSettings(factors=factors, ridge=ridge, sparsity=sparsity, rounds=3, sweeps=2)
    objective = []
    for p, q, x in alternate(csr_array(extra), y, settings, seed):
        assert (x.data > 0).all()
        errors = (1 + extra) * (visited - p @ q.T - (x @ y.T).toarray()) ** 2
        penalty = ridge / 2 * ((p**2).sum() + (q**2).sum()) + sparsity * x.sum()
        objective.append(errors.sum() / 2 + penalty)
    assert len(objective) == 9
    assert (np.diff(objective) <= 1e-9).all()
    assert objective[-1] < objective[0]
