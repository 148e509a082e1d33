"""The candidates that come from counts: a person's likeliest returns, and common next places."""

import numpy as np

from geoie.core.filters import PoiFilter, allows
from geoie.core.moments import Moments
from geoie.core.top_k import NO_POI, heap_clear, heap_pop_all, heap_push
from geoie.geo.simd_distance import chord_between
from geoie.models.moments.index import VISITORS, MomentIndex
from geoie.models.moments.person import (
    ANCHOR_OUTINGS,
    EARLIER_OUTINGS,
    MOVES,
    OUTINGS,
    SHARED_HABITS,
    Person,
    Summary,
    reset,
    summarise,
)
from geoie.models.moments.sources import Sources
from geoie.runtime.compiling import no_alloc_kernel, subroutine

# A shortlist has three sections of these sizes, each best first and padded with NO_POI.
FROM_GEOIE, FROM_LINKS, FROM_HABITS = 64, 24, 48
SHORTLIST = FROM_GEOIE + FROM_LINKS + FROM_HABITS


@no_alloc_kernel
def complete_shortlists(
    index: MomentIndex,
    moments: Moments,
    sources: Sources,
    poi_filter: PoiFilter,
    person: Person,
    shortlists: np.ndarray,
) -> None:
    """Fill each row of `shortlists`, which is (moments, SHORTLIST), after GeoIE's section."""
    histories = moments.histories
    for row, pois in enumerate(shortlists):
        visited = histories.pois[histories.starts[row] : histories.starts[row + 1]]
        summary = summarise(index, poi_filter.points, moments, sources, row, person)
        heap = person.heap[:FROM_HABITS]
        heap_clear(heap)
        if poi_filter.include_visited:
            _push_returns(index, moments, sources, row, visited, poi_filter, person, heap)
        heap_pop_all(heap, pois[-FROM_HABITS:], person.scores)
        heap = person.heap[:FROM_LINKS]
        heap_clear(heap)
        standing = not np.isnan(moments.positions[row, 0])
        _push_linked(standing, summary, row, visited, pois[:FROM_GEOIE], poi_filter, person, heap)
        heap_pop_all(heap, pois[FROM_GEOIE:], person.scores)
        reset(index, visited, summary, person)


@subroutine
def _push_returns(
    index: MomentIndex,
    moments: Moments,
    sources: Sources,
    row: int,
    visited: np.ndarray,
    poi_filter: PoiFilter,
    person: Person,
    heap: np.ndarray,
) -> None:
    """Rank the person's own POIs by the sum of their habit shares and their nearness."""
    origin, values, threshold = sources.origins[row], person.habit_values, np.float32(-np.inf)
    for slot, poi in enumerate(visited):
        score = 0.002 * np.sqrt(moments.histories.counts[moments.histories.starts[row] + slot])
        for column in range(len(SHARED_HABITS)):
            score += 0.4 * values[1 + slot, column] / (values[0, column] + 0.5)
        if not np.isnan(origin[0]):
            km = chord_between(poi_filter.points[poi], origin)
            gravity = (index.statistics[poi, VISITORS] + 1) / (km + 0.1) ** 2
            score += gravity / (sources.densities[row] + 100) + person.links[poi, OUTINGS]
        if score >= threshold and allows(poi_filter, row, visited, poi):
            threshold = heap_push(heap, poi, score)


@subroutine
def _push_linked(
    standing: bool,
    summary: Summary,
    row: int,
    visited: np.ndarray,
    taken: np.ndarray,
    poi_filter: PoiFilter,
    person: Person,
    heap: np.ndarray,
) -> None:
    """Rank new POIs by their links: from the origin if that is fresh, or else from the anchors."""
    fresh, threshold = 1.0 if standing else 3 / (3 + summary.gap_hours), np.float32(-np.inf)
    for poi in taken:
        if poi != NO_POI:
            person.slots[poi] = -2
    for poi in person.linked[: summary.linked]:
        links = person.links[poi]
        score = fresh * (links[MOVES] + links[OUTINGS] + links[EARLIER_OUTINGS])
        score += 3 * (1.15 - fresh) * links[ANCHOR_OUTINGS]
        if score >= threshold and person.slots[poi] == -1 and allows(poi_filter, row, visited, poi):
            threshold = heap_push(heap, poi, score)
    for poi in taken:
        if poi != NO_POI:
            person.slots[poi] = -1
