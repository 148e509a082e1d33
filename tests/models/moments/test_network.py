"""The network's kernels, against NumPy and finite differences."""

import numpy as np
import pytest

import geoie
from geoie.models.geoie.kernels import TILE
from geoie.models.moments.feature_names import DEFINITIONS, FEATURES, PRIOR, ROW_WIDTH
from geoie.models.network import Network
from geoie.models.network.training import Lists, add_gradients
from geoie.runtime.simd import aligned_zeros

MAX_LIST, UNITS = 40, 32


def output_of(linear, hidden, output, x):
    active, gate = np.split(x[:, : len(hidden)] @ hidden, 2, axis=1)
    return x @ linear + (active.clip(0) * (1 + gate)) @ output


def random_rows(count, rng):
    rows = np.zeros((count, ROW_WIDTH), np.float32)
    rows[:, : len(FEATURES)] = rng.random((count, len(FEATURES)))
    return rows


def test_predictions_follow_the_formula(model):
    network, rows = model.moments.network, random_rows(300, np.random.default_rng(0))
    logged, prior = rows.astype(float), 0
    for column, (name, feature) in enumerate(DEFINITIONS.items()):
        if feature.log_offset:
            logged[:, column] = np.log1p(rows[:, column] / feature.log_offset)
        prior += PRIOR.get(name, 0) * logged[:, column]
    lowest, highest, mean, inverse_deviation = network.inputs[2:]
    x = (logged.clip(lowest, highest) - mean) * inverse_deviation
    expected = prior + output_of(*network[1:], x)
    np.testing.assert_allclose(network.predict(rows), expected, 1e-3, 1e-2)


def test_gradients_equal_finite_differences():
    rng, starts = np.random.default_rng(0), np.array([0, 7, 9, 9 + MAX_LIST])
    network, gradients = (Network.zeros(len(FEATURES), UNITS) for _ in range(2))
    for array in network[1:]:
        array[:] = rng.normal(0, 0.2, array.shape)
    x, offsets = random_rows(starts[-1] + TILE, rng), rng.normal(size=starts[-1]).astype(np.float32)
    buffers = aligned_zeros(MAX_LIST + TILE, 2 * UNITS), aligned_zeros(ROW_WIDTH, 2 * UNITS)
    labels = rng.random(starts[-1], np.float32) * (rng.random(starts[-1]) < 0.3)
    add_gradients(network, Lists(starts, x, offsets, labels), np.arange(3), *buffers, gradients)

    def loss(parameters):
        scores = np.split(output_of(*parameters, x[:-TILE].astype(float)) + offsets, starts[1:-1])
        return labels @ np.concatenate([np.logaddexp.reduce(each) - each for each in scores])

    for number, gradient in enumerate(gradients[1:]):
        step = 1e-6 * rng.normal(size=gradient.shape)
        up, down = (
            loss(
                [each + sign * step if n == number else each for n, each in enumerate(network[1:])]
            )
            for sign in (1, -1)
        )
        assert (gradient * step).sum() == pytest.approx((up - down) / 2, rel=5e-3)


def test_a_stored_network_follows_its_features_by_name(model):
    network = model.moments.network
    moved = Network.from_arrays(network.to_arrays(FEATURES), FEATURES[::-1])
    np.testing.assert_equal(moved.hidden[: len(FEATURES)][::-1], network.hidden[: len(FEATURES)])
    with pytest.raises(geoie.GeoIEError, match="unknown feature routine"):
        Network.from_arrays(network.to_arrays(FEATURES), FEATURES[:-1])
