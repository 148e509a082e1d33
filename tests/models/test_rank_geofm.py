import numpy as np
import pytest
from models.literal import Dice, counts, distances, scores, sigmoid, town, visits_of
from numpy.testing import assert_allclose

import geoie
from geoie.models.baselines.rank_geofm import RankGeoFMSettings, _neighbourhoods


def neighbour_weights(km, k, weighting):
    weights = np.zeros(km.shape)
    for j, row in enumerate(km):
        for i in [i for i in np.argsort(row) if i != j][:k]:
            weights[j, i] = 1 / max(row[i], 0.5) if weighting == "floored" else 1 / (0.5 + row[i])
    return weights / weights.sum(1, keepdims=True)


def within(vector, radius):
    return vector * min(1, radius / np.linalg.norm(vector))


@pytest.mark.parametrize(
    ("weighting", "smooth", "max_draws"), [("floored", True, 1000), ("shifted", False, 4)]
)
def test_agrees_with_the_formulas(weighting, smooth, max_draws):
    visits = town(spread=0.007)
    settings = {"factors": 5, "neighbours": 4, "margin": 0.1, "radius": 0.5, "geography": 0.1}
    settings |= {"weighting": weighting, "smooth": smooth, "max_draws": max_draws}
    rate = 0.3 if smooth else 0.1
    model = geoie.create("rank-geofm", epochs=4, learning_rate=rate, **settings).fit(visits)

    c, w = counts(visits), neighbour_weights(distances(visits), 4, weighting)
    rng, (m, n), pairs = np.random.default_rng(0), c.shape, np.argwhere(c)
    (p, p_geo), q = rng.normal(0, 0.01, (2, m, 5)), rng.normal(0, 0.01, (n, 5))
    for _ in range(4):
        e, order, seed = w @ q, rng.permutation(len(pairs)), rng.integers(2**62)
        for pair in order:
            (u, j), dice = pairs[pair], Dice(seed, pair)
            s = q @ p[u] + e @ p_geo[u]
            for draws in range(1, min(n - 1, max_draws) + 1):
                i = dice.below(n)
                if c[u, j] > c[u, i] and s[j] < s[i] + 0.1:
                    z = s[i] + 0.1 - s[j]
                    delta = sum(1 / r for r in range(1, (n - 1) // draws + 1))
                    step = rate * delta * (sigmoid(z) * (1 - sigmoid(z)) if smooth else 1)
                    p[u] += step * (q[j] - q[i])
                    p_geo[u] = within(p_geo[u] + step * (e[j] - e[i]), 0.05)
                    q[j], q[i] = within(q[j] + step * p[u], 0.5), within(q[i] - step * p[u], 0.5)
                    p[u] = within(p[u], 0.5)
                    break
    for vectors, radius in ((p, 0.5), (q, 0.5), (p_geo, 0.05)):
        assert np.linalg.norm(vectors, axis=1).max() == pytest.approx(radius)
    assert_allclose(scores(model), p @ q.T + p_geo @ (w @ q).T, atol=1e-5)


def test_a_poi_is_not_its_own_neighbour_among_many_on_one_spot():
    visits = visits_of([("u", "0")], {str(poi): (5, 5) for poi in range(9)})
    nearest, weights = _neighbourhoods(visits.catalogue.points, RankGeoFMSettings(neighbours=3))
    assert all(len(set(row) - {poi}) == 3 for poi, row in enumerate(nearest))
    assert_allclose(weights, 1 / 3)
