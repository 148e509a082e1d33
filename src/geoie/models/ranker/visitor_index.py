"""An inverted index from each POI to its visitors, with statistics about each POI."""

from typing import NamedTuple, Self

import numpy as np

from geoie.data.histories import Histories
from geoie.geo.simd_distance import POINT_FLOATS, distances, gather_points
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.retrieval.bounds import FIRST, REST
from geoie.models.ranker.feature_names import POI_STATISTICS
from geoie.recommending.world import World
from geoie.runtime.compiling import inline, kernel
from geoie.runtime.simd import WIDTH, fma, reduce_sum
from geoie.storage import schema
from geoie.storage.arrays import Arrays, prefixed, unprefixed
from geoie.storage.schema import Array, Starts

# A POI keeps only a sample of its visitors, so that a list costs the same in any amount of data.
MAX_VISITORS = 512
DAY = 86_400e6
VISITORS = list(POI_STATISTICS).index("visitors")
SCHEMA: schema.Schema = {
    "starts": Starts("pois", "entries"),
    "users": Array("int32", ("entries",), indexes="users"),
    "days": Array("float32", ("entries",)),
    "adjacent_pois": Array("int32", ("entries", 2), indexes="pois", lowest=-1),
    "end_time": Array("int64", (1,)),
    "day_quantiles": Array("float32", (256,)),
    "statistics.visitors": Array("float32", ("pois",)),
}


class VisitorIndex(NamedTuple):
    """A CSR table: the visitors of POI j are the entries `starts[j]:starts[j + 1]`."""

    starts: np.ndarray
    users: np.ndarray
    days: np.ndarray  # from `end_time` to the user's first visit, so at most 0; 0 without times
    adjacent_pois: np.ndarray  # (entries, 2): their new POIs within a day before and after, or -1
    end_time: np.ndarray  # (1,): the time of the log's last visit
    day_quantiles: np.ndarray  # evenly spaced quantiles of the days of all first visits
    statistics: np.ndarray  # (POIs, POI_STATISTICS)

    @classmethod
    def of(cls, world: World, geoie: FittedGeoIE) -> Self:
        histories, end_time = world.histories, np.array([world.latest_time])
        days = (np.minimum(histories.first_times - end_time, 0) / DAY).astype(np.float32)
        visitors = histories.visitors(len(world.catalogue))
        starts = np.concatenate([[0], np.cumsum(np.minimum(visitors, MAX_VISITORS))])
        entries = _sample_by_poi(histories.pois, visitors, starts)
        quantiles = np.quantile(days if len(days) else [0], (np.arange(256) + 0.5) / 256)
        return cls(
            starts,
            histories.rows[entries],
            days[entries],
            _adjacent_pois(histories)[entries],
            end_time,
            quantiles.astype(np.float32),
            _statistics(world, geoie, days, quantiles),
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """A statistic that is newer than the file is left at 0, as its trees cannot use it."""
        stored = unprefixed("statistics", arrays)
        zeros = np.zeros_like(stored["visitors"])
        statistics = np.stack([stored.get(name, zeros) for name in POI_STATISTICS], 1, dtype="f4")
        return cls._make((arrays | {"statistics": statistics})[name] for name in cls._fields)

    def to_arrays(self) -> Arrays:
        arrays = self._asdict()
        statistics = dict(zip(POI_STATISTICS, arrays.pop("statistics").T, strict=True))
        return arrays | prefixed("statistics", statistics)

    @staticmethod
    def check_arrays(arrays: Arrays, world: World) -> None:
        schema.check(arrays, SCHEMA, pois=len(world.catalogue), users=len(world.users))
        schema.require(np.diff(arrays["starts"]).max() <= MAX_VISITORS, "too many visitors")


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
    """Compute POI_STATISTICS. The two arrival times count from the end of the log here."""
    histories, size, tree = world.histories, len(world.catalogue), geoie.tree
    pois, visitors, codes = histories.pois, histories.visitors(size), world.catalogue.category_codes

    def mean_over_visitors(values: np.ndarray) -> np.ndarray:
        """Average by POI, shrunk to the overall mean with the weight of two visitors."""
        overall = values.mean(dtype=np.float64) if len(values) else 0
        return (np.bincount(pois, values, size) + 2 * overall) / (visitors + 2)

    leaves = np.flatnonzero(tree.children == 0)
    leaves = leaves[np.argsort(tree.begins[leaves])]
    leaf_sizes = tree.ends[leaves] - tree.begins[leaves]
    leaf = np.repeat(np.arange(len(leaves)), leaf_sizes)[tree.positions]
    densities = _own_densities(histories, geoie.parameters.split_points)
    norms = geoie.searcher.index.norms[:, tree.positions]
    quantile = np.searchsorted(day_quantiles, days) / len(day_quantiles)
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
        "first_arrival": first,
        "last_arrival": last,
    }
    return np.stack([columns[name] for name in POI_STATISTICS], axis=1, dtype=np.float32)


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
