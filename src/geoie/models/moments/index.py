"""What everybody's visits say about each POI: when it is busy, and which moves lead to it."""

from typing import NamedTuple, Self

import numpy as np

from geoie.data.local_time import DAY, HOUR
from geoie.geo.sphere import distance_km
from geoie.geo.tree import SpatialTree
from geoie.models.moments.feature_names import POI_STATISTICS
from geoie.models.moments.moves import (
    MOVE_HOURS,
    OUTING_HOURS,
    OUTING_STEPS,
    Links,
    Trails,
    find_moves,
)
from geoie.recommending.world import World
from geoie.runtime.threads import in_parallel
from geoie.storage import schema
from geoie.storage.arrays import Arrays, prefixed, unprefixed
from geoie.storage.schema import Array, Starts

# Each POI keeps only its heaviest links, so that a query costs the same in any amount of data.
MAX_LINKS, MAX_ARRIVALS = 192, 32
# Rarer categories than these share one code, which bounds the table of moves between categories.
MAX_CATEGORIES = 400
# A day of the week runs from 04:00 to 04:00, so that a late night belongs to its evening.
DAY_START_MINUTE = 4 * 60
# Besides its features, a POI has two statistics as a source of moves.
STATISTICS = (*POI_STATISTICS, "onward_rate", "onward_log_km")
VISITORS, ONWARD_RATE, ONWARD_LOG_KM = map(STATISTICS.index, ("visitors", *STATISTICS[-2:]))
_LINK_TABLES = ("moves", "outings", "arrivals")
SCHEMA: schema.Schema = {
    "categories": Array("int32", ("pois",), indexes="categories"),
    "hours": Array("float32", ("pois", 24)),
    "weekdays": Array("float32", ("pois", 7)),
    "category_hours": Array("float32", ("categories", 24)),
    "category_weekdays": Array("float32", ("categories", 7)),
    "category_moves": Array("float32", ("categories", "categories")),
    "statistics.visitors": Array("float32", ("pois",)),
    **{f"{name}.starts": Starts("pois", name) for name in _LINK_TABLES},
    **{f"{name}.pois": Array("int32", (name,), indexes="pois") for name in _LINK_TABLES},
    **{f"{name}.weights": Array("float32", (name,)) for name in _LINK_TABLES},
}


