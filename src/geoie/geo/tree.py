"""A k-d tree over the POIs, stored as arrays, with a bounding circle for each node."""

from typing import NamedTuple, Self

import numpy as np

from geoie.geo.simd_distance import chord_between
from geoie.geo.sphere import EARTH_RADIUS_KM, to_split_points
from geoie.runtime.compiling import kernel

LEAF_SIZE = 24
# No split gives a child less than this share of its parent's POIs, which bounds the depth.
_MIN_CHILD_SHARE = 1 / 64


class SpatialTree(NamedTuple):
    """Node 0 is the root. A node's two children are adjacent, and come after it."""

    order: np.ndarray  # int32: all POIs, in an order that keeps each node's POIs together
    begins: np.ndarray  # int32: node n holds the POIs order[begins[n]:ends[n]]
    ends: np.ndarray
    children: np.ndarray  # int32: the first child of each node, or 0 for a leaf
    centres: np.ndarray  # split points: the centre of each node's bounding circle
    radii: np.ndarray  # float32: its radius, in km along the surface

    @classmethod
    def of(cls, points: np.ndarray, leaf_size: int = LEAF_SIZE) -> Self:
        order = np.arange(len(points), dtype=np.int32)
        nodes, spheres = np.zeros((3, 2 * len(points)), np.int32), np.zeros((2 * len(points), 4))
        count = _build_nodes(points.copy(), order, leaf_size, nodes, spheres)
        begins, ends, children = nodes[:, :count].copy()
        radii = spheres[:count, 3] * (1 + 1e-5) + 1e-5  # covers the rounding of distances
        radii[radii > EARTH_RADIUS_KM] = 4 * EARTH_RADIUS_KM  # too coarse towards the antipode
        centres = to_split_points(spheres[:count, :3])
        return cls(order, begins, ends, children, centres, radii.astype(np.float32))

    def is_valid(self) -> bool:
        """Check that each node but the root has one parent, and that children divide its POIs."""
        begins, ends, parents = self.begins, self.ends, np.flatnonzero(self.children)
        left = self.children[parents]
        return bool(
            np.array_equal(left, np.arange(1, len(begins), 2))
            and len(begins) % 2 == 1
            and (left > parents).all()
            and (begins[0], ends[0]) == (0, len(self.order))
            and (begins < ends).all()
            and (begins[left] == begins[parents]).all()
            and (ends[left] == begins[left + 1]).all()
            and (ends[left + 1] == ends[parents]).all()
            and np.bincount(self.order).max() == 1
        )

    def within(self, points: np.ndarray, centre: np.ndarray, chord_km: float) -> np.ndarray:
        """Return the POIs within a straight-line distance of `centre`, in the tree's order."""
        return _within(self, points, centre, chord_km)

    @property
    def positions(self) -> np.ndarray:
        """The index of each POI in `order`."""
        positions = np.empty_like(self.order)
        positions[self.order] = np.arange(len(positions))
        return positions


@kernel
def _within(tree: SpatialTree, points: np.ndarray, centre: np.ndarray, reach: float) -> np.ndarray:
    found, stack = np.empty(len(points), np.int32), np.empty(len(tree.begins), np.int32)
    count, depth, stack[0] = 0, 1, 0
    while depth:
        depth -= 1
        node = stack[depth]
        # A stored centre is rounded to 2 m.
        if chord_between(tree.centres[node], centre) > reach + tree.radii[node] + 2e-3:
            continue
        if tree.children[node]:
            stack[depth], stack[depth + 1] = tree.children[node] + 1, tree.children[node]
            depth += 2
            continue
        for poi in tree.order[tree.begins[node] : tree.ends[node]]:
            found[count] = poi
            count += chord_between(points[poi], centre) <= reach
    return found[:count]


@kernel
def _build_nodes(
    points: np.ndarray, order: np.ndarray, leaf_size: int, nodes: np.ndarray, spheres: np.ndarray
) -> int:
    """Split nodes breadth first until all are leaves, and return the number of nodes.

    Each split is at the middle of the widest axis, which tends to fall between cities. `points` and
    `order` are permuted in place. The rows of `nodes` receive begins, ends and children, and each
    row of `spheres` receives a node's centre and radius.
    """
    nodes[1, 0], count, node = len(points), 1, 0
    while node < count:
        begin, end = nodes[0, node], nodes[1, node]
        axis, low, high, length = 0, 0.0, 0.0, 0.0
        for each in range(3):
            least, most = np.inf, -np.inf
            for index in range(begin, end):
                least, most = min(least, points[index, each]), max(most, points[index, each])
            spheres[node, each] = (least + most) / 2 + 1e-9
            length += spheres[node, each] ** 2
            if most - least > high - low:
                axis, low, high = each, least, most
        for each in range(3):
            spheres[node, each] *= EARTH_RADIUS_KM / np.sqrt(length)
        farthest = 0.0
        for index in range(begin, end):
            square = 0.0
            for each in range(3):
                square += (points[index, each] - spheres[node, each]) ** 2
            farthest = max(farthest, square)
        sine = min(np.sqrt(farthest) / (2 * EARTH_RADIUS_KM), 1.0)
        spheres[node, 3] = 2 * EARTH_RADIUS_KM * np.arcsin(sine)

        if end - begin > leaf_size:
            margin = int((end - begin) * _MIN_CHILD_SHARE) + max(leaf_size // 4, 1)
            left, right, cut = begin, end, begin
            for _ in range(40):
                middle, cut = (low + high) / 2, left
                for index in range(left, right):
                    if points[index, axis] < middle:
                        order[index], order[cut] = order[cut], order[index]
                        for each in range(3):
                            moved = points[index, each]
                            points[index, each], points[cut, each] = points[cut, each], moved
                        cut += 1
                if cut < begin + margin:
                    low, left = middle, cut
                elif cut > end - margin:
                    high, right = middle, cut
                else:
                    break
            else:  # many POIs share one position
                cut = min(max((left + right) // 2, begin + margin), end - margin)
            nodes[2, node] = count
            nodes[0, count], nodes[1, count] = begin, cut
            nodes[0, count + 1], nodes[1, count + 1] = cut, end
            count += 2
        node += 1
    return count
