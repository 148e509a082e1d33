import numpy as np
import pytest
from models.literal import counts, distances, haversine, scores, town
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal

import geoie

SETTINGS = {
    "radius_km": 2.5,
    "min_share": 0.15,
    "centre_power": 0.4,
    "factors": 4,
    "prior_shape": 6,
    "prior_scale": 0.3,
    "iterations": 12,
}


def poisson_factors(visits_to, rate):
    rng = np.random.default_rng(0)
    p, q = (0.5 * np.sqrt(rng.gamma(6, 0.3, (size, 4))) / 4 for size in visits_to.shape)
    seen, errors = visits_to > 0, []
    for t in range(12):
        errors.append(((visits_to - p @ q.T)[seen] ** 2).sum())
        if t and errors[-1] > errors[-2]:
            return p @ q.T, t
        step, f = rate * 10 / (10 + t), np.where(seen, visits_to / (p @ q.T) - 1, 0)
        p = np.maximum(p + step * (f @ q + 5 / p - 1 / 0.3), 1e-8)
        q = np.maximum(q + step * (f.T @ p + 5 / q - 1 / 0.3), 1e-8)
    return p @ q.T, 12


def clusters(own, km):
    left = sorted(np.flatnonzero(own), key=lambda poi: -own[poi])
    while left:
        members = [poi for poi in left if km[left[0], poi] <= 2.5]
        left = [poi for poi in left if poi not in members]
        if own[members].sum() >= max(0.15 * own.sum(), 2):
            yield members


def closeness(own, km, degrees):
    pulls, totals, logs = [], [], []
    for members in clusters(own, km):
        check_ins = np.repeat(degrees[members], own[members].astype(int), axis=0)
        mean, covariance = check_ins.mean(0), np.cov(check_ins.T) + 1e-6 * np.eye(2)
        pulls.append(1 / (1 + haversine(*mean, *degrees.T)))
        totals.append(len(check_ins) ** 0.4)
        logs.append(multivariate_normal(mean, covariance).logpdf(degrees))
    if not totals:
        return np.ones(len(own))
    return np.array(totals) / sum(totals) @ (np.array(pulls) * softmax(logs, axis=0))


@pytest.mark.parametrize(
    ("longitude", "rate", "stops_early"), [(11, 1e-4, False), (180, 1e-4, False), (11, 0.01, True)]
)
def test_agrees_with_the_formulas(longitude, rate, stops_early):
    visits = town(users=40, pois=40, visits=150, centre=(48, longitude))
    model = geoie.create("mgm-pfm", learning_rate=rate, **SETTINGS).fit(visits)
    visits_to, km = counts(visits), distances(visits)
    degrees = np.stack([visits.catalogue.lat, visits.catalogue.lon % 360], axis=1)
    assert {len(list(clusters(own, km))) for own in visits_to} >= {0, 1, 2}
    taste, iterations = poisson_factors(visits_to, rate)
    assert model.facts["iterations"] == iterations
    assert (iterations < 12) == stops_early
    assert_allclose(scores(model), taste * [closeness(c, km, degrees) for c in visits_to], 2e-4)
