"""The multi-centre Gaussian model: where each user's visits cluster, and what lies close."""

from typing import NamedTuple

import numpy as np

from geoie.core.filters import chord_between
from geoie.data.catalogue import Catalogue
from geoie.data.histories import Histories
from geoie.geo.simd_distance import distances, to_split_points
from geoie.geo.sphere import chord_km, to_points
from geoie.models.baselines.common.vectors import lay_out
from geoie.runtime.compiling import inline, kernel
from geoie.runtime.simd import WIDTH, Vector, exp2, fma, load, maximum, splat, store, where_above

LEAST_VISITS = 2
LEAST_VARIANCE = 1e-6  # square degrees: about (100 m)², so that one POI can be a centre


class Centres(NamedTuple):
    """User u has the rows `starts[u]:starts[u + 1]`."""

    starts: np.ndarray
    shares: np.ndarray
    spots: np.ndarray
    means: np.ndarray  # latitude and longitude, as a coarse part and its remainder
    # log2 of the density is peak - (a·north)² - (b·north + c·east)², with offsets in degrees.
    shapes: np.ndarray  # peak, a, b, c


class Places(NamedTuple):
    """The positions of all POIs, a column each."""

    spots: np.ndarray
    degrees: np.ndarray

    @classmethod
    def of(cls, catalogue: Catalogue) -> "Places":
        degrees = np.stack([catalogue.lat, catalogue.lon], axis=1)
        return cls(
            lay_out(to_split_points(catalogue.points).T), lay_out(to_split_points(degrees).T)
        )


def find_centres(
    histories: Histories, catalogue: Catalogue, radius_km: float, min_share: float, power: float
) -> Centres:
    rows, counts = histories.rows, histories.counts.astype(np.float64)
    order = np.lexsort((-counts, rows))
    seeds = _seeds(histories, order, catalogue.points, float(chord_km(radius_km)))
    needed = np.maximum(min_share * np.bincount(rows, counts), LEAST_VISITS)
    kept = np.bincount(seeds, counts)[seeds] >= needed[rows]
    heads, cluster = np.unique(seeds[kept], return_inverse=True)
    pois, counts = histories.pois[kept], counts[kept]

    def sums(values: np.ndarray | float) -> np.ndarray:
        return np.bincount(cluster, counts * values, len(heads))

    totals, seed_lon = sums(1.0), catalogue.lon[histories.pois[heads]][cluster]
    lat, lon = catalogue.lat[pois], seed_lon + _wrapped(catalogue.lon[pois] - seed_lon)
    mean_lat, mean_lon = sums(lat) / totals, sums(lon) / totals
    north, east = lat - mean_lat[cluster], lon - mean_lon[cluster]
    lat_variance = sums(north * north) / (totals - 1) + LEAST_VARIANCE
    lon_variance = sums(east * east) / (totals - 1) + LEAST_VARIANCE
    slope = sums(north * east) / (totals - 1) / lat_variance
    lon_variance -= slope**2 * lat_variance  # what latitude does not explain

    a, c = (np.sqrt(0.5 / np.log(2) / variance) for variance in (lat_variance, lon_variance))
    owners, weights = rows[heads], totals**power
    return Centres(
        np.searchsorted(owners, np.arange(histories.size + 1)),
        (weights / np.bincount(owners, weights)[owners]).astype(np.float32),
        to_split_points(to_points(mean_lat, mean_lon)),
        to_split_points(np.stack([mean_lat, _wrapped(mean_lon)], axis=1)),
        np.stack([np.log2(a * c), a, -slope * c, c], axis=1).astype(np.float32),
    )


def _wrapped(degrees: np.ndarray) -> np.ndarray:
    return (degrees + 180) % 360 - 180


@kernel
def _seeds(histories: Histories, order: np.ndarray, points: np.ndarray, reach: float) -> np.ndarray:
    """For each entry, the entry that seeds its cluster. `order` has each row's busiest first."""
    seeds, pois = np.full(len(order), -1), histories.pois
    for row in range(len(histories.users)):
        stop = histories.starts[row + 1]
        for place in range(histories.starts[row], stop):
            seed = order[place]
            if seeds[seed] < 0:
                centre = points[pois[seed]]
                for entry in order[place:stop]:
                    if seeds[entry] < 0 and chord_between(centre, points[pois[entry]]) <= reach:
                        seeds[entry] = seed
    return seeds


@kernel
def closeness(users: np.ndarray, centres: Centres, places: Places) -> np.ndarray:
    """mgm for each user and POI, in padded rows. It is 1 for a user without a centre."""
    width = places.spots.shape[1]
    result = np.ones((len(users), width), np.float32)
    for row in range(len(users)):
        first, stop = centres.starts[users[row]], centres.starts[users[row] + 1]
        for start in range(0, width if first < stop else 0, WIDTH):
            highest = splat(-np.inf)
            for centre in range(first, stop):
                highest = maximum(highest, _log_density(centres, centre, places, start))
            pull, mass = splat(0), splat(0)
            for centre in range(first, stop):
                density = exp2(_log_density(centres, centre, places, start) - highest)
                km = distances(places.spots, start, centres.spots, centre)
                pull = fma(density, centres.shares[centre] / (km + 1), pull)
                mass = mass + density
            store(result, row * width + start, pull / mass)
    return result


@inline
def _log_density(centres: Centres, centre: int, places: Places, start: int) -> Vector:
    north = _offset(centres, centre, places, start, 0)
    east = _offset(centres, centre, places, start, 1)
    east = where_above(east, 180, east - 360, where_above(-180, east, east + 360, east))
    shape = centres.shapes[centre]
    along, across = north * shape[1], fma(north, shape[2], east * shape[3])
    return shape[0] - fma(along, along, across * across)


@inline
def _offset(centres: Centres, centre: int, places: Places, start: int, axis: int) -> Vector:
    width = places.degrees.shape[1]
    coarse = load(places.degrees, axis * width + start) - centres.means[centre, axis]
    fine = load(places.degrees, (axis + 2) * width + start) - centres.means[centre, axis + 2]
    return coarse + fine
