"""Computing the ranker's features, in training and in serving alike.

`feature_names.py` says what each one means. No feature depends on the other candidates, so a POI
has the same score under any filter. Each `out` below is one candidate's `FEATURE_ROW` record.
"""

from typing import Any, NamedTuple

import numpy as np

from geoie.core.filters import PoiFilter
from geoie.core.top_k import NO_POI
from geoie.data.histories import Histories
from geoie.models.geoie.parameters import Parameters
from geoie.models.ranker.anchors import Anchors, choose_anchors, compare_with_anchors
from geoie.models.ranker.feature_names import FEATURES, POI_STATISTICS
from geoie.models.ranker.neighbours import (
    COUNTED_ANCHORS,
    Neighbours,
    find_neighbours,
    propose_candidates,
    reset_neighbours,
    sum_over_visitors,
)
from geoie.models.ranker.visitor_index import DAY, VISITORS, VisitorIndex, has_times
from geoie.runtime.compiling import inline, no_alloc_kernel, subroutine, vectorized

_FIRST_STATISTIC = FEATURES.index(next(iter(POI_STATISTICS)))
f32 = np.float32  # a bare literal would turn a float32 loop into a float64 one


class _Person(NamedTuple):
    """What is computed once for each person. Days count from the end of the log."""

    user: int
    history_length: int
    mean_log_repeats: float
    mean_log_visitors: float
    today: np.float32
    span_days: float
    later_activity: int
    # How busy the whole log is in the four windows around `today`.
    days_after: np.float32
    month_after: np.float32
    days_before: np.float32
    month_before: np.float32


@no_alloc_kernel
def compute_features(
    model: Parameters,
    source_norms: np.ndarray,
    index: VisitorIndex,
    all_histories: Histories,
    histories: Histories,
    weights: np.ndarray,
    poi_filter: PoiFilter,
    neighbours: Neighbours,
    given: int,
    candidates: np.ndarray,
    values: np.ndarray,
    records: np.ndarray,
) -> None:
    """Complete each person's candidates, and compute all of their features but GeoIE's two.

    `candidates` is (people, n). Its first `given` columns are set, and neighbours fill the rest.
    `values` is (people, n, features), and `records` is the same memory as (people, n) records.
    """
    anchors = neighbours.anchors
    for row, pois in enumerate(candidates):
        visited = histories.pois[histories.starts[row] : histories.starts[row + 1]]
        count = choose_anchors(
            model, source_norms, index, poi_filter.category_codes, histories, weights, row, anchors
        )
        found = find_neighbours(index, all_histories, histories, row, count, neighbours)
        if given < len(pois):
            propose_candidates(
                all_histories, row, visited, poi_filter, found, neighbours, pois, given
            )
        person = _describe_person(index, histories, row)
        for column, poi in enumerate(pois):
            if poi == NO_POI:
                continue
            for statistic, value in enumerate(index.statistics[poi]):
                values[row, column, _FIRST_STATISTIC + statistic] = value
            out = records[row, column]
            padded_count = compare_with_anchors(model, anchors, count, poi)
            max_cosine, scale = sum_over_visitors(index, neighbours, poi)
            _person_features(person, out)
            _distance_features(anchors, padded_count, poi_filter.category_codes[poi], out)
            _vector_features(anchors, padded_count, out)
            _neighbour_features(neighbours.visitor_shares[0], max_cosine, out)
            _item_features(anchors, min(padded_count, COUNTED_ANCHORS), out)
            if has_times(index):
                _time_features(index, neighbours, person, poi, scale, out)
        reset_neighbours(index, count, found, neighbours)


@inline
def _time_kernels(days: np.float32) -> tuple[np.float32, np.float32]:
    """Return two weights for a gap in days: one that fades over 3 days, and one over 30."""
    square = days * days
    return f32(9) / (square + f32(9)), f32(900) / (square + f32(900))


@subroutine
def _describe_person(index: VisitorIndex, histories: Histories, row: int) -> _Person:
    start, end = histories.starts[row], histories.starts[row + 1]
    first, last = histories.first_times[start], histories.last_times[start]
    repeats = visitors = 0.0
    for entry in range(start, end):
        first = min(first, histories.first_times[entry])
        last = max(last, histories.last_times[entry])
        repeats += np.log(max(histories.counts[entry], 1))
        visitors += np.log1p(index.statistics[histories.pois[entry], VISITORS])
    today, later = f32(min(last - index.end_time[0], 0) / DAY), 0
    days_after = month_after = days_before = month_before = f32(0.5)
    for day in index.day_quantiles:
        days, month = _time_kernels(day - today)
        if day > today:
            days_after, month_after, later = days_after + days, month_after + month, later + 1
        else:
            days_before, month_before = days_before + days, month_before + month
    length = end - start
    return _Person(
        histories.users[row],
        length,
        repeats / length,
        visitors / length,
        today,
        (last - first) / DAY,
        later,
        days_after,
        month_after,
        days_before,
        month_before,
    )


@inline
def _person_features(person: _Person, out: Any) -> None:
    out.history_length = person.history_length
    out.mean_log_repeats = person.mean_log_repeats
    out.mean_log_visitors = person.mean_log_visitors
    out.idle_days = -person.today
    out.span_days = person.span_days
    out.later_activity = person.later_activity
    out.first_arrival -= person.today
    out.last_arrival -= person.today


