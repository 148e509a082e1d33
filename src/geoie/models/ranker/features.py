"""What the second stage knows of a person and a candidate, in training and in serving alike.

No feature depends on the other candidates, so a POI has one score whatever the filters.
"""

import numpy as np

from geoie.core.filters import PoiFilter
from geoie.core.top_k import NO_POI
from geoie.data.histories import Histories
from geoie.geo.simd_distance import distances
from geoie.models.geoie.kernels import WEIGHT, dot
from geoie.models.geoie.parameters import Parameters
from geoie.models.geoie.retrieval.bounds import Index
from geoie.models.ranker.neighbours import (
    ANCHORS,
    KINDS,
    LIKENESSES,
    MARKED,
    Neighbours,
    choose_anchors,
    meet,
    part,
    propose,
)
from geoie.models.ranker.visitor_index import DAY, TRAITS, VisitorIndex
from geoie.runtime.compiling import inline, no_alloc_kernel, subroutine
from geoie.runtime.simd import (
    WIDTH,
    broadcast,
    fma,
    load,
    log2,
    masked,
    maximum,
    reduce_max,
    reduce_sum,
    splat,
    sqrt,
    store,
)

DENSITY_KM = (0.05, 0.3, 1.0, 5.0, 30.0)
GROUPS = {
    "geoie": ("geoie", "geoie_lead"),
    "person": ("length", "mean_repeats", "mean_visitors", "idle_days", "span_days", "log_after"),
    "traits": TRAITS,
    "crowd": (*LIKENESSES, "closest", "cosine_2_each", "rare_2_each"),
    "pairs": ("pair_cosine", "pair_cosine_2", "pair_best", "pair_follow", "pair_lead", "pair_near"),
    "time": ("soon_after", "after", "just_before", "before", "like_after", "with_after", "sequel"),
    "place": (
        *(f"density_{km}" for km in DENSITY_KM),
        *("nearest", "from_main", "mean_log_km", "denser_1km", "denser_20km", "same_category"),
        "category_lift",
    ),
    "vectors": ("affinity", "angle", "angle_4", "angle_best", "angle_near"),
}
FEATURES = tuple(name for names in GROUPS.values() for name in names)
GEOIE, GEOIE_LEAD = range(2)
PERSON, TRAIT, CROWD, PAIRS, TIME, PLACE, VECTORS = (
    FEATURES.index(names[0]) for names in list(GROUPS.values())[1:]
)
_VISITORS, _WITHIN_1, _WITHIN_20, _REST, _CATEGORY, _OPENED, _LAST_SEEN = map(
    TRAITS.index,
    (
        *("visitors", "draws_within_1km", "draws_within_20km", "susceptibility_rest"),
        *("category_share", "opened", "last_seen"),
    ),
)
# The rows of `table`, scratch memory with a column an anchor.
_KM, _SHARED, _POPULAR, _AFFINITY, _ANGLE, _SUMS, _ACTIVITY, _PERSON, TABLE_ROWS = range(9)


@no_alloc_kernel
def describe(
    model: Parameters,
    index: Index,
    crowd: VisitorIndex,
    others: Histories,
    histories: Histories,
    weights: np.ndarray,
    poi_filter: PoiFilter,
    circle: Neighbours,
    table: np.ndarray,
    given: int,
    candidates: np.ndarray,
    features: np.ndarray,
) -> None:
    """Add proposals after the `given` candidates of each row, and fill all but GeoIE's features."""
    activity, person = table[_ACTIVITY], table[_PERSON, : TRAIT - PERSON]
    for row in range(len(candidates)):
        visited = histories.pois[histories.starts[row] : histories.starts[row + 1]]
        anchors = choose_anchors(histories, weights, row, model.spots, circle)
        used = meet(crowd, others, histories, row, anchors, circle)
        own = candidates[row]
        if given < len(own):
            propose(others, visited, poi_filter, used, circle, own[:given], own[given:])
        today = _of_person(crowd, histories, row, person, activity)
        for place in range(ANCHORS):
            known = place < anchors
            table[_POPULAR, place] = crowd.traits[circle.anchors[place], _VISITORS] if known else 1
            table[_AFFINITY, place] = table[_ANGLE, place] = 0
        for place, poi in enumerate(own):
            if poi == NO_POI:
                continue
            out = features[row, place]
            for column in range(len(person)):
                out[PERSON + column] = person[column]
            for column in range(len(TRAITS)):
                out[TRAIT + column] = crowd.traits[poi, column]
            out[TRAIT + _OPENED] -= today
            out[TRAIT + _LAST_SEEN] -= today
            _of_place(model, poi_filter.category_codes, circle, anchors, poi, table, out)
            _of_vectors(model, index, circle, anchors, poi, table, out)
            _of_crowd(crowd, circle, poi, table, out)
            _of_pairs(circle, anchors, table, out)
            if crowd.epoch[0] != 0:
                _of_time(crowd, circle, histories.users[row], poi, today, activity, out)
        part(crowd, anchors, used, circle)


