"""popular, nearby, rp3beta, ease and ials against their formulas."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models.literal import bare_scores, counts, distances, scores, town
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

import geoie
from geoie.models.baselines.common.least_squares import LeastSquares
from geoie.models.baselines.common.sparse import Csr


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1, "blas"):  # its threads only slow the many small systems here
        yield


def test_popular_counts_visitors_not_visits():
    visits = town()
    assert (scores(geoie.create("popular").fit(visits)) == (counts(visits) > 0).sum(0)).all()


@pytest.mark.parametrize("spread", [0.02, 60])
def test_nearby(spread):
    visits = town(spread=spread)
    model = geoie.create("nearby", popularity=0.7, steepness=1.5, scale_km=2).fit(visits)
    visited = counts(visits) > 0
    decay = (1 + np.maximum(distances(visits), 0.01) / 2) ** -1.5
    expected = [visited.sum(0) ** 0.7 * decay[row].mean(0) for row in visited]
    assert_allclose(scores(model), expected, rtol=1e-4)


def walk_similarity(visited, alpha, beta):
    visitors, lengths = visited.sum(0), visited.sum(1)
    similar = np.zeros((len(visitors), len(visitors)))
    for i, j in np.ndindex(similar.shape):
        for user in np.flatnonzero(visited[:, i] & visited[:, j] & (i != j)):
            similar[i, j] += visitors[j] ** -beta * (visitors[i] * lengths[user]) ** -alpha
    return similar


@pytest.mark.parametrize("normalise", [False, True])
@pytest.mark.parametrize("neighbours", [0, 1000])
def test_rp3beta(neighbours, normalise):
    visits = town(users=25, pois=40, visits=70)
    settings = {"alpha": 0.8, "beta": 0.3, "neighbours": neighbours, "normalise": normalise}
    model = geoie.create("rp3beta", **settings).fit(visits)
    visited = counts(visits) > 0
    similar = walk_similarity(visited, 0.8, 0.3)
    if normalise:
        similar /= np.maximum(similar.sum(1, keepdims=True), 1e-300)
    expected = visited @ similar
    expected = np.where(expected > 0, expected, -1 / (1 + visited.sum(0)))
    assert (expected < 0).any()
    assert_allclose(scores(model), expected, rtol=1e-4)


def test_rp3beta_keeps_the_largest_of_each_row():
    visits = town()
    model = geoie.create("rp3beta", alpha=1, beta=0.6, neighbours=3, normalise=True).fit(visits)
    similar = walk_similarity(counts(visits) > 0, 1.0, 0.6)
    for poi in np.flatnonzero(similar.any(1)):
        found, largest = bare_scores(model, [poi]), np.sort(similar[poi])[-3:]
        assert_allclose(np.sort(similar[poi, found > 0]), largest)
        assert_allclose(found[found > 0], similar[poi, found > 0] / largest.sum(), rtol=1e-5)


@pytest.mark.parametrize(("users", "pois"), [(12, 20), (20, 12), (140, 150), (150, 140)])
def test_ease_is_a_ridge_regression_for_each_poi(users, pois):
    visits = town(users, pois, visits=6 * users)
    model = geoie.create("ease", ridge=3, min_visitors=0).fit(visits)
    visited = (counts(visits) > 0).astype(float)
    weights = np.zeros((pois, pois))
    for poi in range(pois):
        rest = np.arange(pois) != poi
        others = visited[:, rest]
        weights[rest, poi] = best_rows(others, np.ones((1, users)), [visited[:, poi]], 3)[0]
    assert_allclose(scores(model), visited @ weights, atol=2e-5)
    assert_allclose(bare_scores(model, [1, 4]), weights[[1, 4]].sum(0), atol=2e-5)

    fresh = model.recommend("u000", visited=[f"p{pois - 2:03}"], k=pois, include_visited=True)
    visited[0, pois - 2] = 1
    assert_allclose(fresh.sort("poi")["score"], visited[0] @ weights, atol=2e-5)


def test_ease_refuses_what_it_cannot_hold():
    with pytest.raises(geoie.GeoIEError, match=r"needs .* GB .* max_gb"):
        geoie.create("ease", max_gb=1e-6).fit(town())


def best_rows(fixed, weights, targets, ridge):
    penalty = ridge * np.eye(fixed.shape[1])
    return np.array(
        [
            np.linalg.solve(fixed.T * weight @ fixed + penalty, fixed.T * weight @ target)
            for weight, target in zip(weights, targets, strict=True)
        ]
    )


@pytest.mark.parametrize("confidence", ["constant", "log"])
def test_ials_ends_where_each_side_is_best_for_the_other(confidence):
    visits = town()
    settings = {"factors": 3, "ridge": 2, "alpha": 4, "confidence": confidence, "sweeps": 200}
    model = geoie.create("ials", threads=1, **settings).fit(visits)
    visited, pois = counts(visits) > 0, model.arrays["pois"].astype(float)
    weights = 1 + 4 * (np.log1p(counts(visits)) if confidence == "log" else visited)
    users = best_rows(pois, weights, visited, 2)
    assert_allclose(scores(model), users @ pois.T, atol=1e-5)
    assert_allclose(pois, best_rows(users, weights.T, visited.T, 2), atol=5e-3)
    assert abs(pois).max() > 0.3


@given(st.integers(1, 8), st.integers(1, 12), st.floats(0, 1), st.integers(0, 99))
def test_least_squares_with_more_or_fewer_entries_than_factors(factors, size, density, seed):
    rng = np.random.default_rng(seed)
    fixed, targets = rng.normal(size=(size, factors)), rng.normal(size=(5, size))
    extra = rng.uniform(0, 30, (5, size)) * (rng.random((5, size)) < density)
    found = LeastSquares(fixed, 0.1).solve(Csr.of(csr_array(extra)), (1 + extra) * targets @ fixed)
    assert_allclose(found, best_rows(fixed, 1 + extra, targets, 0.1), atol=1e-8)
