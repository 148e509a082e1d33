"""The network that scores a moment's candidates: a linear prior plus one gated hidden layer.

With x the logged and standardised features, a score is

    prior · (logged features) + linear · x + output · (relu(x A) ⊙ (1 + x B))

The gate lets the context scale a feature, as the time since a check-in scales the weight of
distance. On check-in data this ranks better than gradient-boosted trees, and trains in a tenth of
the time.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from geoie.errors import GeoIEError
from geoie.models.geoie.kernels import TILE, gather_matmul
from geoie.models.moments.feature_names import DEFINITIONS, FEATURES, PRIOR, ROW_WIDTH
from geoie.runtime.compiling import kernel, no_alloc_kernel, subroutine
from geoie.runtime.simd import (
    WIDTH,
    aligned_zeros,
    fma,
    load,
    log2,
    maximum,
    reduce_sum,
    splat,
    store,
    where_above,
)
from geoie.storage import schema
from geoie.storage.arrays import Arrays, pack_names, unpack_names
from geoie.storage.schema import Array

# The rows of `Network.inputs`. A feature is logged, clipped to its range in training, and scaled.
INVERSE_OFFSET, PRIOR_WEIGHT, LOWEST, HIGHEST, MEAN, INVERSE_DEVIATION = range(6)
SCHEMA: schema.Schema = {
    "inputs": Array("float32", (6, "features")),
    "linear": Array("float32", ("features",)),
    "hidden": Array("float32", ("features", "columns")),
    "output": Array("float32", ("units",)),
}


class Network(NamedTuple):
    inputs: np.ndarray  # (6, ROW_WIDTH)
    linear: np.ndarray  # (ROW_WIDTH,)
    hidden: np.ndarray  # (ROW_WIDTH, 2 · units): A and then B
    output: np.ndarray  # (units,)

    @classmethod
    def untrained(cls, units: int = WIDTH) -> Self:
        """Return a network that gives the prior alone."""
        inputs = aligned_zeros(6, ROW_WIDTH)
        for column, (name, feature) in enumerate(DEFINITIONS.items()):
            inputs[INVERSE_OFFSET, column] = feature.log_offset and 1 / feature.log_offset
            inputs[PRIOR_WEIGHT, column] = PRIOR.get(name, 0)
        linear, output = np.zeros(ROW_WIDTH, np.float32), np.zeros(units, np.float32)
        return cls(inputs, linear, aligned_zeros(ROW_WIDTH, 2 * units), output)

    @classmethod
    def from_arrays(cls, arrays: Arrays, names: Sequence[str] = FEATURES) -> Self:
        """Load a network for rows whose columns are `names`, whatever their order when saved."""
        stored = unpack_names(arrays["feature_names"])
        sizes = schema.check(arrays, SCHEMA, features=len(stored))
        units = sizes["units"]
        schema.require(units and units % WIDTH == 0 and sizes["columns"] == 2 * units, "odd layers")
        if unknown := set(stored) - set(names):
            raise GeoIEError(f"The model uses the unknown feature {min(unknown)}. Upgrade geoie.")
        network, columns = cls.untrained(units), [names.index(name) for name in stored]
        network.inputs[:] = 0
        network.inputs[:, columns], network.linear[columns] = arrays["inputs"], arrays["linear"]
        network.hidden[columns], network.output[:] = arrays["hidden"], arrays["output"]
        return network

    def to_arrays(self) -> Arrays:
        used = slice(len(FEATURES))
        return {
            "feature_names": pack_names(FEATURES),
            "inputs": self.inputs[:, used],
            "linear": self.linear[used],
            "hidden": self.hidden[used],
            "output": self.output,
        }

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Score raw features of shape (candidates, ROW_WIDTH)."""
        return _predict(self, features)


@kernel
def _predict(network: Network, features: np.ndarray) -> np.ndarray:
    scores, chunk = np.empty(len(features), np.float32), 16 * TILE
    rows, columns = (
        np.zeros((chunk, ROW_WIDTH), np.float32),
        np.arange(len(FEATURES)).astype(np.int32),
    )
    hidden = np.empty((chunk, network.hidden.shape[1]), np.float32)
    for start in range(0, len(features), chunk):
        count = min(chunk, len(features) - start)
        _standardise(network.inputs, features[start : start + count], rows, scores[start:])
        forward(network, rows, count, columns, hidden, scores[start:])
    return scores


@no_alloc_kernel
def standardise(
    inputs: np.ndarray, features: np.ndarray, out: np.ndarray, priors: np.ndarray
) -> None:
    """Write the network's x for each row of raw features to `out`, and its prior to `priors`."""
    _standardise(inputs, features, out, priors)


@subroutine
def _standardise(
    inputs: np.ndarray, features: np.ndarray, out: np.ndarray, priors: np.ndarray
) -> None:
    for row in range(len(features)):
        prior = splat(0.0)
        for at in range(0, ROW_WIDTH, WIDTH):
            raw = load(features, row * ROW_WIDTH + at)
            inverse_offset = load(inputs, INVERSE_OFFSET * ROW_WIDTH + at)
            logged = log2(fma(maximum(raw, 0.0), inverse_offset, 1.0)) * np.log(2)
            x = where_above(inverse_offset, 0.0, logged, raw)
            prior = fma(x, load(inputs, PRIOR_WEIGHT * ROW_WIDTH + at), prior)
            highest = load(inputs, HIGHEST * ROW_WIDTH + at)
            x = maximum(where_above(x, highest, highest, x), load(inputs, LOWEST * ROW_WIDTH + at))
            x = x - load(inputs, MEAN * ROW_WIDTH + at)
            store(out, row * ROW_WIDTH + at, x * load(inputs, INVERSE_DEVIATION * ROW_WIDTH + at))
        priors[row] = reduce_sum(prior)


@subroutine
def forward(
    network: Network,
    x: np.ndarray,
    count: int,
    columns: np.ndarray,
    hidden: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add the network's output for the first `count` rows of x to `scores`, and keep x A and x B.

    `columns` lists the numbers of all features. Both matrices are padded to a whole TILE of rows.
    """
    units, zero, one = len(network.output), np.int64(0), np.int64(1)
    gather_matmul(x, x.shape[1], one, count, network.hidden, columns, zero, 2 * units, hidden)
    for row in range(count):
        score, start = splat(0.0), 2 * units * row
        for at in range(0, units, WIDTH):
            active = maximum(load(hidden, start + at), 0.0)
            gated = fma(active, load(hidden, start + units + at), active)
            score = fma(gated, load(network.output, at), score)
        for at in range(0, ROW_WIDTH, WIDTH):
            score = fma(load(x, row * ROW_WIDTH + at), load(network.linear, at), score)
        scores[row] += reduce_sum(score)
