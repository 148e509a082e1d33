"""Positions and distances on a spherical Earth, in km."""

import numpy as np
from numpy.typing import ArrayLike

EARTH_RADIUS_KM = 6371.0


def to_points(lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
    """3-D points, between which a distance needs no trigonometry and has no seam at 180°."""
    north, east = np.radians(lat), np.radians(lon)
    axes = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    return EARTH_RADIUS_KM * np.stack(axes, axis=-1)


def arc_km(chord: ArrayLike) -> np.ndarray:
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(np.divide(chord, 2 * EARTH_RADIUS_KM), 1))


def chord_km(arc: ArrayLike) -> np.ndarray:
    return 2 * EARTH_RADIUS_KM * np.sin(np.minimum(np.divide(arc, 2 * EARTH_RADIUS_KM), np.pi / 2))


def distance_km(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Great-circle distances between two arrays of points, which broadcast."""
    gap = points - others
    return arc_km(np.sqrt(np.einsum("...i,...i", gap, gap)))
