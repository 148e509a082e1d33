"""Summarising one moment before its candidates are scored: the person's habits and likely moves."""

from typing import Any, NamedTuple, Self

import numpy as np

from geoie.core.moments import Moments
from geoie.core.top_k import NO_POI
from geoie.data.local_time import DAY, HOUR, MINUTES_PER_WEEK
from geoie.geo.simd_distance import chord_between
from geoie.models.moments.index import DAY_START_MINUTE, MAX_CATEGORIES, MAX_LINKS, MomentIndex
from geoie.models.moments.moves import MOVE_HOURS, Links
from geoie.models.moments.sources import MAX_ANCHORS, MAX_SOURCES, Sources
from geoie.runtime.compiling import inline, subroutine

# Each of a person's POIs sums these over their check-ins there. Features are named after them.
SHARED_HABITS = (
    "habit_3_days",
    "habit_20_days",
    "habit",
    "habit_this_hour",
    "habit_these_hours",
    "habit_this_weekday",
    "habit_this_kind_of_day",
    "habit_from_origin",
    "habit_from_last_two",
    "habit_from_area",
    "habit_after_gap",
)
_HABITS = (*SHARED_HABITS, "latest_moves", "routine", "visits_today", "check_ins_since")
HABIT_ROW = np.dtype([(name, np.float32) for name in _HABITS])
# The columns of `Person.links`, and those of `Person.categories`.
MOVES, OUTINGS, EARLIER_OUTINGS, ANCHOR_OUTINGS = range(4)
CATEGORY_POIS, CATEGORY_AT_HOUR, CATEGORY_MOVES = range(3)
LINKS_PER_ANCHOR = 32
# A model may be asked long after its log ends. Habits fade as if at most this long had passed.
MAX_GAP = 14 * DAY
f32 = np.float32


class Person(NamedTuple):
    """One thread's buffers for the moment in hand."""

    slots: np.ndarray  # for each POI: its index in the person's history, or -1
    habit_values: np.ndarray  # (1 + history, habits); the first row holds the totals
    habits: np.ndarray  # the same memory as HABIT_ROW records, without the first row
    links: np.ndarray  # (POIs, 4): each POI's share of the links from the sources
    linked: np.ndarray  # the POIs whose `links` are not zero
    categories: np.ndarray  # (1 + categories, 3); the first row holds the totals
    heap: np.ndarray
    scores: np.ndarray

    @classmethod
    def allocate(cls, pois: int) -> Self:
        habits = np.zeros((1 + pois, len(_HABITS)), np.float32)
        return cls(
            slots=np.full(pois, -1, np.int32),
            habit_values=habits,
            habits=habits[1:].view(HABIT_ROW).ravel(),
            links=np.zeros((pois, 4), np.float32),
            linked=np.zeros(2 * MAX_SOURCES * MAX_LINKS + MAX_ANCHORS * LINKS_PER_ANCHOR, np.int32),
            categories=np.zeros((2 + MAX_CATEGORIES, 3), np.float32),
            heap=np.zeros(256, np.int64),
            scores=np.zeros(256, np.float32),
        )


class Summary(NamedTuple):
    """What `summarise` returns, besides what it leaves in a `Person`."""

    linked: int  # how much of `Person.linked` is in use
    last: int  # the POI of the last check-in, or NO_POI
    previous: int  # that of the one before
    gap_hours: float
    exploration: float
    usual_log_km: float
    last_was_new: bool


@inline
def is_weekend(minute: int) -> bool:
    return (minute - DAY_START_MINUTE) % MINUTES_PER_WEEK >= 5 * 24 * 60


@inline
def soft_window(x: float, width: float) -> np.float32:
    """Return a weight that is 1 at 0, a half at `width`, and fades from there."""
    return f32(1) / (f32(1) + (f32(x) * f32(1 / width)) ** 2)


@inline
def _hours_apart(minute: int, other: int, period: int) -> np.float32:
    """Return the distance in hours between two minutes on a clock with this period."""
    gap = abs(minute - other) % period
    return f32(min(gap, period - gap)) * f32(1 / 60)


