"""The network's training examples: real check-ins, each described from what came before it.

Everybody's counts and vectors come from a fold's past, as in service they come from the last
training. The person's own check-ins are known right up to the moment, as they are in a query.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geoie.core.filters import PoiFilter
from geoie.core.moments import MAX_CHECK_INS, NO_MINUTE, CheckIns, Moments
from geoie.core.request import REACH_KM
from geoie.core.top_k import NO_POI
from geoie.data.events import Events
from geoie.data.histories import Histories
from geoie.data.local_time import HOUR
from geoie.geo.sphere import distance_km
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.kernels import TILE
from geoie.models.moments.feature_names import FEATURES
from geoie.models.moments.generator import MomentGenerator
from geoie.models.moments.moves import Trails
from geoie.models.moments.retrieval import FROM_GEOIE, FROM_HABITS, FROM_LINKS
from geoie.models.network.training import Lists
from geoie.recommending.world import World
from geoie.runtime.compiling import kernel

# A check-in this soon after another also stands for "I am here", at the earlier one's position.
STANDING_HOURS = 3
# Positions get noise of one of these deviations, as a phone's do. With exact ones the network
# would learn to tell the last POI from its coordinates, which no app could use.
POSITION_NOISE_KM = (0.005, 0.015, 0.04)
# Shares of the examples that hide the time, or all but a few of the person's visits.
WITHOUT_TIME, AS_NEWCOMER = 0.12, 0.05
# These thin out less informative cases: a heavy user's, those after a long gap, and returns.
MAX_PER_USER, LONG_GAP_CHANCE, RETURN_POWER, STANDING_RETURN = 400, 0.25, 0.3, 0.4
# A log may have few quick moves, as when it has dates alone. Positions are then simulated, up to
# the first of these shares of the cases. Any log gets the second share.
LEAST_STANDING, LEAST_SIMULATED = 0.2, 0.03
# A simulated position is at one of the person's POIs this close to the target in their trail.
BESIDE, BESIDE_POWER = 8, 1.3
MAX_LIST = 40
# A negative's chance to stay in a training list falls with its rank in its section.
KEEP_CHANCES = np.concatenate(
    [
        np.minimum(scale / (np.arange(size) + offset), 1)
        for size, scale, offset in ((FROM_GEOIE, 5, 12), (FROM_LINKS, 2, 8), (FROM_HABITS, 3, 2))
    ]
)


class Cases(NamedTuple):
    """Moments to learn from. Each field has one row for each."""

    users: np.ndarray
    targets: np.ndarray  # the POI that they went to
    begins: np.ndarray  # they are known by the events begin:end
    ends: np.ndarray
    times: np.ndarray
    minutes: np.ndarray
    positions: np.ndarray
    standing_at: np.ndarray  # the POI at their position, which is no candidate, or NO_POI

    def take(self, rows: np.ndarray | slice) -> Cases:
        return Cases(*[column[rows] for column in self])


def timed_cases(
    world: World, minutes: np.ndarray, after: int, until: int, limit: int, rng: np.random.Generator
) -> Cases:
    """Sample up to `limit` moments from the check-ins between two times, the second included."""
    events, rows = world.events, world.events.rows
    # Check-ins at the very same time as the target are not known before it.
    is_first = (np.diff(events.times, prepend=0) != 0) | (np.diff(rows, prepend=-1) != 0)
    known = np.maximum.accumulate(np.where(is_first, np.arange(len(rows)), 0))
    chosen = np.flatnonzero((after < events.times) & (events.times <= until))
    previous, has_previous = known[chosen] - 1, known[chosen] > events.starts[rows[chosen]]
    hours = np.where(has_previous, (events.times[chosen] - events.times[previous]) / HOUR, np.inf)

    # The rows of chances are for the check-in as it was, for standing, and for simulated standing.
    can_stand = (hours <= STANDING_HOURS) & (events.pois[previous] != events.pois[chosen])
    chances = np.array([np.where(hours <= 24, 1, LONG_GAP_CHANCE), can_stand, has_previous])
    chances *= np.minimum(MAX_PER_USER / np.bincount(rows[chosen])[rows[chosen]], 1)
    is_newcomer, visits = rng.random(len(chosen)) < AS_NEWCOMER, _earlier_visits(events)[chosen]
    chances *= _chance_by_visits(visits * ~is_newcomer, np.array([[False], [True], [True]]))
    total = chances[:2].sum()
    simulated = max(LEAST_STANDING * total - chances[1].sum(), LEAST_SIMULATED * total)
    chances[2] *= simulated / (chances[2].sum() + 1e-9)
    chances *= limit / max(chances.sum(), limit)
    picks, kinds = np.nonzero((rng.random(chances.shape) < chances).T)
    chosen, ends = chosen[picks], known[chosen[picks]] - (kinds == 1)
    kept = np.where(is_newcomer[picks], rng.integers(4, size=len(chosen)), len(rows))
    standing_at = np.where(kinds == 1, events.pois[previous[picks]], NO_POI)
    some = np.flatnonzero(kinds == 2)
    others = np.maximum(ends[some, None] - 1 - np.arange(2 * BESIDE), 0)
    standing_at[some] = _draw_nearby(world, rows, events.pois, chosen[some], others, rng)
    standing = standing_at != NO_POI
    without_time = standing & (rng.random(len(chosen)) < WITHOUT_TIME)
    return Cases(
        rows[chosen],
        events.pois[chosen],
        np.maximum(events.starts[rows[chosen]], ends - kept),
        ends,
        events.times[chosen],
        np.where(without_time, np.int16(NO_MINUTE), minutes[chosen]),
        _noisy_positions(world.catalogue.points, standing_at, rng),
        standing_at,
    )


def _chance_by_visits(visits: np.ndarray, standing: np.ndarray) -> np.ndarray:
    """Returns are plentiful and easier, so the more visits a target had, the less it is sampled."""
    return (1 + visits) ** -RETURN_POWER * np.where(standing & (visits > 0), STANDING_RETURN, 1)


@kernel
def _earlier_visits(events: Events) -> np.ndarray:
    """Return for each event how often its user had been to its POI before."""
    earlier, totals = np.zeros_like(events.counts), np.zeros(events.pois.max() + 1, np.float32)
    for user in range(len(events.starts) - 1):
        for event in range(events.starts[user], events.starts[user + 1]):
            earlier[event] = totals[events.pois[event]]
            totals[events.pois[event]] += events.counts[event]
        for event in range(events.starts[user], events.starts[user + 1]):
            totals[events.pois[event]] = 0
    return earlier


def untimed_cases(
    world: World, held_out: Histories, tree: SpatialTree, limit: int, rng: np.random.Generator
) -> Cases:
    """Sample held-out POIs, each with the person standing at a nearby POI of their own."""
    trails, points = Trails.of(world, tree), world.catalogue.points
    chosen = np.flatnonzero(held_out.find(trails.users, trails.pois) >= 0)
    chosen = np.sort(rng.permutation(chosen)[:limit])
    others = np.clip(chosen[:, None] + np.arange(-BESIDE, BESIDE + 1), 0, len(trails.pois) - 1)
    standing_at = _draw_nearby(world, trails.users, trails.pois, chosen, others, rng)
    chosen, standing_at = chosen[standing_at != NO_POI], standing_at[standing_at != NO_POI]
    # The user -1 has no visits, and stands for an anonymous person.
    users = np.where(rng.random(len(chosen)) < AS_NEWCOMER, -1, trails.users[chosen])
    zeros, no_minutes = np.zeros(len(chosen), np.int64), np.full(len(chosen), NO_MINUTE, np.int16)
    positions = _noisy_positions(points, standing_at, rng)
    return Cases(
        users, trails.pois[chosen], zeros, zeros, zeros, no_minutes, positions, standing_at
    )


def _draw_nearby(
    world: World,
    users: np.ndarray,
    pois: np.ndarray,
    chosen: np.ndarray,
    others: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """For each chosen visit, draw another POI of its user from its row of `others`, or NO_POI."""
    points = world.catalogue.points
    km = distance_km(points[pois[chosen, None]], points[pois[others]])
    km[(pois[others] == pois[chosen, None]) | (users[others] != users[chosen, None])] = np.inf
    # Gumbel noise draws one of them, with odds that fall as a power of the distance.
    pick = (rng.gumbel(size=km.shape) - BESIDE_POWER * np.log(km + 0.02)).argmax(axis=1)
    rows = np.arange(len(chosen))
    return np.where(km[rows, pick] <= REACH_KM, pois[others[rows, pick]], NO_POI)


def _noisy_positions(points: np.ndarray, pois: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    noise = rng.normal(size=(len(pois), 3)) * rng.choice(POSITION_NOISE_KM, (len(pois), 1))
    return np.where(pois[:, None] == NO_POI, np.nan, points[pois] + noise)


@dataclass(frozen=True)
class ExampleBuilder:
    """Builds the lists of a block of cases. It can be pickled, and so sent to a cluster."""

    generator: MomentGenerator  # from the fold's past
    poi_filter: PoiFilter
    histories: Histories  # with times, everybody's whole history; without, the fold's past
    events: Events
    minutes: np.ndarray
    seed: int

    def __call__(self, cases: Cases) -> Lists:
        moments = self.moments(cases)
        sources = self.generator.sources(moments)
        shortlists = self.generator.shortlists(moments, sources, self.poi_filter)
        rng = np.random.default_rng([self.seed, cases.targets[0], cases.ends[0]])
        starts, pois, offsets = _sample_lists(
            shortlists, cases, rng.random(shortlists.shape), KEEP_CHANCES
        )
        features = self.generator.features(moments, sources, starts, pois, padding=TILE)
        # Cases were sampled by their targets, and these offsets correct the softmax for that.
        standing = np.repeat(cases.standing_at != NO_POI, np.diff(starts))
        if len(self.events.times):
            visits = features[: len(pois), FEATURES.index("visits")]
            offsets += np.log(_chance_by_visits(visits, standing), dtype=np.float32)
        starts, labels = np.unique(starts), np.zeros_like(offsets)
        labels[starts[:-1]] = 1
        return Lists(starts, features, offsets, labels)

    def moments(self, cases: Cases) -> Moments:
        histories = self.histories.take(cases.users)
        if len(self.events.times):
            histories = _as_known(
                histories, self.events, cases.begins, cases.ends, len(self.poi_filter.points)
            )
        ends = np.where(cases.minutes == NO_MINUTE, cases.begins, cases.ends)
        check_ins = CheckIns(self.events.pois, self.events.times, self.minutes)
        begins = np.maximum(cases.begins, ends - MAX_CHECK_INS)
        return Moments(
            histories, check_ins, begins, ends, cases.times, cases.minutes, cases.positions
        )


@kernel
def _as_known(
    whole: Histories, events: Events, begins: np.ndarray, ends: np.ndarray, poi_count: int
) -> Histories:
    """Cut each row of `whole` down to the visits in `events[begin:end]`. This overwrites it."""
    entries, starts = np.empty(poi_count, np.int64), np.zeros_like(whole.starts)
    count = 0
    for row in range(len(begins)):
        for entry in range(whole.starts[row], whole.starts[row + 1]):
            entries[whole.pois[entry]], whole.counts[entry] = entry, 0
        for event in range(begins[row], ends[row]):
            entry = entries[events.pois[event]]
            if whole.counts[entry] == 0:
                whole.first_times[entry] = events.times[event]
            whole.counts[entry] += events.counts[event]
            whole.last_times[entry] = events.times[event]
        for entry in range(whole.starts[row], whole.starts[row + 1]):
            if whole.counts[entry] > 0:
                whole.pois[count], whole.counts[count] = whole.pois[entry], whole.counts[entry]
                whole.first_times[count] = whole.first_times[entry]
                whole.last_times[count] = whole.last_times[entry]
                count += 1
        starts[row + 1] = count
    first_times, last_times = whole.first_times[:count], whole.last_times[:count]
    return Histories(
        whole.users, starts, whole.pois[:count], whole.counts[:count], first_times, last_times
    )


@kernel
def _sample_lists(
    shortlists: np.ndarray, cases: Cases, draws: np.ndarray, chances: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Keep the target and a sample of the rest of each shortlist. Without the target, keep none.

    Returns the lists' starts, their POIs, and offsets that correct the softmax for the sampling.
    """
    starts, size = np.zeros(len(shortlists) + 1, np.int64), len(shortlists) * MAX_LIST
    pois, offsets, corrections = (
        np.empty(size, np.int32),
        np.empty(size, np.float32),
        -np.log(chances),
    )
    for row, shortlist in enumerate(shortlists):
        first, end, found = starts[row], starts[row] + 1, False
        for rank, poi in enumerate(shortlist):
            if poi == cases.targets[row]:
                pois[first], offsets[first], found = poi, corrections[rank], True
            elif poi != NO_POI and poi != cases.standing_at[row]:  # noqa: SIM102
                if draws[row, rank] < chances[rank] and end - first < MAX_LIST:
                    pois[end], offsets[end], end = poi, corrections[rank], end + 1
        starts[row + 1] = end if found else first
    return starts, pois[: starts[-1]], offsets[: starts[-1]]