@inline
def _closeness(gap: np.float32) -> tuple[np.float32, np.float32]:
    """Of two days: within about three days, and within about a month."""
    square = gap * gap
    return np.float32(9) / (square + np.float32(9)), np.float32(900) / (square + np.float32(900))


@subroutine
def _of_person(
    crowd: VisitorIndex, histories: Histories, row: int, person: np.ndarray, activity: np.ndarray
) -> np.float32:
    """Returns the day of their last visit. `activity` is how busy the log is around that day."""
    start, end = histories.starts[row], histories.starts[row + 1]
    first, last, repeats, visitors = (
        histories.first_times[start],
        histories.last_times[start],
        0.0,
        0.0,
    )
    for entry in range(start, end):
        first, last = (
            min(first, histories.first_times[entry]),
            max(last, histories.last_times[entry]),
        )
        repeats += np.log(max(histories.counts[entry], 1))
        visitors += np.log1p(crowd.traits[histories.pois[entry], _VISITORS])
    today = np.float32(min(last - crowd.epoch[0], 0) / DAY)
    person[0], person[1], person[2] = end - start, repeats / (end - start), visitors / (end - start)
    person[3], person[4], person[5] = -today, (last - first) / DAY, 0
    activity[0] = activity[1] = activity[2] = activity[3] = 0.5
    for day in crowd.activity:
        close, loose = _closeness(day - today)
        side = 0 if day > today else 2
        activity[side] += close
        activity[side + 1] += loose
        person[5] += day > today
    return today


@subroutine
def _of_place(
    model: Parameters,
    categories: np.ndarray,
    circle: Neighbours,
    anchors: int,
    poi: int,
    table: np.ndarray,
    out: np.ndarray,
) -> None:
    closest, logs = splat(-np.inf), splat(0.0)
    for start in range(0, anchors, WIDTH):
        km = distances(circle.line, start, model.spots, poi)
        store(table, _KM * ANCHORS + start, km)
        closest = maximum(closest, 0.0 - km)
        logs = fma(log2(km + 0.05), load(circle.line, WEIGHT * ANCHORS + start), logs)
    for column, radius in enumerate(DENSITY_KM):
        density = splat(0.0)
        for start in range(0, anchors, WIDTH):
            km = load(table, _KM * ANCHORS + start) * (1 / radius)
            density = density + load(circle.line, WEIGHT * ANCHORS + start) / fma(km, km, 1.0)
        out[PLACE + column] = reduce_sum(density)
    alike = np.float32(0)
    if categories[poi]:
        for place in range(anchors):
            alike += circle.line[WEIGHT, place] * (
                categories[circle.anchors[place]] == categories[poi]
            )
    out[PLACE + 5], out[PLACE + 6], out[PLACE + 7] = (
        -reduce_max(closest),
        table[_KM, 0],
        reduce_sum(logs),
    )
    out[PLACE + 8] = out[PLACE + 2] / (out[TRAIT + _WITHIN_1] + 1e-6)
    out[PLACE + 9] = out[PLACE + 4] / (out[TRAIT + _WITHIN_20] + 1e-6)
    out[PLACE + 10], out[PLACE + 11] = alike, alike / (out[TRAIT + _CATEGORY] + 1e-6)


@subroutine
def _of_vectors(
    model: Parameters,
    index: Index,
    circle: Neighbours,
    anchors: int,
    poi: int,
    table: np.ndarray,
    out: np.ndarray,
) -> None:
    """GeoIE takes a mean over the history. These say whether a few visits match very well."""
    for place in range(anchors):
        source = circle.anchors[place]
        product = dot(model.influence, source, model.targets, poi, model.influence.shape[1])
        product -= model.influence[source, 0] * model.targets[poi, 0]
        table[_AFFINITY, place] = product
        table[_ANGLE, place] = product / (
            index.source_sizes[source, 1] * out[TRAIT + _REST] + np.float32(1e-6)
        )
    affinity = mean = sharp = best = near = splat(0.0)
    for start in range(0, anchors, WIDTH):
        weight, angle = (
            load(circle.line, WEIGHT * ANCHORS + start),
            load(table, _ANGLE * ANCHORS + start),
        )
        affinity = fma(load(table, _AFFINITY * ANCHORS + start), weight, affinity)
        mean, best = fma(angle, weight, mean), maximum(best, angle)
        square = maximum(angle, 0.0) * maximum(angle, 0.0)
        sharp = fma(square * square, weight, sharp)
        near = near + square * weight / (load(table, _KM * ANCHORS + start) + 0.5)
    out[VECTORS], out[VECTORS + 1], out[VECTORS + 2] = (
        reduce_sum(affinity),
        reduce_sum(mean),
        reduce_sum(sharp),
    )
    out[VECTORS + 3], out[VECTORS + 4] = reduce_max(best), reduce_sum(near)


