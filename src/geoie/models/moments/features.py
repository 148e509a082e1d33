"""Computing the features of a moment's candidates, in training and in serving alike.

`feature_names.py` says what each one means. No feature depends on the other candidates or on the
filter. Each `out` below is one candidate's `FEATURE_ROW` record, which starts as zeros.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from geoie.core.moments import NO_MINUTE, Moments
from geoie.core.request import REACH_KM
from geoie.core.top_k import NO_POI
from geoie.data.local_time import DAY
from geoie.geo.simd_distance import apply_decay, chord_between, distances
from geoie.models.geoie.kernels import BLOCK_ROWS, WEIGHT, dot, fill_history_block
from geoie.models.geoie.parameters import Parameters
from geoie.models.moments.feature_names import CONTEXT, FEATURES, POI_STATISTICS
from geoie.models.moments.index import (
    DAY_START_MINUTE,
    ONWARD_LOG_KM,
    ONWARD_RATE,
    VISITORS,
    MomentIndex,
)
from geoie.models.moments.person import (
    ANCHOR_OUTINGS,
    CATEGORY_AT_HOUR,
    CATEGORY_MOVES,
    CATEGORY_POIS,
    EARLIER_OUTINGS,
    MAX_GAP,
    MOVES,
    OUTINGS,
    SHARED_HABITS,
    Person,
    Summary,
    is_weekend,
    reset,
    soft_window,
    summarise,
)
from geoie.models.moments.sources import MAX_ANCHORS, Sources
from geoie.runtime.compiling import inline, no_alloc_kernel, subroutine, vectorized
from geoie.runtime.simd import WIDTH, aligned_zeros, store

_CONTEXT_SIZE, _STATISTICS = len(CONTEXT), len(POI_STATISTICS)
_FIRST_STATISTIC, _FIRST_HABIT = map(FEATURES.index, ("visitors", SHARED_HABITS[0]))
# g · h of a POI that GeoIE knows nothing about, and the part of its score 500 m from a source.
PRIOR_AFFINITY, USUAL_NEARNESS = 0.72, 9.6
f32 = np.float32


class Scratch(NamedTuple):
    """Buffers that are filled once for each moment, and read for each of its candidates."""

    sources: np.ndarray  # a history block, as in models/geoie/kernels.py
    anchors: np.ndarray  # another
    anchor_pois: np.ndarray
    hour_weights: np.ndarray  # the anchors' shares of habit_these_hours
    km: np.ndarray  # from the candidate to each anchor
    decays: np.ndarray  # from the candidate to each source
    means: np.ndarray  # (2, width): the plain list's g, over the anchors and the immediate sources

    @classmethod
    def allocate(cls, width: int) -> Self:
        blocks, pois = (
            aligned_zeros(2 * BLOCK_ROWS + 3, MAX_ANCHORS),
            np.zeros(MAX_ANCHORS, np.int32),
        )
        sources, anchors = blocks[:BLOCK_ROWS], blocks[BLOCK_ROWS:-3]
        return cls(
            sources, anchors, pois, blocks[-3], blocks[-2], blocks[-1], aligned_zeros(2, width)
        )


@no_alloc_kernel
def compute_features(
    move_model: Parameters,
    list_model: Parameters,
    index: MomentIndex,
    points: np.ndarray,
    moments: Moments,
    sources: Sources,
    person: Person,
    scratch: Scratch,
    starts: np.ndarray,
    candidates: np.ndarray,
    values: np.ndarray,
    records: np.ndarray,
) -> None:
    """Describe `candidates[starts[r]:starts[r + 1]]` for each moment r, skipping NO_POI.

    `values` is (candidates, ROW_WIDTH), and `records` is the same memory as records. `move_model`
    is the GeoIE of moves, and `list_model` that of the plain list.
    """
    histories = moments.histories
    for row in range(len(moments.times)):
        first = starts[row]
        if first == starts[row + 1]:
            continue
        visited = histories.pois[histories.starts[row] : histories.starts[row + 1]]
        summary = summarise(index, points, moments, sources, row, person)
        anchors = _prepare(move_model, list_model, visited, sources, row, person, scratch)
        _context(index, points, moments, sources, row, summary, scratch, anchors, records[first])
        for at in range(first, starts[row + 1]):
            poi, out = candidates[at], records[at]
            if poi == NO_POI:
                continue
            for column in range(_CONTEXT_SIZE):
                values[at, column] = values[first, column]
            for column in range(_STATISTICS):
                values[at, _FIRST_STATISTIC + column] = index.statistics[poi, column]
            _distance_features(index, points, sources.origins[row], summary, poi, out)
            _geoie_features(move_model, list_model, index, sources, row, scratch, poi, out)
            _count_features(index, moments.minutes[row], summary, person, poi, out)
            _area_features(move_model, scratch, anchors, poi, out)
            slot = person.slots[poi]
            if slot >= 0:
                for column in range(len(SHARED_HABITS)):
                    total = person.habit_values[0, column] + f32(0.5)
                    values[at, _FIRST_HABIT + column] = (
                        person.habit_values[1 + slot, column] / total
                    )
                _habit_features(moments, row, slot, person.habits[slot], summary.last == poi, out)
        reset(index, visited, summary, person)


@subroutine
def _prepare(
    move_model: Parameters,
    list_model: Parameters,
    visited: np.ndarray,
    sources: Sources,
    row: int,
    person: Person,
    scratch: Scratch,
) -> int:
    """Fill `scratch` for one moment, and return the number of anchors."""
    fill_history_block(
        move_model.split_points, sources.pois[row, : sources.counts[row, 2]], scratch.sources
    )
    anchors, at_hour = min(len(visited), MAX_ANCHORS), f32(1e-3)
    for i in range(anchors):
        slot = sources.anchors[row, i]
        scratch.anchor_pois[i], scratch.anchors[WEIGHT, i] = (
            visited[slot],
            sources.anchor_weights[row, i],
        )
        scratch.hour_weights[i] = person.habits[slot].habit_these_hours
        at_hour += scratch.hour_weights[i]
    for i in range(anchors):
        scratch.hour_weights[i] /= at_hour
    fill_history_block(move_model.split_points, scratch.anchor_pois[:anchors], scratch.anchors)
    immediate = sources.pois[row, : sources.counts[row, 0]]
    _mean_vector(
        list_model.influence,
        scratch.anchor_pois[:anchors],
        sources.anchor_weights[row],
        scratch.means[0],
    )
    _mean_vector(list_model.influence, immediate, sources.weights[row], scratch.means[1])
    return anchors


@vectorized
def _mean_vector(
    vectors: np.ndarray, pois: np.ndarray, weights: np.ndarray, mean: np.ndarray
) -> None:
    """Write the weighted mean of the POIs' vectors to `mean`, with its first coordinate zeroed."""
    total = f32(1e-9)
    for i in range(len(pois)):
        total += weights[i]
    for column in range(len(mean)):
        mean[column] = 0
    for i, poi in enumerate(pois):
        for column in range(len(mean)):
            mean[column] += weights[i] / total * vectors[poi, column]
    mean[0] = 0


