"""Nested spatial cells, each a run of one ordering of the POIs."""

from typing import NamedTuple, Self

import numpy as np

from geoie.geo.simd_distance import to_split_points
from geoie.geo.sphere import EARTH_RADIUS_KM
from geoie.runtime.compiling import kernel

LEAF_SIZE = 24
# No cut leaves a side with less than this share, which bounds the depth.
_LEAST_SHARE = 1 / 64


class SpatialTree(NamedTuple):
    """Cell 0 holds everything. Children follow their parent and stand side by side."""

    order: np.ndarray  # int32: POIs, neighbours together
    begins: np.ndarray  # int32: a cell is order[begin:end]
    ends: np.ndarray
    children: np.ndarray  # int32: the first of two, or 0 in a leaf
    centres: np.ndarray  # spots on the sphere
    radii: np.ndarray  # float32 km along the sphere

    @classmethod
    def of(cls, points: np.ndarray, leaf_size: int = LEAF_SIZE) -> Self:
        order = np.arange(len(points), dtype=np.int32)
        cells, balls = np.zeros((3, 2 * len(points)), np.int32), np.zeros((2 * len(points), 4))
        count = _split(points.copy(), order, leaf_size, cells, balls)
        begins, ends, children = cells[:, :count].copy()
        radii = balls[:count, 3] * (1 + 1e-5) + 1e-5  # covers the rounding of distances
        radii[radii > EARTH_RADIUS_KM] = 4 * EARTH_RADIUS_KM  # too coarse towards the antipode
        centres = to_split_points(balls[:count, :3])
        return cls(order, begins, ends, children, centres, radii.astype(np.float32))

    @property
    def places(self) -> np.ndarray:
        """Where each POI stands in `order`."""
        places = np.empty_like(self.order)
        places[self.order] = np.arange(len(places))
        return places


@kernel
def _split(
    points: np.ndarray, order: np.ndarray, leaf_size: int, cells: np.ndarray, balls: np.ndarray
) -> int:
    """Cut each cell across its widest axis, at the middle, which tends to fall between cities."""
    cells[1, 0], count, cell = len(points), 1, 0
    while cell < count:
        begin, end = cells[0, cell], cells[1, cell]
        axis, low, high, length = 0, 0.0, 0.0, 0.0
        for each in range(3):
            least, most = np.inf, -np.inf
            for place in range(begin, end):
                least, most = min(least, points[place, each]), max(most, points[place, each])
            balls[cell, each] = (least + most) / 2 + 1e-9
            length += balls[cell, each] ** 2
            if most - least > high - low:
                axis, low, high = each, least, most
        for each in range(3):
            balls[cell, each] *= EARTH_RADIUS_KM / np.sqrt(length)
        farthest = 0.0
        for place in range(begin, end):
            square = 0.0
            for each in range(3):
                square += (points[place, each] - balls[cell, each]) ** 2
            farthest = max(farthest, square)
        sine = min(np.sqrt(farthest) / (2 * EARTH_RADIUS_KM), 1.0)
        balls[cell, 3] = 2 * EARTH_RADIUS_KM * np.arcsin(sine)

        if end - begin > leaf_size:
            margin = int((end - begin) * _LEAST_SHARE) + max(leaf_size // 4, 1)
            left, right, cut = begin, end, begin
            for _ in range(40):
                middle, cut = (low + high) / 2, left
                for place in range(left, right):
                    if points[place, axis] < middle:
                        order[place], order[cut] = order[cut], order[place]
                        for each in range(3):
                            moved = points[place, each]
                            points[place, each], points[cut, each] = points[cut, each], moved
                        cut += 1
                if cut < begin + margin:
                    low, left = middle, cut
                elif cut > end - margin:
                    high, right = middle, cut
                else:
                    break
            else:  # a pile on one spot
                cut = min(max((left + right) // 2, begin + margin), end - margin)
            cells[2, cell] = count
            cells[0, count], cells[1, count] = begin, cut
            cells[0, count + 1], cells[1, count + 1] = cut, end
            count += 2
        cell += 1
    return count
