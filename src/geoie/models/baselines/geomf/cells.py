"""Compute GeoMF's matrix Y: the Gaussian influence of each POI on the map cells around it."""

import numpy as np
from scipy.sparse import csr_array

from geoie.data.catalogue import Catalogue
from geoie.geo.sphere import EARTH_RADIUS_KM, distance_km, to_points


def influence(
    catalogue: Catalogue, cell_km: float, bandwidth_km: float, reach_km: float
) -> csr_array:
    """Return a POIs-by-cells matrix, with a column for each cell within reach of some POI.

    The globe is cut into bands of latitude, and each band into cells that are about square.
    """
    bands = int(np.ceil(np.pi * EARTH_RADIUS_KM / cell_km))
    height, reach = np.pi / bands, reach_km / EARTH_RADIUS_KM
    from_pole, east = np.radians(catalogue.lat + 90), np.radians(catalogue.lon)

    first, last = _centres_between(from_pole - reach, from_pole + reach, height)
    poi, band = _expand(np.maximum(first, 0), np.minimum(last, bands - 1))
    band_from_pole = (band + 0.5) * height
    columns = np.maximum(np.rint(2 * bands * np.sin(band_from_pole)), 1).astype(np.int64)
    width = 2 * np.pi / columns

    # The haversine formula, solved for the difference in longitude.
    remaining = np.sin(reach / 2) ** 2 - np.sin((band_from_pole - from_pole[poi]) / 2) ** 2
    cosines = np.maximum(np.sin(band_from_pole) * np.sin(from_pole[poi]), 1e-300)
    half_span = 2 * np.arcsin(np.sqrt(np.clip(remaining / cosines, 0, 1)))
    first, last = _centres_between(east[poi] - half_span, east[poi] + half_span, width)
    strip, column = _expand(first, np.minimum(last, first + columns - 1))
    poi, column = poi[strip], column % columns[strip]

    lat, lon = np.degrees(band_from_pole[strip]) - 90, np.degrees((column + 0.5) * width[strip])
    distances = distance_km(catalogue.points[poi], to_points(lat, lon))
    cells, cell = np.unique(band[strip] << 32 | column, return_inverse=True)
    values = np.exp(-0.5 * (distances / bandwidth_km) ** 2)
    return csr_array((values, (poi, cell)), shape=(len(catalogue), len(cells)))


def _centres_between(
    low: np.ndarray, high: np.ndarray, step: float | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and last n for which (n + ½)·step lies in each interval."""
    return np.ceil(low / step - 0.5).astype(np.int64), np.floor(high / step - 0.5).astype(np.int64)


def _expand(first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List every integer of the inclusive ranges, as (the range's index, the integer) arrays."""
    sizes = np.maximum(last - first + 1, 0)
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) + (first - np.cumsum(sizes) + sizes)[owners]
