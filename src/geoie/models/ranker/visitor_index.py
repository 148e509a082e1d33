"""An inverted index from each POI to its visitors, with statistics about each POI."""

from typing import NamedTuple, Self

import numpy as np

from geoie.data.histories import Histories
from geoie.geo.simd_distance import POINT_FLOATS, distances, gather_points
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.retrieval.bounds import FIRST, REST
from geoie.models.ranker.feature_names import POI_STATISTICS, TREE_STATISTICS
from geoie.models.ranker.settings import Limits
from geoie.recommending.world import World
from geoie.runtime.compiling import inline, kernel
from geoie.runtime.simd import WIDTH, fma, reduce_sum
from geoie.storage import schema
from geoie.storage.arrays import Arrays, prefixed, unprefixed
from geoie.storage.schema import Array, Starts

DAY = 86_400e6
STATISTICS = (*POI_STATISTICS, *TREE_STATISTICS)
VISITORS, FIRST_ARRIVAL, LAST_ARRIVAL = map(STATISTICS.index, ("visitors", *TREE_STATISTICS))
SCHEMA: schema.Schema = {
    "starts": Starts("pois", "entries"),
    "users": Array("int32", ("entries",), indexes="users"),
    "days": Array("float32", ("timed entries",)),
    "adjacent_pois": Array("int32", ("timed entries", 2), indexes="pois", lowest=-1),
    "end_time": Array("int64", (1,)),
    "day_quantiles": Array("float32", ("quantiles",)),
    "statistics.visitors": Array("float32", ("pois",)),
}


class VisitorIndex(NamedTuple):
    """A CSR table: the visitors of POI j are the entries `starts[j]:starts[j + 1]`."""

    starts: np.ndarray
    users: np.ndarray
    statistics: np.ndarray  # (POIs, STATISTICS)
    # Only format 1's trees use these. The days count from `end_time`, so they are at most 0.
    end_time: np.ndarray = np.zeros(1, np.int64)  # the time of the log's last visit, or 0
    days: np.ndarray = np.zeros(0, np.float32)  # of each entry's first visit
    day_quantiles: np.ndarray = np.zeros(0, np.float32)  # of all first visits, evenly spaced
    # For each entry: the user's new POIs within a day before and after it, or -1.
    adjacent_pois: np.ndarray = np.zeros((0, 2), np.int32)

    @classmethod
    def of(cls, world: World, geoie: FittedGeoIE, limits: Limits) -> Self:
        histories, end_time = world.histories, np.array([world.latest_time])
        days = _days(world, histories.first_times)
        visitors = histories.visitors(len(world.catalogue))
        starts = np.concatenate([[0], np.cumsum(np.minimum(visitors, limits.visitors))])
        entries = _sample_by_poi(histories.pois, visitors, starts)
        quantiles = np.quantile(np.sort(days) if len(days) else [0], (np.arange(256) + 0.5) / 256)
        index = starts, histories.rows[entries], _statistics(world, geoie, days, quantiles)
        if not limits.visit_times:
            return cls(*index)
        adjacent = _adjacent_pois(histories)[entries]
        return cls(*index, end_time, days[entries], quantiles.astype(np.float32), adjacent)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """A statistic that is newer than the file is left at 0, as its model cannot use it."""
        stored = unprefixed("statistics", arrays)
        zeros = np.zeros_like(stored["visitors"])
        statistics = np.stack([stored.get(name, zeros) for name in STATISTICS], 1, dtype="f4")
        return cls._make((arrays | {"statistics": statistics})[name] for name in cls._fields)

    def to_arrays(self) -> Arrays:
        arrays = self._asdict()
        statistics = dict(zip(STATISTICS, arrays.pop("statistics").T, strict=True))
        return arrays | prefixed("statistics", statistics)

    @staticmethod
    def check_arrays(arrays: Arrays, world: World, limits: Limits) -> None:
        sizes = schema.check(arrays, SCHEMA, pois=len(world.catalogue), users=len(world.users))
        schema.require(np.diff(arrays["starts"]).max() <= limits.visitors, "too many visitors")
        complete = sizes["timed entries"] == sizes["entries"]
        schema.require(complete or not arrays["end_time"][0], "visitors lack their times")


def _days(world: World, times: np.ndarray) -> np.ndarray:
    return (np.minimum(times - world.latest_time, 0) / DAY).astype(np.float32)


@inline
def has_times(index: VisitorIndex) -> bool:
    return index.end_time[0] != 0