@vectorized
def _density(anchors: Anchors, count: int, radius_km: float) -> np.float32:
    """Return the weight of the anchors within about this radius, with a soft edge."""
    density, per_km = f32(0), f32(1 / radius_km)
    for i in range(count):
        relative = anchors.km[i] * per_km
        density += anchors.weights[i] / (relative * relative + f32(1))
    return density


@vectorized
def _distance_features(anchors: Anchors, count: int, category: int, out: Any) -> None:
    nearest, mean_log, same_category = anchors.km[0], f32(0), f32(0)
    for i in range(count):
        nearest = min(nearest, anchors.km[i])
        mean_log += anchors.weights[i] * anchors.log_km[i]
        same_category += anchors.weights[i] * f32(anchors.categories[i] == category)
    out.nearest_km, out.main_poi_km, out.mean_log_km = nearest, anchors.km[0], mean_log
    out.density_50m = _density(anchors, count, 0.05)
    out.density_300m = _density(anchors, count, 0.3)
    out.density_1km = _density(anchors, count, 1.0)
    out.density_5km = _density(anchors, count, 5.0)
    out.density_30km = _density(anchors, count, 30.0)
    out.density_lift_1km = out.density_1km / (out.visitor_density_1km + 1e-6)
    out.density_lift_20km = out.density_30km / (out.visitor_density_20km + 1e-6)
    out.same_category = same_category if category else f32(0)
    out.category_lift = out.same_category / (out.category_share + 1e-6)


@vectorized
def _vector_features(anchors: Anchors, count: int, out: Any) -> None:
    """GeoIE takes a mean over the history. These also say whether a few visits match very well."""
    affinity = mean = mean_4 = highest = near = f32(0)
    norm = out.susceptibility_rest
    for i in range(count):
        weight = anchors.weights[i]
        cosine = anchors.affinities[i] / (anchors.norms[i] * norm + f32(1e-6))
        square = max(cosine, f32(0)) * max(cosine, f32(0))
        affinity += weight * anchors.affinities[i]
        mean += weight * cosine
        mean_4 += weight * square * square
        highest = max(highest, cosine)
        near += weight * square / (anchors.km[i] + f32(0.5))
    out.affinity, out.vector_cosine, out.vector_cosine_4 = affinity, mean, mean_4
    out.vector_cosine_max, out.vector_cosine_near = highest, near


@inline
def _neighbour_features(shares: Any, max_cosine: float, out: Any) -> None:
    """Copy the user-based similarities from `shares`, a `SIMILARITY_ROW` record."""
    out.cosine, out.cosine_2, out.cosine_4 = shares.cosine, shares.cosine_2, shares.cosine_4
    out.idf_cosine_2, out.idf_cosine_4 = shares.idf_cosine_2, shares.idf_cosine_4
    out.random_walk, out.weighted_cosine_2 = shares.random_walk, shares.weighted_cosine_2
    out.containment_2, out.any_overlap = shares.containment_2, shares.any_overlap
    out.same_day, out.same_month = shares.same_day, shares.same_month
    out.max_cosine = max_cosine
    out.cosine_2_per_visitor = out.cosine_2 / (out.visitors + 3)
    out.idf_cosine_2_per_visitor = out.idf_cosine_2 / np.sqrt(out.visitors + 3)


@vectorized
def _item_features(anchors: Anchors, count: int, out: Any) -> None:
    """Compute item-based similarities, from the visitors that the POI shares with each anchor."""
    visitors = out.visitors + f32(3)
    mean = mean_3 = highest = forward_max = shared_max = near = f32(0)
    for i in range(count):
        weight, shared = anchors.weights[i], anchors.shared_visitors[i]
        anchor_visitors = anchors.visitors[i] + f32(3)
        cosine, forward = shared / np.sqrt(anchor_visitors * visitors), shared / anchor_visitors
        mean += weight * cosine
        mean_3 += weight * cosine * cosine * cosine
        highest, forward_max = max(highest, cosine), max(forward_max, forward)
        shared_max = max(shared_max, shared)
        near += weight * forward / np.sqrt(anchors.km[i] + f32(0.1))
    out.item_cosine, out.item_cosine_3, out.item_cosine_max = mean, mean_3, highest
    out.item_forward_max, out.item_backward_max = forward_max, shared_max / visitors
    out.item_forward_near = near


@subroutine
def _time_features(
    index: VisitorIndex, neighbours: Neighbours, person: _Person, poi: int, scale: float, out: Any
) -> None:
    """Describe who first came to the POI around the time of the person's last visit.

    `scale` is the number of visitors that each one in the index's sample stands for.
    """
    days_after = month_after = days_before = month_before = similar = companions = f32(0)
    for entry in range(index.starts[poi], index.starts[poi + 1]):
        user, gap = index.users[entry], index.days[entry] - person.today
        days, month = _time_kernels(gap)
        later, earlier = f32(gap > 0 and user != person.user), f32(gap <= 0)
        days_after, month_after = days_after + days * later, month_after + month * later
        days_before, month_before = days_before + days * earlier, month_before + month * earlier
        similarity = neighbours.similarities[neighbours.slots[user]]
        similar += similarity.idf_cosine_2 * month
        companions += similarity.same_day * month * later
    out.arrivals_days_after = days_after * scale / person.days_after
    out.arrivals_month_after = month_after * scale / person.month_after
    out.arrivals_days_before = days_before * scale / person.days_before
    out.arrivals_month_before = month_before * scale / person.month_before
    out.similar_arrivals = similar * scale / (neighbours.totals[0].idf_cosine_2 + 1e-12)
    out.companion_arrivals = companions * scale
    out.next_discovery = neighbours.next_discoveries[poi]