@subroutine
def _context(
    index: MomentIndex,
    points: np.ndarray,
    moments: Moments,
    sources: Sources,
    row: int,
    summary: Summary,
    scratch: Scratch,
    anchors: int,
    out: Any,
) -> None:
    histories, minute, origin = moments.histories, moments.minutes[row], sources.origins[row]
    out.one, out.has_time = 1, minute != NO_MINUTE
    out.has_position, out.has_origin = (
        not np.isnan(moments.positions[row, 0]),
        not np.isnan(origin[0]),
    )
    if out.has_time:
        angle = minute * (2 * np.pi / (24 * 60))
        out.hour_sin, out.hour_cos, out.weekend = np.sin(angle), np.cos(angle), is_weekend(minute)
    out.gap_hours, out.just_checked_in = summary.gap_hours, 1 / (1 + summary.gap_hours)
    out.last_was_new, out.exploration = summary.last_was_new, summary.exploration
    out.usual_log_km, out.local_density = summary.usual_log_km, sources.densities[row]
    if summary.last != NO_POI:
        out.km_since_check_in = min(chord_between(points[summary.last], origin), REACH_KM)

    start, end = histories.starts[row], histories.starts[row + 1]
    out.own_pois = end - start
    if start < end:
        earliest, latest = histories.first_times[start], histories.last_times[start]
        for entry in range(start, end):
            out.own_visits += histories.counts[entry]
            earliest = min(earliest, histories.first_times[entry])
            latest = max(latest, histories.last_times[entry])
        out.own_days = (latest - earliest) / DAY
    for poi in scratch.anchor_pois[:anchors]:
        out.own_log_visitors += np.log1p(index.statistics[poi, VISITORS]) / anchors
    total = 1e-9
    for i in range(sources.counts[row, 0]):
        poi, weight = sources.pois[row, i], sources.weights[row, i]
        out.source_onward_rate += weight * index.statistics[poi, ONWARD_RATE]
        out.source_log_km += weight * index.statistics[poi, ONWARD_LOG_KM]
        total += weight
    out.source_onward_rate /= total
    out.source_log_km /= total


