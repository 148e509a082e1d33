"""LightGBM's trees as plain arrays.

A file of arrays outlives LightGBM's versions, is shared between workers, and lets any number of
threads score without OpenMP or a slow import.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from geoie.errors import GeoIEError
from geoie.runtime.compiling import kernel
from geoie.storage import schema
from geoie.storage.arrays import Arrays, pack_names, unpack_names
from geoie.storage.schema import Array

if TYPE_CHECKING:
    from lightgbm import Booster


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
    def of(cls, booster: "Booster", depth: int, columns: np.ndarray) -> Self:
        """Convert a LightGBM model. Its feature number i becomes the column `columns[i]`."""
        trees = booster.dump_model()["tree_info"]
        shape = len(trees), 1 << depth
        features, thresholds = np.zeros(shape, np.uint8), np.full(shape, np.finfo(np.float32).max)
        leaves = np.zeros(shape, np.float32)

        def add_node(tree: int, index: int, node: dict[str, Any]) -> None:
            if "leaf_value" in node:
                # Below a shallow leaf, the padding nodes' huge thresholds send every row left.
                leftmost_leaf = index << (depth + 1 - index.bit_length())
                leaves[tree, leftmost_leaf - shape[1]] = node["leaf_value"]
                return
            threshold = np.float32(node["threshold"])
            rounded_up = float(threshold) > node["threshold"]
            thresholds[tree, index] = (
                np.nextafter(threshold, np.float32(-np.inf)) if rounded_up else threshold
            )
            features[tree, index] = columns[node["split_feature"]]
            add_node(tree, 2 * index, node["left_child"])
            add_node(tree, 2 * index + 1, node["right_child"])

        for number, tree in enumerate(trees):
            add_node(number, 1, tree["tree_structure"])
        return cls(features, thresholds, leaves)

    @classmethod
    def from_arrays(cls, arrays: Arrays, names: Sequence[str]) -> Self:
        """Load trees for rows whose columns are `names`, whatever their order was when saved."""
        stored = unpack_names(arrays["feature_names"])
        leaves = schema.check(arrays, SCHEMA, names=len(stored))["leaves"]
        schema.require(leaves.bit_count() == 1, "the trees are not complete")
        if unknown := set(stored) - set(names):
            raise GeoIEError(f"The model uses the unknown feature {min(unknown)}. Upgrade geoie.")
        columns = np.array([names.index(name) for name in stored], np.uint8)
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
