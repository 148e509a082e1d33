"""Distances and decays inside kernels, mostly sixteen at a time from `to_split_points`."""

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


@subroutine
def gather_points(split_points: np.ndarray, pois: np.ndarray, block: np.ndarray) -> None:
    """Copy the split points of `pois` into the first six rows of `block`, one POI to a column.

    The last POI is repeated to fill the last SIMD vector.
    """
    for index in range((len(pois) + WIDTH - 1) // WIDTH * WIDTH):
        poi = pois[min(index, len(pois) - 1)]
        for axis in range(POINT_FLOATS):
            block[axis, index] = split_points[poi, axis]


@inline
def _gap(block: np.ndarray, start: int, split_points: np.ndarray, row: int, axis: int) -> Vector:
    coarse = load(block, axis * block.shape[1] + start) - broadcast(
        split_points, row * POINT_FLOATS + axis
    )
    fine = load(block, (axis + 3) * block.shape[1] + start) - broadcast(
        split_points, row * POINT_FLOATS + axis + 3
    )
    return coarse + fine


@inline
def distances(block: np.ndarray, start: int, split_points: np.ndarray, row: int) -> Vector:
    """Return great-circle km from `split_points[row]` to WIDTH columns of `block`, from `start`."""
    x = _gap(block, start, split_points, row, 0)
    y = _gap(block, start, split_points, row, 1)
    z = _gap(block, start, split_points, row, 2)
    sine = sqrt(fma(x, x, fma(y, y, z * z))) * (1 / _DIAMETER_KM)
    angle = arcsine(sine)
    if mask_at_least(sine, 0.5):
        beyond = fma(arcsine(sqrt(maximum(fma(sine, -0.5, 0.5), 0.0))), -2.0, np.pi / 2)
        angle = where_above(sine, 0.5, beyond, angle)
    return angle * _DIAMETER_KM


@inline
def apply_decay(km: Vector, curve: np.ndarray) -> Vector:
    """Return f of each distance, given the coefficients from `Decay.curve`."""
    x = maximum(km, FLOOR_KM)
    linear = fma(x, broadcast(curve, 2), broadcast(curve, 0))
    return exp2(fma(log2(x + broadcast(curve, 3)), broadcast(curve, 1), linear))


@inline
def chord_between(point: np.ndarray, other: np.ndarray) -> float:
    """Return the straight-line distance in km between two 3-D points."""
    x, y, z = point[0] - other[0], point[1] - other[1], point[2] - other[2]
    return np.sqrt(x * x + y * y + z * z)