class MomentIndex(NamedTuple):
    """A *lift* is a probability over the same probability for all POIs, so 1 is usual."""

    categories: np.ndarray  # for each POI
    hours: np.ndarray  # (POIs, 24): the lift of each local hour
    weekdays: np.ndarray  # (POIs, 7)
    category_hours: np.ndarray
    category_weekdays: np.ndarray
    category_moves: np.ndarray  # the lift of each category after a visit to each category
    statistics: np.ndarray  # (POIs, STATISTICS)
    moves: Links  # from each POI to the next
    outings: Links  # from each POI to others on the same outing, earlier or later
    arrivals: Links  # from each POI to the one before

    @classmethod
    def of(cls, world: World, tree: SpatialTree, minutes: np.ndarray) -> Self:
        """Index a public world. `minutes` is the local `minute_of_week` of each of its events."""
        size, points, trails = len(world.catalogue), world.catalogue.points, Trails.of(world, tree)
        timed, categories = len(minutes) > 0, _common_categories(world)
        moves = find_moves(trails, points, 1, MOVE_HOURS)
        moves = moves if timed else _both_ways(*moves)
        sources, targets, weights = moves

        def outing_links() -> Links:
            outings = _both_ways(*find_moves(trails, points, OUTING_STEPS, OUTING_HOURS))
            return Links.summed(size, *outings, MAX_LINKS)

        outings, statistics, onward, arrivals = in_parallel(
            outing_links,
            lambda: _statistics(world, trails, *moves),
            lambda: Links.summed(size, sources, targets, weights, MAX_LINKS),
            lambda: Links.summed(size, targets, sources, weights, MAX_ARRIVALS),
        )
        pois, visits = trails.pois[: len(minutes)], trails.weights[: len(minutes)]
        hours = _table(pois, minutes // 60 % 24, visits, size, 24) @ _hour_smoothing()
        weekdays = _table(pois, (minutes - DAY_START_MINUTE) // (24 * 60) % 7, visits, size, 7)
        count = categories.max() + 1
        between = _table(categories[sources], categories[targets], weights, count, count)
        (hours, category_hours), (weekdays, category_weekdays) = (
            _lifts(table, categories) for table in (hours, weekdays)
        )
        return cls(
            categories,
            hours,
            weekdays,
            category_hours,
            category_weekdays,
            (_shrunk(between, _overall(between), 20) / _overall(between)).astype(np.float32),
            statistics,
            onward,
            outings,
            arrivals,
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """A statistic that is newer than the file is left at 0, as its network cannot use it."""
        stored = unprefixed("statistics", arrays)
        columns = [stored.get(name, np.zeros_like(stored["visitors"])) for name in STATISTICS]
        links = {name: Links(**unprefixed(name, arrays)) for name in _LINK_TABLES}
        fields = arrays | links | {"statistics": np.stack(columns, 1, dtype=np.float32)}
        return cls._make(fields[name] for name in cls._fields)

    def to_arrays(self) -> Arrays:
        arrays = self._asdict()
        arrays |= prefixed(
            "statistics", dict(zip(STATISTICS, arrays.pop("statistics").T, strict=True))
        )
        for name in _LINK_TABLES:
            arrays |= prefixed(name, arrays.pop(name)._asdict())
        return arrays

    @staticmethod
    def check_arrays(arrays: Arrays, world: World) -> None:
        schema.check(arrays, SCHEMA, pois=len(world.catalogue))
        longest = max(np.diff(arrays[f"{name}.starts"]).max() for name in _LINK_TABLES)
        schema.require(longest <= MAX_LINKS, "a POI has too many links")


def _common_categories(world: World) -> np.ndarray:
    """Number the categories with the most visitors from 1. All other POIs get 0."""
    codes = world.catalogue.category_codes
    common = np.argsort(-np.bincount(codes, world.visitors)[1:], kind="stable")[:MAX_CATEGORIES] + 1
    numbers = np.zeros(codes.max() + 1, np.int32)
    numbers[common] = np.arange(1, len(common) + 1)
    return numbers[codes]


def _both_ways(
    sources: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.append(sources, targets), np.append(targets, sources), np.append(weights, weights)


def _table(
    rows: np.ndarray, columns: np.ndarray, weights: np.ndarray, height: int, width: int
) -> np.ndarray:
    """Sum weights into a dense table."""
    cells = rows.astype(np.int64) * width + columns
    return np.bincount(cells, weights, height * width).reshape(height, width).astype(np.float32)


def _hour_smoothing() -> np.ndarray:
    """Return a (24, 24) matrix that spreads each hour's visits over the neighbouring hours."""
    gaps = (np.arange(24)[:, None] - np.arange(24) + 12) % 24 - 12
    weights = np.exp(-0.5 * (gaps / 1.2) ** 2, dtype=np.float32)
    return weights / weights.sum(axis=1)


def _overall(counts: np.ndarray) -> np.ndarray:
    totals = counts.sum(axis=0) + 0.5
    return totals / totals.sum()


def _shrunk(counts: np.ndarray, prior: np.ndarray, strength: float) -> np.ndarray:
    """Turn each row of counts into shares, shrunk to `prior` with the weight of so many visits."""
    return (counts + strength * prior) / (counts.sum(axis=1, keepdims=True) + strength)


def _lifts(counts: np.ndarray, categories: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lifts of each POI, shrunk to those of its category, and those of the
    categories."""
    by_category = np.stack([np.bincount(categories, column) for column in counts.T], axis=1)
    overall = _overall(counts)
    by_category = _shrunk(by_category, overall, 30).astype(np.float32)
    return _shrunk(counts, by_category[categories], 6) / overall, by_category / overall


def _statistics(
    world: World, trails: Trails, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    histories, size, visitors = world.histories, len(world.catalogue), world.visitors
    points, end = world.catalogue.points, world.latest_time
    first_days, days = (np.maximum(end - t, 0) / DAY for t in (histories.first_times, trails.times))
    log_km = np.log(distance_km(points[sources], points[targets]) + 0.05)
    usual_log_km = (weights @ log_km) / (weights.sum() + 1e-9)
    visits = np.bincount(trails.pois, trails.weights, size)

    def recent(pois: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Return each POI's share of the amounts, over its share of all visitors."""
        totals = np.bincount(pois, amounts, size)
        return (totals + 0.3) / (totals.sum() * visitors / max(visitors.sum(), 1) + 0.3)

    def move_rate(ends: np.ndarray) -> np.ndarray:
        return (np.bincount(ends, weights, size) + 1) / (visits + 2)

    def mean_log_km(ends: np.ndarray) -> np.ndarray:
        totals = np.bincount(ends, weights * log_km, size) + 2 * usual_log_km
        return totals / (np.bincount(ends, weights, size) + 2)

    oldest, latest = np.zeros(size), np.full(size, days.max(initial=0))
    np.maximum.at(oldest, histories.pois, first_days)
    np.minimum.at(latest, trails.pois, days)
    quick = (np.diff(trails.times, prepend=0) < HOUR // 4) & (
        np.diff(trails.users, prepend=-1) == 0
    )
    log_lengths = np.log(histories.lengths[histories.rows])
    columns = {
        "visitors": visitors,
        "visits_per_visitor": (np.bincount(histories.pois, histories.counts, size) + 1)
        / (visitors + 1),
        "visitor_history_length": (np.bincount(histories.pois, log_lengths, size) + 8)
        / (visitors + 2),
        "new_visitors_week": recent(histories.pois, np.exp(-first_days / 7)),
        "new_visitors_month": recent(histories.pois, np.exp(-first_days / 40)),
        "recent_visits": recent(trails.pois, trails.weights * np.exp(-days / 25)),
        "days_open": np.minimum(oldest, 150),
        "days_idle": latest,
        "arrival_rate": move_rate(targets),
        "arrival_log_km": mean_log_km(targets),
        "quick_arrival_rate": (np.bincount(trails.pois, trails.weights * quick, size) + 0.5)
        / (visits + 3),
        "onward_rate": move_rate(sources),
        "onward_log_km": mean_log_km(sources),
    }
    return np.stack([columns[name] for name in STATISTICS], axis=1, dtype=np.float32)
