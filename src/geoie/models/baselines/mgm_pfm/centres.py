"""The multi-centre Gaussian model, which clusters each user's visits around a few centres."""

from typing import NamedTuple

import numpy as np

from geoie.data.catalogue import Catalogue
from geoie.data.histories import Histories
from geoie.geo.simd_distance import chord_between, distances
from geoie.geo.sphere import chord_km, to_points, to_split_points
from geoie.models.baselines.common.vectors import pad_rows
from geoie.runtime.compiling import inline, kernel
from geoie.runtime.simd import WIDTH, Vector, exp2, fma, load, maximum, splat, store, where_above

MIN_VISITS = 2
MIN_VARIANCE = 1e-6  # square degrees: about (100 m)², so that one POI can be a centre


class Centres(NamedTuple):
    """All users' Gaussians. User u has the rows `starts[u]:starts[u + 1]`."""

    starts: np.ndarray
    shares: np.ndarray  # (centres,) weights that sum to 1 for each user
    spots: np.ndarray  # (centres, 6) Cartesian positions in km, from `to_split_points`
    means: np.ndarray  # (centres, 4) latitude and longitude, split in the same way
    # log2 of the density is peak - (a·north)² - (b·north + c·east)², with offsets in degrees.
    shapes: np.ndarray  # (centres, 4) peak, a, b and c


class PoiPositions(NamedTuple):
    """The positions of all POIs, split as in `Centres` and transposed for SIMD loads."""

    points: np.ndarray  # (6, padded POIs), in km
    degrees: np.ndarray  # (4, padded POIs)

    @classmethod
    def of(cls, catalogue: Catalogue) -> PoiPositions:
        degrees = np.stack([catalogue.lat, catalogue.lon], axis=1)
        return cls(pad_rows(catalogue.split_points.T), pad_rows(to_split_points(degrees).T))


def find_centres(
    histories: Histories, catalogue: Catalogue, radius_km: float, min_share: float, power: float
) -> Centres:
    """Cluster each user's visits, and fit a Gaussian to every cluster that is large enough.

    A cluster needs `min_share` of the user's visits. Its weight grows with its visits to the
    `power`.
    """
    rows, counts = histories.rows, histories.counts.astype(np.float64)
    order = np.lexsort((-counts, rows))
    seeds = _greedy_clusters(histories, order, catalogue.points, float(chord_km(radius_km)))
    needed = np.maximum(min_share * np.bincount(rows, counts), MIN_VISITS)
    kept = np.bincount(seeds, counts)[seeds] >= needed[rows]
    heads, cluster = np.unique(seeds[kept], return_inverse=True)
    pois, counts = histories.pois[kept], counts[kept]

    def sums(values: np.ndarray | float) -> np.ndarray:
        return np.bincount(cluster, counts * values, len(heads))

    totals, seed_lon = sums(1.0), catalogue.lon[histories.pois[heads]][cluster]
    lat, lon = catalogue.lat[pois], seed_lon + _wrapped(catalogue.lon[pois] - seed_lon)
    mean_lat, mean_lon = sums(lat) / totals, sums(lon) / totals
    north, east = lat - mean_lat[cluster], lon - mean_lon[cluster]
    lat_variance = sums(north * north) / (totals - 1) + MIN_VARIANCE
    lon_variance = sums(east * east) / (totals - 1) + MIN_VARIANCE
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
def _greedy_clusters(
    histories: Histories, order: np.ndarray, points: np.ndarray, radius: float
) -> np.ndarray:
    """Return for each entry of `histories` the index of the entry that seeds its cluster.

    `order` lists each user's entries, the most visited first. Each unassigned entry in turn claims
    the others within `radius`, a chord length in km. `points` has shape (POIs, 3).
    """
    seeds, pois = np.full(len(order), -1), histories.pois
    for row in range(len(histories.users)):
        stop = histories.starts[row + 1]
        for index in range(histories.starts[row], stop):
            seed = order[index]
            if seeds[seed] < 0:
                centre = points[pois[seed]]
                for entry in order[index:stop]:
                    if seeds[entry] < 0 and chord_between(centre, points[pois[entry]]) <= radius:
                        seeds[entry] = seed
    return seeds


@kernel
def closeness(users: np.ndarray, centres: Centres, positions: PoiPositions) -> np.ndarray:
    """Return the MGM score of each user for each POI, in an array of shape (users, padded POIs).

    The score is the mean of share / (1 + km) over the user's centres, weighted by their densities
    at the POI. It is 1 for a user without a centre.
    """
    width = positions.points.shape[1]
    result = np.ones((len(users), width), np.float32)
    for row in range(len(users)):
        first, stop = centres.starts[users[row]], centres.starts[users[row] + 1]
        for start in range(0, width if first < stop else 0, WIDTH):
            highest = splat(-np.inf)
            for centre in range(first, stop):
                highest = maximum(highest, _log_density(centres, centre, positions, start))
            weighted, total = splat(0), splat(0)
            for centre in range(first, stop):
                density = exp2(_log_density(centres, centre, positions, start) - highest)
                km = distances(positions.points, start, centres.spots, centre)
                weighted = fma(density, centres.shares[centre] / (km + 1), weighted)
                total = total + density
            store(result, row * width + start, weighted / total)
    return result


@inline
def _log_density(centres: Centres, centre: int, positions: PoiPositions, start: int) -> Vector:
    """Return log2 of a centre's density at one SIMD vector of POIs, from the POI `start` on."""
    north = _offset(centres, centre, positions, start, 0)
    east = _offset(centres, centre, positions, start, 1)
    east = where_above(east, 180, east - 360, where_above(-180, east, east + 360, east))
    shape = centres.shapes[centre]
    along, across = north * shape[1], fma(north, shape[2], east * shape[3])
    return shape[0] - fma(along, along, across * across)


@inline
def _offset(
    centres: Centres, centre: int, positions: PoiPositions, start: int, axis: int
) -> Vector:
    """Return the POIs' latitude (axis 0) or longitude (axis 1) minus the centre's, in degrees."""
    width = positions.degrees.shape[1]
    coarse = load(positions.degrees, axis * width + start) - centres.means[centre, axis]
    fine = load(positions.degrees, (axis + 2) * width + start) - centres.means[centre, axis + 2]
    return coarse + fine