@subroutine
def summarise(
    index: MomentIndex,
    points: np.ndarray,
    moments: Moments,
    sources: Sources,
    row: int,
    person: Person,
) -> Summary:
    """Fill `person` for one moment. Call `reset` before using it for the next."""
    histories, check_ins, categories = moments.histories, moments.check_ins, person.categories
    start, length = histories.starts[row], histories.starts[row + 1] - histories.starts[row]
    for slot in range(length):
        poi = histories.pois[start + slot]
        person.slots[poi] = slot
        categories[1 + index.categories[poi], CATEGORY_POIS] += 1
        person.habits[slot].check_ins_since = moments.ends[row] - moments.begins[row]
    categories[0, CATEGORY_POIS] = length

    begin, end = moments.begins[row], moments.ends[row]
    last = check_ins.pois[end - 1] if begin < end else NO_POI
    previous = check_ins.pois[end - 2] if begin < end - 1 else NO_POI
    gap = min(moments.times[row] - check_ins.times[end - 1], MAX_GAP) if begin < end else MAX_GAP
    first_visits = returns = 0.5
    log_km, moves, fade, was_new = 0.0, 1.0, f32(1), False
    for at in range(end - 1, begin - 1, -1):
        poi = check_ins.pois[at]
        slot, days = (
            person.slots[poi],
            f32((check_ins.times[end - 1] + gap - check_ins.times[at]) / DAY),
        )
        habits, weight = person.habits[slot], f32(1) / (f32(1) + days * f32(1 / 30))
        habits.check_ins_since = min(habits.check_ins_since, end - 1 - at)
        at_hour = _add_check_in(habits, days, weight, check_ins.minutes[at], moments.minutes[row])
        categories[0, CATEGORY_AT_HOUR] += at_hour
        categories[1 + index.categories[poi], CATEGORY_AT_HOUR] += at_hour

        is_new = check_ins.times[at] == histories.first_times[start + slot]
        recency, was_new = 20 / (20 + end - at), is_new if at == end - 1 else was_new
        first_visits, returns = first_visits + recency * is_new, returns + recency * (not is_new)
        hours = (check_ins.times[at] - check_ins.times[max(at - 1, begin)]) / HOUR
        if at == begin or hours > MOVE_HOURS:
            continue
        source, standing = check_ins.pois[at - 1], not np.isnan(moments.positions[row, 0])
        if end - at <= 60:
            log_km += recency * np.log(f32(chord_between(points[source], points[poi]) + 0.05))
            moves += recency
        if index.categories[source] == index.categories[last]:
            categories[0, CATEGORY_MOVES] += weight
            categories[1 + index.categories[poi], CATEGORY_MOVES] += weight
        km = chord_between(points[source], sources.origins[row])
        habits.habit_from_area += weight * soft_window(km, 0.5)
        here = soft_window(km, 0.06) if standing else f32(source == last)
        if here > 0.02:
            like_gap = soft_window(
                np.log((hours + 0.1) / (1.1 if standing else gap / HOUR + 0.1)), 1.0
            )
            same_pair = at > begin + 1 and check_ins.pois[at - 2] == (
                last if standing else previous
            )
            habits.habit_from_origin += here * weight
            habits.habit_after_gap += here * weight * like_gap
            habits.habit_from_last_two += here * weight * same_pair
            if here > 0.5:
                habits.latest_moves, fade = habits.latest_moves + fade, fade * f32(0.6)

    for slot in range(length if begin < end else 0):
        for column in range(len(SHARED_HABITS)):
            person.habit_values[0, column] += person.habit_values[1 + slot, column]
    linked = _follow_links(index, moments, sources, row, person)
    return Summary(
        linked, last, previous, gap / HOUR, first_visits / returns, log_km / moves, was_new
    )


@inline
def _add_check_in(
    habits: Any, days: np.float32, weight: np.float32, minute: int, now: int
) -> np.float32:
    """Add a check-in's age and time of day to a POI's habits. Return its weight at this hour."""
    hours = _hours_apart(minute, now, 24 * 60)
    these_hours, last_days = soft_window(hours * hours, 2.5 * 2.5), soft_window(days, 2.5) ** 2
    habits.habit_3_days += last_days
    habits.habit_20_days += soft_window(days, 18.0) ** 2
    habits.habit += weight
    habits.habit_this_hour += weight * soft_window(hours, 0.8)
    habits.habit_these_hours += weight * these_hours
    habits.habit_this_weekday += weight * soft_window(
        _hours_apart(minute, now, MINUTES_PER_WEEK), 6.0
    )
    habits.habit_this_kind_of_day += weight * these_hours * (is_weekend(minute) == is_weekend(now))
    if days < 0.6:
        habits.visits_today += 1
    else:
        habits.routine += these_hours * soft_window(days, 3.0)
    return weight * these_hours


@subroutine
def _follow_links(
    index: MomentIndex, moments: Moments, sources: Sources, row: int, person: Person
) -> int:
    """Fill `person.links` from the sources and anchors, and return how many POIs they reach."""
    immediate, earlier = sources.counts[row, 0], sources.counts[row, 1]
    count, total = 0, f32(1e-9)
    for i in range(immediate):
        total += sources.weights[row, i]
    for i in range(earlier):
        poi, weight = sources.pois[row, i], sources.weights[row, i] / total
        if i < immediate:
            count = _spread(index.moves, poi, weight, MAX_LINKS, 5, MOVES, person, count)
        column = OUTINGS if i < immediate else EARLIER_OUTINGS
        count = _spread(
            index.outings, poi, min(weight, f32(1)), MAX_LINKS, 10, column, person, count
        )
    for i, slot in enumerate(sources.anchors[row]):
        if slot != NO_POI:
            poi = moments.histories.pois[moments.histories.starts[row] + slot]
            weight = sources.anchor_weights[row, i]
            count = _spread(
                index.outings, poi, weight, LINKS_PER_ANCHOR, 10, ANCHOR_OUTINGS, person, count
            )
    return count


@subroutine
def _spread(
    links: Links,
    poi: int,
    weight: float,
    limit: int,
    smoothing: int,
    column: int,
    person: Person,
    count: int,
) -> int:
    """Share `weight` among the `limit` heaviest links from a POI, as if it had `smoothing` more."""
    start = links.starts[poi]
    end, total = min(links.starts[poi + 1], start + limit), f32(smoothing)
    for link in range(start, end):
        total += links.weights[link]
    share = f32(weight) / total + f32(1e-20)
    for link in range(start, end):
        row = person.links[links.pois[link]]
        person.linked[count] = links.pois[link]
        count += row[0] + row[1] + row[2] + row[3] == 0
        row[column] += share * links.weights[link]
    return count


@subroutine
def reset(index: MomentIndex, visited: np.ndarray, summary: Summary, person: Person) -> None:
    """Clear what `summarise` wrote."""
    for slot in range(1 + len(visited)):
        for column in range(person.habit_values.shape[1]):
            person.habit_values[slot, column] = 0
    for column in range(3):
        person.categories[0, column] = 0
        for poi in visited:
            person.slots[poi], person.categories[1 + index.categories[poi], column] = -1, 0
    for poi in person.linked[: summary.linked]:
        for column in range(4):
            person.links[poi, column] = 0
