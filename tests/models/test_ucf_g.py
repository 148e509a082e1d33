from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from models.literal import bare_scores, counts, distances, scores, town, visits_of
from numpy.testing import assert_allclose

import geoie
from geoie.models import power_law as fitting


def power_law(visited, km, bin_km):
    bins = Counter(
        int(km[i, j] / bin_km) for row in visited for i, j in combinations(np.flatnonzero(row), 2)
    )
    points = [(np.log10(k * bin_km), np.log10(n / bins.total())) for k, n in bins.items() if k]
    design = [(1, x) for x, _ in points] + list(np.sqrt(0.1) * np.eye(2))
    intercept, slope = np.linalg.lstsq(design, [y for _, y in points] + [0, 0])[0]
    return 10**intercept, slope


def literal_scores(own, others, km, scale, power):
    cosines = [(own & other).sum() / np.sqrt(own.sum() * other.sum()) for other in others]
    alike = np.array(cosines) @ others
    close = np.prod(scale * np.maximum(km[own], 0.01) ** power, axis=0)
    return 0.7 * alike / alike[~own].max() + 0.3 * close / close[~own].max()


@pytest.mark.parametrize(("spread", "bin_km"), [(0.02, 0.1), (0.5, 1.0)])
def test_agrees_with_the_formulas(spread, bin_km):
    visits = town(users=30, pois=60, visits=300, spread=spread)
    model = geoie.create("ucf-g", geography=0.3).fit(visits)
    visited, km = counts(visits) > 0, distances(visits)
    scale, power = power_law(visited, km, bin_km)
    assert model.facts == {"power": pytest.approx(power), "bin_km": bin_km}
    for user, found in enumerate(scores(model)):
        own = visited[user]
        expected = literal_scores(own, np.delete(visited, user, 0), km, scale, power)
        assert_allclose(found[~own], expected[~own], rtol=2e-4)

    own = np.isin(np.arange(60), [2, 7])
    expected = literal_scores(own, visited, km, scale, power)
    assert_allclose(bare_scores(model, [2, 7])[~own], expected[~own], rtol=2e-4)


def test_a_long_history_does_not_underflow():
    visits = town(users=1, pois=700, visits=600, spread=1)
    model = geoie.create("ucf-g").fit(visits)
    own = counts(visits)[0] > 0
    logs = np.log(distances(visits)[own][:, ~own]).sum(0)
    listed = model.recommend(k=700)["poi"].to_list()
    assert model.facts["power"] * np.ptp(logs) < -110  # e to this is 0 as a single float
    in_order = logs[np.searchsorted(visits.catalogue.ids.filter(~own).to_numpy(), listed)]
    assert (np.diff(in_order) > -0.01).all()


def test_sampled_pairs_give_about_the_same_power(monkeypatch):
    visits = town(users=3, pois=900, visits=1500)
    exact = geoie.create("ucf-g").fit(visits).facts["power"]
    monkeypatch.setattr(fitting, "LONGEST_HISTORY", 250)
    sampled = geoie.create("ucf-g").fit(visits).facts["power"]
    assert sampled != exact
    assert sampled == pytest.approx(exact, rel=0.2)


def test_says_when_it_assumes_a_power(caplog):
    visits = visits_of([("u", "a"), ("u", "b")], {"a": (1, 1), "b": (1, 1.1)})
    with caplog.at_level("INFO", "geoie"):
        assert geoie.create("ucf-g").fit(visits).facts["power"] == -1
    assert "a power of -1 is assumed" in caplog.text
