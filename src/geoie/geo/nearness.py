"""Distances and decays inside kernels, sixteen at a time.

A spot is a 3-D point as two floats an axis, a coarse part and its remainder. One float would be
off by half a metre, which matters between neighbours.
"""

import numpy as np

from geoie.geo.decay import FLOOR_KM
from geoie.geo.sphere import EARTH_RADIUS_KM
from geoie.runtime.compiling import inline, inner
from geoie.runtime.lanes import (
    WIDTH,
    Lanes,
    arcsine,
    exp2,
    fma,
    load,
    log2,
    maximum,
    reaching,
    repeat,
    sqrt,
    where_above,
)

SPOT = 6
_DIAMETER_KM = 2 * EARTH_RADIUS_KM


def to_spots(points: np.ndarray) -> np.ndarray:
    coarse = points.astype(np.float32)
    return np.concatenate([coarse, (points - coarse).astype(np.float32)], axis=1)


@inner
def line_up(spots: np.ndarray, pois: np.ndarray, line: np.ndarray) -> None:
    """Copy the spots of some POIs into the columns of `line`, repeating the last to fill lanes."""
    for place in range((len(pois) + WIDTH - 1) // WIDTH * WIDTH):
        poi = pois[min(place, len(pois) - 1)]
        for axis in range(SPOT):
            line[axis, place] = spots[poi, axis]


@inline
def _gap(line: np.ndarray, start: int, spots: np.ndarray, row: int, axis: int) -> Lanes:
    coarse = load(line, axis * line.shape[1] + start) - repeat(spots, row * SPOT + axis)
    fine = load(line, (axis + 3) * line.shape[1] + start) - repeat(spots, row * SPOT + axis + 3)
    return coarse + fine


@inline
def distances(line: np.ndarray, start: int, spots: np.ndarray, row: int) -> Lanes:
    """Great-circle km from `spots[row]` to the columns of `line` from `start` on."""
    x = _gap(line, start, spots, row, 0)
    y = _gap(line, start, spots, row, 1)
    z = _gap(line, start, spots, row, 2)
    sine = sqrt(fma(x, x, fma(y, y, z * z))) * (1 / _DIAMETER_KM)
    angle = arcsine(sine)
    if reaching(sine, 0.5):
        beyond = fma(arcsine(sqrt(maximum(fma(sine, -0.5, 0.5), 0.0))), -2.0, np.pi / 2)
        angle = where_above(sine, 0.5, beyond, angle)
    return angle * _DIAMETER_KM


@inline
def decayed(km: Lanes, curve: np.ndarray) -> Lanes:
    """f of each distance, for a `Decay.curve()`."""
    x = maximum(km, FLOOR_KM)
    linear = fma(x, repeat(curve, 2), repeat(curve, 0))
    return exp2(fma(log2(x + repeat(curve, 3)), repeat(curve, 1), linear))
