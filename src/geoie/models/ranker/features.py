"""Computing the ranker's features, in training and in serving alike.

`feature_names.py` says what each one means. No feature depends on the other candidates, so a POI
has the same score under any filter. Each `out` below is one candidate's `FEATURE_ROW` record.
"""

from typing import Any

import numpy as np

from geoie.core.filters import PoiFilter
from geoie.core.top_k import NO_POI
from geoie.data.histories import Histories
from geoie.models.geoie.parameters import Parameters
from geoie.models.geoie.retrieval.scoring import ScoringBuffers, score_row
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
from geoie.models.ranker.tree_features import time_features, today_of
from geoie.models.ranker.visitor_index import VISITORS, VisitorIndex, has_times
from geoie.runtime.compiling import inline, kernel, no_alloc_kernel, subroutine, vectorized

_FIRST_STATISTIC, _STATISTIC_COUNT = FEATURES.index("visitors"), len(POI_STATISTICS)
# The feature `geoie_margin` is measured from the mean of this many of a person's best scores.
MARGIN_POIS = 10
f32 = np.float32  # a bare literal would turn a float32 loop into a float64 one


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
        means = _history_means(index, histories, row)
        today = today_of(index, histories, row) if has_times(index) else None
        for column, poi in enumerate(pois):
            if poi == NO_POI:
                continue
            for statistic in range(_STATISTIC_COUNT):
                values[row, column, _FIRST_STATISTIC + statistic] = index.statistics[poi, statistic]
            out = records[row, column]
            padded_count = compare_with_anchors(model, anchors, count, poi)
            max_cosine, scale = sum_over_visitors(index, neighbours, poi)
            out.one, out.history_length = 1, len(visited)
            out.mean_log_repeats, out.mean_log_visitors = means
            _distance_features(anchors, padded_count, poi_filter.category_codes[poi], out)
            _vector_features(anchors, padded_count, out)
            _neighbour_features(neighbours.visitor_shares[0], max_cosine, out)
            _item_features(anchors, min(padded_count, COUNTED_ANCHORS), out)
            if today is not None:
                time_features(index, neighbours, today, poi, scale, out)
        reset_neighbours(index, count, found, neighbours)


@kernel
def geoie_features(
    model: Parameters,
    histories: Histories,
    weights: np.ndarray,
    space: ScoringBuffers,
    best_scores: np.ndarray,
    given: int,
    candidates: np.ndarray,
    records: np.ndarray,
) -> None:
    """Score the candidates after the `given` ones, and measure all from each person's best."""
    scores = np.empty(candidates.shape[1] - given, np.float32)
    for row, pois in enumerate(candidates):
        score_row(
            model, histories, weights, row, space, np.maximum(pois[given:], np.int32(0)), scores
        )
        best, level = best_scores[row, :MARGIN_POIS], f32(0)
        for score in best:
            level += score if score > -np.inf else f32(0)
        for column, poi in enumerate(pois):
            out = records[row, column]
            if poi == NO_POI or column >= given:
                out.geoie_score = 0 if poi == NO_POI else scores[column - given]
            out.geoie_margin = out.geoie_score - level / f32(len(best))


@subroutine
def _history_means(index: VisitorIndex, histories: Histories, row: int) -> tuple[float, float]:
    """Return the features mean_log_repeats and mean_log_visitors."""
    start, end = histories.starts[row], histories.starts[row + 1]
    repeats = visitors = 0.0
    for entry in range(start, end):
        repeats += np.log(max(histories.counts[entry], 1))
        visitors += np.log1p(index.statistics[histories.pois[entry], VISITORS])
    return repeats / (end - start), visitors / (end - start)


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