@subroutine
def _distance_features(
    index: MomentIndex, points: np.ndarray, origin: np.ndarray, summary: Summary, poi: int, out: Any
) -> None:
    if not out.has_origin:
        return
    km = out.km = out.km_coarse = f32(min(chord_between(points[poi], origin), REACH_KM))
    out.within_20m, out.within_100m = soft_window(km, 0.02), soft_window(km, 0.1)
    out.gravity_share = (out.visitors + 0.5) / (km + 0.1) ** 2 / (out.local_density + 1)
    log_km = np.log(km + f32(0.05))
    out.unusual_for_person = abs(log_km - summary.usual_log_km)
    out.unusual_for_poi = abs(log_km - out.arrival_log_km)
    if summary.last != NO_POI:
        previous = summary.last if summary.previous == NO_POI else summary.previous
        out.km_from_last = min(chord_between(points[poi], points[summary.last]), REACH_KM)
        out.km_from_previous = min(chord_between(points[poi], points[previous]), REACH_KM)
        out.speed = out.km_from_last / (summary.gap_hours + 0.02)
    near = wide = f32(0)
    for link in range(index.arrivals.starts[poi], index.arrivals.starts[poi + 1]):
        source = points[index.arrivals.pois[link]]
        square = (
            (source[0] - origin[0]) ** 2
            + (source[1] - origin[1]) ** 2
            + (source[2] - origin[2]) ** 2
        )
        near += index.arrivals.weights[link] * soft_window(square, 0.15**2)
        wide += index.arrivals.weights[link] * soft_window(square, 0.6**2)
    out.arrivals_150m, out.arrivals_600m = near, wide


@subroutine
def _geoie_features(
    move_model: Parameters,
    list_model: Parameters,
    index: MomentIndex,
    sources: Sources,
    row: int,
    scratch: Scratch,
    poi: int,
    out: Any,
) -> None:
    """A POI that is itself a source is left out of the sums: it has no influence on itself."""
    g, h, width = move_model.influence, move_model.targets, list_model.influence.shape[1]
    km = distances(scratch.sources, 0, move_model.split_points, poi)
    store(scratch.decays, 0, apply_decay(km, move_model.curve))
    nearness = influence = affinity = lift = f32(0)
    total = immediate = f32(1e-9)
    for i in range(sources.counts[row, 2]):
        source, weight = sources.pois[row, i], sources.weights[row, i]
        if source == poi:
            continue
        product = dot(g, source, h, poi, g.shape[1])
        nearness += weight * (f32(PRIOR_AFFINITY) * scratch.decays[i] - f32(USUAL_NEARNESS))
        influence += weight * (product - f32(PRIOR_AFFINITY)) * scratch.decays[i]
        total += weight
        if i < sources.counts[row, 0]:
            affinity += weight * (product - g[source, 0] * h[poi, 0])
            lift += weight * index.category_moves[index.categories[source], index.categories[poi]]
            immediate += weight
    out.geoie_nearness, out.geoie_influence = nearness / total, influence / total
    out.geoie_affinity, out.category_lift = affinity / immediate, (lift + f32(1e-9)) / immediate
    out.taste_affinity = dot(scratch.means, 0, list_model.targets, poi, width)
    out.source_affinity = dot(scratch.means, 1, list_model.targets, poi, width)


