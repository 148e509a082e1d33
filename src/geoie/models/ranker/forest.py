"""The gradient-boosted trees that are the second stage in a format-1 model file."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from geoie.runtime.compiling import kernel
from geoie.storage import schema
from geoie.storage.arrays import Arrays, feature_columns, pack_names
from geoie.storage.schema import Array

SCHEMA: schema.Schema = {
    "features": Array("uint8", ("trees", "leaves"), indexes="names"),
    "thresholds": Array("float32", ("trees", "leaves")),
    "leaves": Array("float32", ("trees", "leaves")),
}


class Forest(NamedTuple):
    """Complete binary trees, one to a row. Node 1 is the root; n has the children 2n, 2n + 1."""

    features: np.ndarray  # uint8
    thresholds: np.ndarray  # float32: larger values go right
    leaves: np.ndarray  # float32

    @classmethod
    def from_arrays(cls, arrays: Arrays, names: Sequence[str]) -> Self:
        """Load trees for rows whose columns are `names`, whatever their order was when saved."""
        columns = np.array(feature_columns(arrays["feature_names"], names), np.uint8)
        leaves = schema.check(arrays, SCHEMA, names=len(columns))["leaves"]
        schema.require(leaves.bit_count() == 1, "the trees are not complete")
        return cls(columns[arrays["features"]], arrays["thresholds"], arrays["leaves"])

    def to_arrays(self, names: Sequence[str]) -> Arrays:
        return self._asdict() | {"feature_names": pack_names(names)}

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Sum the trees' outputs for each row of features, which is the last axis."""
        return _predict(self, features.reshape(-1, features.shape[-1])).reshape(features.shape[:-1])


@kernel
def _predict(forest: Forest, rows: np.ndarray) -> np.ndarray:
    """Walk 64 rows down each tree together, so that there are no branches and loads overlap."""
    sums, nodes = np.zeros(len(rows), np.float32), np.empty(64, np.uint32)
    width = np.uint32(forest.leaves.shape[1])
    for first in range(0, len(rows), len(nodes)):
        block, out = rows[first : first + len(nodes)], sums[first:]
        for tree in range(len(forest.leaves)):
            features, thresholds = forest.features[tree], forest.thresholds[tree]
            for row in range(len(block)):
                nodes[row] = 1
            while nodes[0] < width:
                for row in range(len(block)):
                    node = nodes[row]
                    nodes[row] = node + node + (block[row, features[node]] > thresholds[node])
            for row in range(len(block)):
                out[row] += forest.leaves[tree, nodes[row] - width]
    return sums
