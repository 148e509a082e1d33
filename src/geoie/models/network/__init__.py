"""The network that scores candidates from their features: a linear prior plus one gated layer.

With x the logged and standardised features, a score is

    prior · (logged features) + linear · x + output · (relu(x A) ⊙ (1 + x B))

The gate lets the context scale a feature, as the time since a check-in scales the weight of
distance. On check-in data this ranks better than gradient-boosted trees, and trains much faster.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from geoie.models.geoie.kernels import TILE, gather_matmul
from geoie.runtime.compiling import kernel, no_alloc_kernel, subroutine
from geoie.runtime.simd import (
    WIDTH,
    aligned_zeros,
    fma,
    load,
    log2,
    maximum,
    padded,
    reduce_sum,
    splat,
    store,
    where_above,
)
from geoie.storage import schema
from geoie.storage.arrays import Arrays, feature_columns, pack_names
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
    """A row of features is padded to `width`, a multiple of WIDTH. Its first is always 1."""

    inputs: np.ndarray  # (6, width)
    linear: np.ndarray  # (width,)
    hidden: np.ndarray  # (features, 2 · units): A and then B
    output: np.ndarray  # (units,)

    @classmethod
    def zeros(cls, features: int, units: int) -> Self:
        linear, output = np.zeros(padded(features), np.float32), np.zeros(units, np.float32)
        return cls(
            aligned_zeros(6, len(linear)), linear, aligned_zeros(features, 2 * units), output
        )

    @classmethod
    def untrained(
        cls, names: Sequence[str], log_offsets: Mapping[str, float], prior: Mapping[str, float]
    ) -> Self:
        """Return a network that gives the prior alone.

        Args:
            log_offsets: A feature with an offset above 0 is taken as ln(1 + value / offset).
            prior: The weights of some features, after that.
        """
        network = cls.zeros(len(names), WIDTH)
        for column, name in enumerate(names):
            network.inputs[INVERSE_OFFSET, column] = 1 / (log_offsets.get(name) or np.inf)
            network.inputs[PRIOR_WEIGHT, column] = prior.get(name, 0)
        return network

    @classmethod
    def from_arrays(cls, arrays: Arrays, names: Sequence[str]) -> Self:
        """Load a network for rows whose columns are `names`, whatever their order when saved."""
        columns = feature_columns(arrays["feature_names"], names)
        sizes = schema.check(arrays, SCHEMA, features=len(columns))
        units = sizes["units"]
        schema.require(units and units % WIDTH == 0 and sizes["columns"] == 2 * units, "odd layers")
        network = cls.zeros(len(names), units)
        network.inputs[:, columns], network.linear[columns] = arrays["inputs"], arrays["linear"]
        network.hidden[columns], network.output[:] = arrays["hidden"], arrays["output"]
        return network

    def to_arrays(self, names: Sequence[str]) -> Arrays:
        used = {"inputs": self.inputs[:, : len(names)], "linear": self.linear[: len(names)]}
        return self._asdict() | used | {"feature_names": pack_names(names)}

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Score each row of raw features, which is the last axis and is at least `width` long."""
        return _predict(self, features.reshape(-1, features.shape[-1])).reshape(features.shape[:-1])


@kernel
def _predict(network: Network, features: np.ndarray) -> np.ndarray:
    scores, chunk = np.empty(len(features), np.float32), 16 * TILE
    rows = np.zeros((chunk, len(network.linear)), np.float32)
    columns = np.arange(len(network.hidden)).astype(np.int32)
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
    width = inputs.shape[1]
    for row in range(len(features)):
        prior = splat(0.0)
        for at in range(0, width, WIDTH):
            raw = load(features, row * features.shape[1] + at)
            inverse_offset = load(inputs, INVERSE_OFFSET * width + at)
            logged = log2(fma(maximum(raw, 0.0), inverse_offset, 1.0)) * np.log(2)
            x = where_above(inverse_offset, 0.0, logged, raw)
            prior = fma(x, load(inputs, PRIOR_WEIGHT * width + at), prior)
            highest = load(inputs, HIGHEST * width + at)
            x = maximum(where_above(x, highest, highest, x), load(inputs, LOWEST * width + at))
            x = x - load(inputs, MEAN * width + at)
            store(out, row * width + at, x * load(inputs, INVERSE_DEVIATION * width + at))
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
    width, units, zero, one = x.shape[1], len(network.output), np.int64(0), np.int64(1)
    gather_matmul(x, x.shape[1], one, count, network.hidden, columns, zero, 2 * units, hidden)
    for row in range(count):
        score, start = splat(0.0), 2 * units * row
        for at in range(0, units, WIDTH):
            active = maximum(load(hidden, start + at), 0.0)
            gated = fma(active, load(hidden, start + units + at), active)
            score = fma(gated, load(network.output, at), score)
        for at in range(0, width, WIDTH):
            score = fma(load(x, row * width + at), load(network.linear, at), score)
        scores[row] += reduce_sum(score)