@subroutine
def _count_features(
    index: MomentIndex, minute: int, summary: Summary, person: Person, poi: int, out: Any
) -> None:
    links, category = person.links[poi], index.categories[poi]
    out.move_share, out.outing_share = links[MOVES], links[OUTINGS]
    out.earlier_outing_share, out.anchor_outing_share = (
        links[EARLIER_OUTINGS],
        links[ANCHOR_OUTINGS],
    )
    out.hour_lift = out.weekday_lift = out.category_hour_lift = out.category_weekday_lift = 1
    if minute != NO_MINUTE:
        hour, weekday = minute // 60 % 24, (minute - DAY_START_MINUTE) // (24 * 60) % 7
        out.hour_lift, out.weekday_lift = index.hours[poi, hour], index.weekdays[poi, weekday]
        out.category_hour_lift = index.category_hours[category, hour]
        out.category_weekday_lift = index.category_weekdays[category, weekday]
    if category:
        own, totals = person.categories[1 + category], person.categories[0]
        out.own_category_share = own[CATEGORY_POIS] / (totals[CATEGORY_POIS] + 1)
        out.own_category_hour_share = own[CATEGORY_AT_HOUR] / (totals[CATEGORY_AT_HOUR] + 1)
        out.own_category_move_share = own[CATEGORY_MOVES] / (totals[CATEGORY_MOVES] + 1)
        out.same_category = summary.last != NO_POI and category == index.categories[summary.last]


@vectorized
def _area_features(model: Parameters, scratch: Scratch, anchors: int, poi: int, out: Any) -> None:
    for start in range(0, anchors, WIDTH):
        store(scratch.km, start, distances(scratch.anchors, start, model.split_points, poi))
    near = wide = at_hour = f32(0)
    nearest = f32(REACH_KM)
    for i in range(anchors):
        km = f32(1e4) if scratch.anchor_pois[i] == poi else scratch.km[i]
        near += scratch.anchors[WEIGHT, i] * soft_window(km, 0.3)
        wide += scratch.anchors[WEIGHT, i] * soft_window(km, 2.0)
        at_hour += scratch.hour_weights[i] * soft_window(km, 0.7)
        nearest = min(nearest, km)
    out.density_300m, out.density_2km, out.density_this_hour = near, wide, at_hour
    out.nearest_anchor_km = nearest


@inline
def _habit_features(
    moments: Moments, row: int, slot: int, habits: Any, is_last: bool, out: Any
) -> None:
    histories, entry = moments.histories, moments.histories.starts[row] + slot
    out.visited, out.is_last, out.visits = 1, is_last, histories.counts[entry]
    out.visit_share = out.visits / (out.own_visits + 1)
    out.latest_moves, out.routine = habits.latest_moves, habits.routine
    out.visits_today, out.check_ins_since = habits.visits_today, habits.check_ins_since
    if moments.begins[row] < moments.ends[row]:
        now = min(moments.times[row], moments.check_ins.times[moments.ends[row] - 1] + MAX_GAP)
        out.days_since_visit = max(now - histories.last_times[entry], 0) / DAY
        out.days_since_first = max(now - histories.first_times[entry], 0) / DAY
