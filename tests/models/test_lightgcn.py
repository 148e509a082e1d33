"""LightGCN against its formulas, stated with dense matrices in float64."""

import numpy as np
import pytest
from models.literal import counts, scores, town
from numpy.testing import assert_allclose

import geoie
from geoie.models.baselines.common.vectors import pad_rows
from geoie.models.baselines.lightgcn import objective
from geoie.models.baselines.lightgcn.objective import Objective, priority_sample

TOWN = town()
VISITED = counts(TOWN) > 0
USERS, POIS = VISITED.shape
SETTINGS = {"factors": 3, "temperature": 0.3, "popularity": 0.6, "balance": 0.4, "min_visitors": 0}


def literal_scores(embeddings, layers):
    edges = np.block([[np.zeros((USERS, USERS)), VISITED], [VISITED.T, np.zeros((POIS, POIS))]])
    degrees = np.maximum(edges.sum(axis=1), 1)
    adjacency = edges / np.sqrt(np.outer(degrees, degrees))
    powers = [np.linalg.matrix_power(adjacency, layer) for layer in range(layers + 1)]
    final = np.mean(powers, axis=0) @ embeddings
    final /= np.maximum(np.linalg.norm(final, axis=1, keepdims=True), 1e-30)
    return final[:USERS] @ final[USERS:].T / 0.3 + 0.6 * np.log(np.maximum(VISITED.sum(0), 0.5))


def literal_gradient(embeddings, layers):
    """Differentiate the weighted mean log softmax of the visited pairs numerically."""
    weights = VISITED * VISITED.sum(axis=1, keepdims=True) ** -0.4

    def likelihood(embeddings):
        s = literal_scores(embeddings, layers)
        normalisers = np.log(np.exp(s[:, VISITED.any(axis=0)]).sum(axis=1, keepdims=True))
        return (weights * (s - normalisers)).sum() / weights.sum()

    steps = 1e-6 * np.eye(embeddings.size).reshape(-1, *embeddings.shape)
    differences = [likelihood(embeddings + step) - likelihood(embeddings - step) for step in steps]
    return np.reshape(differences, embeddings.shape) / 2e-6


def gradient_of(embeddings, rng, **settings):
    ours = Objective(TOWN.histories, POIS, geoie.create("lightgcn", **SETTINGS | settings).settings)
    return ours.gradient(*ours.directions(pad_rows(embeddings)), rng)[:, :3]


@pytest.mark.parametrize("layers", [0, 1, 3])
def test_the_gradient_agrees_with_finite_differences(layers, monkeypatch):
    monkeypatch.setattr(objective, "USERS_AT_ONCE", 5)
    monkeypatch.setattr(objective, "BLOCKS_AT_ONCE", 2)
    rng = np.random.default_rng(0)
    embeddings = rng.normal(size=(USERS + POIS, 3))
    ours = gradient_of(embeddings, rng, layers=layers)
    assert_allclose(ours, literal_gradient(embeddings, layers), rtol=1e-3, atol=1e-6)


def test_a_sampled_softmax_follows_the_full_one():
    rng = np.random.default_rng(0)
    embeddings = rng.normal(size=(USERS + POIS, 3))
    sampled = np.array([gradient_of(embeddings, rng, layers=1, negatives=14) for _ in range(100)])
    full = literal_gradient(embeddings, 1)
    assert sampled.std(axis=0).max() > 1e-4
    assert np.linalg.norm(sampled.mean(axis=0) - full) < 0.1 * np.linalg.norm(full)


def test_a_fit_equals_adam_on_the_formulas():
    model = geoie.create("lightgcn", epochs=4, layers=2, learning_rate=0.05, **SETTINGS).fit(TOWN)
    connected = np.concatenate([VISITED.any(axis=1), VISITED.any(axis=0)])[:, None]
    noise = np.random.default_rng(0).standard_normal((USERS + POIS, 3), np.float32)
    embeddings, mean, square = 0.1 * noise.astype(float) * connected, 0, 0
    for step in range(1, 5):
        gradient = literal_gradient(embeddings, 2)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        embeddings += 0.05 * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-12)
    assert_allclose(scores(model), literal_scores(embeddings, 2), atol=2e-3)


def test_a_priority_sample_is_unbiased():
    rng, weights = np.random.default_rng(0), np.array([1.0, 1, 2, 2, 3, 5, 8, 40])
    totals = np.zeros(len(weights))
    for _ in range(8000):
        drawn, adjusted = priority_sample(weights, 4, rng)
        assert len(set(drawn)) == 4
        totals[drawn] += adjusted
    assert_allclose(totals / 8000, weights, rtol=0.08)