@subroutine
def _of_crowd(
    crowd: VisitorIndex, circle: Neighbours, poi: int, table: np.ndarray, out: np.ndarray
) -> None:
    """How like the person this POI's visitors are. Also counts those it shares with each anchor."""
    sums = best = first = second = third = fourth = splat(0.0)
    one = splat(1.0)
    for user in crowd.users[crowd.starts[poi] : crowd.starts[poi + 1]]:
        slot = circle.slots[user]
        alike, mask = load(circle.likeness, slot * WIDTH), circle.masks[slot]
        sums, best = sums + alike, maximum(best, broadcast(circle.likeness, slot * WIDTH))
        first, second = first + masked(mask, one), second + masked(mask >> 16, one)
        third, fourth = third + masked(mask >> 32, one), fourth + masked(mask >> 48, one)
    visitors = out[TRAIT + _VISITORS]
    scale = visitors / max(crowd.starts[poi + 1] - crowd.starts[poi], 1)
    store(table, _SHARED * ANCHORS, first * scale)
    store(table, _SHARED * ANCHORS + WIDTH, second * scale)
    store(table, _SHARED * ANCHORS + 2 * WIDTH, third * scale)
    store(table, _SHARED * ANCHORS + 3 * WIDTH, fourth * scale)
    store(table, _SUMS * ANCHORS, sums * scale / (load(circle.totals, 0) + 1e-12))
    for kind in range(KINDS):
        out[CROWD + kind] = table[_SUMS, kind]
    out[CROWD + KINDS] = reduce_max(best)
    out[CROWD + KINDS + 1] = out[CROWD + 1] / (visitors + 3)
    out[CROWD + KINDS + 2] = out[CROWD + 3] / np.sqrt(visitors + 3)


@subroutine
def _of_pairs(circle: Neighbours, anchors: int, table: np.ndarray, out: np.ndarray) -> None:
    visitors = out[TRAIT + _VISITORS] + 3
    mean = sharp = best = follow = lead = near = splat(0.0)
    for start in range(0, min(anchors, MARKED), WIDTH):
        weight, shared = (
            load(circle.line, WEIGHT * ANCHORS + start),
            load(table, _SHARED * ANCHORS + start),
        )
        popular = load(table, _POPULAR * ANCHORS + start) + 3.0
        cosine, chance = shared / sqrt(popular * visitors), shared / popular
        mean, sharp = fma(cosine, weight, mean), fma(cosine * cosine * cosine, weight, sharp)
        best, follow, lead = maximum(best, cosine), maximum(follow, chance), maximum(lead, shared)
        near = near + chance * weight / sqrt(load(table, _KM * ANCHORS + start) + 0.1)
    out[PAIRS], out[PAIRS + 1], out[PAIRS + 2] = (
        reduce_sum(mean),
        reduce_sum(sharp),
        reduce_max(best),
    )
    out[PAIRS + 3], out[PAIRS + 4] = reduce_max(follow), reduce_max(lead) / visitors
    out[PAIRS + 5] = reduce_sum(near)


@subroutine
def _of_time(
    crowd: VisitorIndex,
    circle: Neighbours,
    person: int,
    poi: int,
    today: np.float32,
    activity: np.ndarray,
    out: np.ndarray,
) -> None:
    """Who found this POI around the time of the person's last visit."""
    soon = after = just = before = like = along = np.float32(0)
    for at in range(crowd.starts[poi], crowd.starts[poi + 1]):
        user, gap = crowd.users[at], crowd.days[at] - today
        close, loose = _closeness(gap)
        later, earlier = np.float32(gap > 0 and user != person), np.float32(gap <= 0)
        soon, after = soon + close * later, after + loose * later
        just, before = just + close * earlier, before + loose * earlier
        like += circle.likeness[circle.slots[user], 3] * loose
        along += circle.likeness[circle.slots[user], 8] * loose * later
    scale = out[TRAIT + _VISITORS] / max(crowd.starts[poi + 1] - crowd.starts[poi], 1)
    out[TIME], out[TIME + 1] = soon * scale / activity[0], after * scale / activity[1]
    out[TIME + 2], out[TIME + 3] = just * scale / activity[2], before * scale / activity[3]
    out[TIME + 4], out[TIME + 5] = like * scale / (circle.totals[3] + 1e-12), along * scale
    out[TIME + 6] = circle.sequels[poi]
