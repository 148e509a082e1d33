"""Positions and distances on a spherical Earth, in km."""

import numpy as np
from numpy.typing import ArrayLike

EARTH_RADIUS_KM = 6371.0


def to_points(lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
    """Convert degrees to 3-D points in km. Their distances need no special case at 180°."""
    north, east = np.radians(lat), np.radians(lon)
    axes = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    return EARTH_RADIUS_KM * np.stack(axes, axis=-1)


def to_split_points(points: np.ndarray) -> np.ndarray:
    """Convert float64 points of shape (n, 3) to the float32 (n, 6) that SIMD kernels take.

    A split point holds the rounded coordinates and then their rounding errors. A single float32
    would be off by half a metre, which matters between neighbouring POIs.
    """
    coarse = points.astype(np.float32)
    return np.concatenate([coarse, (points - coarse).astype(np.float32)], axis=1)


def arc_km(chord: ArrayLike) -> np.ndarray:
    """Convert straight-line distances between points to distances along the surface."""
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(np.divide(chord, 2 * EARTH_RADIUS_KM), 1))


def chord_km(arc: ArrayLike) -> np.ndarray:
    """Convert distances along the surface to straight-line distances."""
    return 2 * EARTH_RADIUS_KM * np.sin(np.minimum(np.divide(arc, 2 * EARTH_RADIUS_KM), np.pi / 2))


def distance_km(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return great-circle distances between two arrays of 3-D points, which broadcast."""
    gap = points - others
    return arc_km(np.sqrt(np.einsum("...i,...i", gap, gap)))
