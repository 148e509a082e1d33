"""Everybody's visits, turned round to be looked up by POI, and what they say of each POI."""

from typing import NamedTuple, Self

import numpy as np

from geoie.data.catalogue import Catalogue
from geoie.data.histories import Histories
from geoie.geo.simd_distance import POINT_FLOATS, distances, gather_points
from geoie.models.geoie.fitted import Fitted
from geoie.models.geoie.retrieval.bounds import LEAD, REST
from geoie.runtime.compiling import kernel
from geoie.runtime.simd import WIDTH, fma, reduce_sum

# A POI keeps a sample of its visitors, so that a list costs the same in any amount of data.
MOST_VISITORS = 512
DAY = 86_400e6
TRAITS = (
    "visitors",
    "repeats",
    "visitor_length",
    "local_share",
    "sparseness",
    "draws_within_1km",
    "draws_within_20km",
    "susceptibility_lead",
    "susceptibility_rest",
    "category_share",
    "lateness",
    "trend",
    "opened",
    "last_seen",
)


class VisitorIndex(NamedTuple):
    """The visitors of POI j are the entries `starts[j]:starts[j + 1]`."""

    starts: np.ndarray
    users: np.ndarray
    days: np.ndarray  # of their first visit, counted from `epoch`; all 0 without times
    companions: np.ndarray  # the POIs that they found just before and after, or -1
    traits: np.ndarray  # a row a POI, a column for each of TRAITS
    epoch: np.ndarray  # one time
    activity: np.ndarray  # evenly spaced quantiles of `days`

    @classmethod
    def of(cls, histories: Histories, catalogue: Catalogue, fitted: Fitted) -> Self:
        epoch = histories.last_times.max(initial=0, keepdims=True)
        days = ((histories.first_times - epoch) / DAY).astype(np.float32)
        visitors = histories.visitors(len(catalogue))
        starts = np.concatenate([[0], np.cumsum(np.minimum(visitors, MOST_VISITORS))])
        entries = _sample_by_poi(histories.pois, visitors, starts)
        activity = np.quantile(days if len(days) else [0], (np.arange(256) + 0.5) / 256)
        return cls(
            starts,
            histories.rows[entries],
            days[entries],
            _companions(histories)[entries],
            _traits(histories, catalogue, fitted, days, activity),
            epoch,
            activity.astype(np.float32),
        )


@kernel
def _sample_by_poi(pois: np.ndarray, visitors: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Evenly spaced entries of each POI."""
    entries, seen = np.empty(starts[-1], np.int64), np.zeros(len(visitors), np.int64)
    for entry, poi in enumerate(pois):
        room = starts[poi + 1] - starts[poi]
        entries[starts[poi] + seen[poi] * room // visitors[poi]] = entry
        seen[poi] += 1
    return entries


def _companions(histories: Histories) -> np.ndarray:
    found = np.full((len(histories.pois), 2), -1, np.int32)
    if histories.timed:
        order = np.lexsort((histories.first_times, histories.rows))
        close = (np.diff(histories.first_times[order]) < DAY) & (np.diff(histories.rows) == 0)
        earlier, later = order[:-1][close], order[1:][close]
        found[later, 0], found[earlier, 1] = histories.pois[earlier], histories.pois[later]
    return found


def _traits(
    histories: Histories,
    catalogue: Catalogue,
    fitted: Fitted,
    days: np.ndarray,
    activity: np.ndarray,
) -> np.ndarray:
    pois, size, tree = histories.pois, len(catalogue), fitted.tree
    visitors = histories.visitors(size)

    def mean(values: np.ndarray) -> np.ndarray:
        """Over each POI's visitors, and two imagined usual ones."""
        usual = values.mean(dtype=np.float64) if len(values) else 0
        return (np.bincount(pois, values, size) + 2 * usual) / (visitors + 2)

    leaves = np.flatnonzero(tree.children == 0)
    leaves = leaves[np.argsort(tree.begins[leaves])]
    leaf_sizes = tree.ends[leaves] - tree.begins[leaves]
    leaf = np.repeat(np.arange(len(leaves)), leaf_sizes)[tree.places]
    densities = _densities(histories, fitted.parameters.spots)
    sizes, codes = fitted.searcher.index.sizes[:, tree.places], catalogue.category_codes
    age = np.searchsorted(activity, days) / len(activity)
    opened, last_seen = np.zeros(size, np.float32), np.full(size, activity[0], np.float32)
    np.minimum.at(opened, pois, days)
    np.maximum.at(last_seen, pois, days)
    columns = {
        "visitors": visitors,
        "repeats": mean(np.log(np.maximum(histories.counts, 1))),
        "visitor_length": mean(np.log(histories.lengths[histories.rows])),
        "local_share": visitors / (1 + np.bincount(leaf, visitors) / leaf_sizes)[leaf],
        "sparseness": (tree.radii[leaves] / np.sqrt(leaf_sizes))[leaf],
        "draws_within_1km": mean(densities[0]),
        "draws_within_20km": mean(densities[1]),
        "susceptibility_lead": sizes[LEAD],
        "susceptibility_rest": sizes[REST],
        "category_share": (np.bincount(codes, visitors) / max(len(pois), 1))[codes],
        "lateness": mean(age),
        "trend": mean(age**6),
        "opened": opened,
        "last_seen": last_seen,
    }
    return np.stack([columns[name] for name in TRAITS], axis=1, dtype=np.float32)


@kernel
def _densities(histories: Histories, spots: np.ndarray) -> np.ndarray:
    """For each entry, the share of its person's POIs within about 1 and 20 km, from a sample."""
    densities = np.zeros((2, len(histories.pois)), np.float32)
    line, sample = np.zeros((POINT_FLOATS, 2 * WIDTH), np.float32), np.zeros(2 * WIDTH, np.int32)
    for row in range(len(histories.users)):
        start, end = histories.starts[row], histories.starts[row + 1]
        if start == end:
            continue
        for place in range(len(sample)):
            sample[place] = histories.pois[start + place * (end - start) // len(sample)]
        gather_points(spots, sample, line)
        for entry in range(start, end):
            for first in range(0, len(sample), WIDTH):
                km = distances(line, first, spots, histories.pois[entry])
                densities[0, entry] += reduce_sum(1.0 / fma(km, km, 1.0)) / len(sample)
                densities[1, entry] += reduce_sum(400.0 / fma(km, km, 400.0)) / len(sample)
    return densities