@kernel
def _sample_by_poi(pois: np.ndarray, visitors: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return indices into `pois`, grouped by POI: an evenly spaced sample that fits `starts`."""
    entries, seen = np.empty(starts[-1], np.int64), np.zeros(len(visitors), np.int64)
    for entry, poi in enumerate(pois):
        capacity = starts[poi + 1] - starts[poi]
        entries[starts[poi] + seen[poi] * capacity // visitors[poi]] = entry
        seen[poi] += 1
    return entries


def _adjacent_pois(histories: Histories) -> np.ndarray:
    """For each entry, return the POIs that its user first visited just before and just after."""
    adjacent = np.full((len(histories.pois), 2), -1, np.int32)
    if histories.timed:
        order = np.lexsort((histories.first_times, histories.rows))
        close = (np.diff(histories.first_times[order]) < DAY) & (np.diff(histories.rows) == 0)
        earlier, later = order[:-1][close], order[1:][close]
        adjacent[later, 0], adjacent[earlier, 1] = histories.pois[earlier], histories.pois[later]
    return adjacent


def _statistics(
    world: World, geoie: FittedGeoIE, days: np.ndarray, day_quantiles: np.ndarray
) -> np.ndarray:
    """Compute STATISTICS. The two arrival times count from the end of the log here."""
    histories, size, tree = world.histories, len(world.catalogue), geoie.tree
    pois, visitors, codes = histories.pois, histories.visitors(size), world.catalogue.category_codes

    def mean_over_visitors(values: np.ndarray) -> np.ndarray:
        """Average by POI, shrunk to the overall mean with the weight of two visitors."""
        overall = values.mean(dtype=np.float64) if len(values) else 0
        return (np.bincount(pois, values, size) + 2 * overall) / (visitors + 2)

    def quantile_of(days: np.ndarray) -> np.ndarray:
        return np.searchsorted(day_quantiles, days) / len(day_quantiles)

    leaves = np.flatnonzero(tree.children == 0)
    leaves = leaves[np.argsort(tree.begins[leaves])]
    leaf_sizes = tree.ends[leaves] - tree.begins[leaves]
    leaf = np.repeat(np.arange(len(leaves)), leaf_sizes)[tree.positions]
    densities = _own_densities(histories, geoie.parameters.split_points)
    norms = geoie.searcher.index.norms[:, tree.positions]
    quantile = quantile_of(days)
    first, last = np.zeros(size, np.float32), np.full(size, day_quantiles[0], np.float32)
    np.minimum.at(first, pois, days)
    np.maximum.at(last, pois, days)
    columns = {
        "visitors": visitors,
        "poi_repeats": mean_over_visitors(np.log(np.maximum(histories.counts, 1))),
        "visitor_history_length": mean_over_visitors(np.log(histories.lengths[histories.rows])),
        "local_popularity": visitors / (1 + np.bincount(leaf, visitors) / leaf_sizes)[leaf],
        "local_spacing": (tree.radii[leaves] / np.sqrt(leaf_sizes))[leaf],
        "visitor_density_1km": mean_over_visitors(densities[0]),
        "visitor_density_20km": mean_over_visitors(densities[1]),
        "susceptibility_first": norms[FIRST],
        "susceptibility_rest": norms[REST],
        "category_share": (np.bincount(codes, visitors) / max(len(pois), 1))[codes],
        "mean_arrival": mean_over_visitors(quantile),
        "trend": mean_over_visitors(quantile**6),
        "trend_short": mean_over_visitors(quantile**24),
        "trend_of_returns": mean_over_visitors(
            quantile_of(_days(world, histories.last_times)) ** 6
        ),
        "age": 1 - quantile_of(first),
        "first_arrival": first,
        "last_arrival": last,
    }
    return np.stack([columns[name] for name in STATISTICS], axis=1, dtype=np.float32)


@kernel
def _own_densities(histories: Histories, split_points: np.ndarray) -> np.ndarray:
    """For each entry, estimate the shares of its user's POIs within about 1 km and 20 km of it.

    The result is (2, entries). It uses an evenly spaced sample of 32 POIs from each history.
    """
    densities = np.zeros((2, len(histories.pois)), np.float32)
    block, sample = np.zeros((POINT_FLOATS, 2 * WIDTH), np.float32), np.zeros(2 * WIDTH, np.int32)
    for row in range(len(histories.users)):
        start, end = histories.starts[row], histories.starts[row + 1]
        if start == end:
            continue
        for i in range(len(sample)):
            sample[i] = histories.pois[start + i * (end - start) // len(sample)]
        gather_points(split_points, sample, block)
        for entry in range(start, end):
            for first in range(0, len(sample), WIDTH):
                km = distances(block, first, split_points, histories.pois[entry])
                densities[0, entry] += reduce_sum(1.0 / fma(km, km, 1.0)) / len(sample)
                densities[1, entry] += reduce_sum(400.0 / fma(km, km, 400.0)) / len(sample)
    return densities
