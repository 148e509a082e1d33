"""LightGBM's trees as plain arrays.

A file of arrays outlives LightGBM's versions, is shared between workers, and lets any number of
threads score without OpenMP or a slow import.
"""

from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from geoie.runtime.compiling import kernel

if TYPE_CHECKING:
    from lightgbm import Booster


class Forest(NamedTuple):
    """A row a tree, each filled out to the same depth. Node n has the children 2n and 2n + 1."""

    features: np.ndarray  # uint8
    thresholds: np.ndarray  # float32: larger values go right
    leaves: np.ndarray  # float32

    @classmethod
    def of(cls, booster: "Booster", depth: int, columns: np.ndarray) -> Self:
        """`columns` gives the place among all features of each one that the booster saw."""
        trees = booster.dump_model()["tree_info"]
        shape = len(trees), 1 << depth
        features, thresholds = np.zeros(shape, np.uint8), np.full(shape, np.finfo(np.float32).max)
        leaves = np.zeros(shape, np.float32)

        def place(tree: int, at: int, node: dict[str, Any]) -> None:
            if "leaf_value" in node:
                leaves[tree, (at << depth + 1 - at.bit_length()) - shape[1]] = node["leaf_value"]
                return
            bar = np.float32(node["threshold"])
            rounded_up = float(bar) > node["threshold"]
            thresholds[tree, at] = np.nextafter(bar, np.float32(-np.inf)) if rounded_up else bar
            features[tree, at] = columns[node["split_feature"]]
            place(tree, 2 * at, node["left_child"])
            place(tree, 2 * at + 1, node["right_child"])

        for number, tree in enumerate(trees):
            place(number, 1, tree["tree_structure"])
        return cls(features, thresholds, leaves)

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Over the last axis."""
        return _predict(self, features.reshape(-1, features.shape[-1])).reshape(features.shape[:-1])


@kernel
def _predict(forest: Forest, rows: np.ndarray) -> np.ndarray:
    """A tree a level at a time over many rows: no branches, and no row waits for its own loads."""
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
