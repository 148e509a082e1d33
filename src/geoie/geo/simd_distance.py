"""Distances and decays inside kernels, sixteen at a time.

A spot is a 3-D point as two floats an axis, a coarse part and its remainder. One float would be
off by half a metre, which matters between neighbours.
"""

import numpy as np

from geoie.geo.decay import FLOOR_KM
from geoie.geo.sphere import EARTH_RADIUS_KM
from geoie.runtime.compiling import inline, subroutine
from geoie.runtime.simd import (
    WIDTH,
    Vector,
    arcsine,
    broadcast,
    exp2,
    fma,
    load,
    log2,
    mask_at_least,
    maximum,
    sqrt,
    where_above,
)

POINT_FLOATS = 6
_DIAMETER_KM = 2 * EARTH_RADIUS_KM


def to_split_points(points: np.ndarray) -> np.ndarray:
    coarse = points.astype(np.float32)
    return np.concatenate([coarse, (points - coarse).astype(np.float32)], axis=1)


@subroutine
def gather_points(spots: np.ndarray, pois: np.ndarray, line: np.ndarray) -> None:
    """Copy the spots of some POIs into the columns of `line`, repeating the last to fill lanes."""
    for place in range((len(pois) + WIDTH - 1) // WIDTH * WIDTH):
        poi = pois[min(place, len(pois) - 1)]
        for axis in range(POINT_FLOATS):
            line[axis, place] = spots[poi, axis]


@inline
def _gap(line: np.ndarray, start: int, spots: np.ndarray, row: int, axis: int) -> Vector:
    coarse = load(line, axis * line.shape[1] + start) - broadcast(spots, row * POINT_FLOATS + axis)
    fine = load(line, (axis + 3) * line.shape[1] + start) - broadcast(
        spots, row * POINT_FLOATS + axis + 3
    )
    return coarse + fine


@inline
def distances(line: np.ndarray, start: int, spots: np.ndarray, row: int) -> Vector:
    """Great-circle km from `spots[row]` to the columns of `line` from `start` on."""
    x = _gap(line, start, spots, row, 0)
    y = _gap(line, start, spots, row, 1)
    z = _gap(line, start, spots, row, 2)
    sine = sqrt(fma(x, x, fma(y, y, z * z))) * (1 / _DIAMETER_KM)
    angle = arcsine(sine)
    if mask_at_least(sine, 0.5):
        beyond = fma(arcsine(sqrt(maximum(fma(sine, -0.5, 0.5), 0.0))), -2.0, np.pi / 2)
        angle = where_above(sine, 0.5, beyond, angle)
    return angle * _DIAMETER_KM


@inline
def apply_decay(km: Vector, curve: np.ndarray) -> Vector:
    """f of each distance, for a `Decay.curve()`."""
    x = maximum(km, FLOOR_KM)
    linear = fma(x, broadcast(curve, 2), broadcast(curve, 0))
    return exp2(fma(log2(x + broadcast(curve, 3)), broadcast(curve, 1), linear))
