"""Which POIs a query admits, in a form that kernels apply before the top k is taken."""

from typing import NamedTuple

import numpy as np

from geoie.core.query import Query
from geoie.data.catalogue import Catalogue
from geoie.data.histories import Histories
from geoie.geo.sphere import chord_km, to_points
from geoie.runtime.compiling import inline, kernel

# `near` without a radius: this far, or as far as it takes to have a choice for each row.
USUAL_RADIUS_KM = 5.0
CHOICES_PER_ROW = 20
TRAVEL_KM = 100.0


class PoiFilter(NamedTuple):
    points: np.ndarray
    category_codes: np.ndarray
    closed: np.ndarray
    centre: np.ndarray
    reach: float  # the radius as a chord; infinite without `near`
    wanted_codes: np.ndarray  # empty for any category
    excluded: np.ndarray  # sorted
    include_visited: bool

    @classmethod
    def unfiltered(cls, catalogue: Catalogue, closed: np.ndarray | None = None) -> "PoiFilter":
        """Admits every open POI that the person has not visited."""
        closed = np.zeros(len(catalogue), np.bool_) if closed is None else closed
        return cls(
            catalogue.points,
            catalogue.category_codes,
            closed,
            centre=np.zeros(3),
            reach=np.inf,
            wanted_codes=np.zeros(0, np.bool_),
            excluded=np.zeros(0, np.int32),
            include_visited=False,
        )

    def narrowed(self, query: Query, catalogue: Catalogue) -> "PoiFilter":
        poi_filter = self
        if query.include_visited:
            poi_filter = poi_filter._replace(include_visited=True)
        if query.category:
            poi_filter = poi_filter._replace(wanted_codes=catalogue.category_mask(query.category))
        if query.exclude:
            rows = [catalogue.rows[poi] for poi in query.exclude if poi in catalogue.rows]
            poi_filter = poi_filter._replace(excluded=np.array(sorted(rows), np.int32))
        if query.near is not None:
            poi_filter = poi_filter._replace(centre=to_points(*query.near))
            reach = float(chord_km(query.within_km or USUAL_RADIUS_KM))
            if query.within_km is None:
                reach = max(reach, poi_filter._reach_of(query.k * CHOICES_PER_ROW))
            poi_filter = poi_filter._replace(reach=reach + 1e-9)
        return poi_filter

    def _reach_of(self, count: int) -> float:
        chords = _chords_to_centre(self)
        last = min(count, len(chords)) - 1
        return float(np.partition(chords, last)[last]) if last >= 0 else 0.0

    def travellers(self, histories: Histories) -> np.ndarray:
        """Which people ask near a point that is far from all their visits."""
        if self.reach == np.inf:
            return np.zeros(histories.size, np.bool_)
        return _all_beyond(self, histories, float(chord_km(TRAVEL_KM)))


@inline
def sorted_contains(ordered: np.ndarray, value: int) -> bool:
    low, size = 0, len(ordered)
    while size > 64:
        half = size >> 1
        low += half if ordered[low + half] <= value else 0
        size -= half
    stretch, wanted, found = ordered[low : low + size], np.int32(value), False
    for place in range(len(stretch)):  # vectorised, where halving would mispredict
        found |= stretch[place] == wanted
    return found


@inline
def chord_between(point: np.ndarray, other: np.ndarray) -> float:
    x, y, z = point[0] - other[0], point[1] - other[1], point[2] - other[2]
    return np.sqrt(x * x + y * y + z * z)


@inline
def allows(poi_filter: PoiFilter, visited: np.ndarray, poi: int) -> bool:
    if poi_filter.closed[poi] or sorted_contains(poi_filter.excluded, poi):
        return False
    if len(poi_filter.wanted_codes) and not poi_filter.wanted_codes[poi_filter.category_codes[poi]]:
        return False
    if (
        poi_filter.reach < np.inf
        and chord_between(poi_filter.points[poi], poi_filter.centre) > poi_filter.reach
    ):
        return False
    return poi_filter.include_visited or not sorted_contains(visited, poi)


@kernel
def _chords_to_centre(poi_filter: PoiFilter) -> np.ndarray:
    chords, count = np.empty(len(poi_filter.points)), 0
    for poi in range(len(chords)):
        if allows(poi_filter, poi_filter.excluded[:0], poi):
            chords[count] = chord_between(poi_filter.points[poi], poi_filter.centre)
            count += 1
    return chords[:count]


@kernel
def _all_beyond(poi_filter: PoiFilter, histories: Histories, chord: float) -> np.ndarray:
    beyond = np.empty(len(histories.users), np.bool_)
    for row in range(len(beyond)):
        beyond[row] = histories.starts[row] < histories.starts[row + 1]
        for poi in histories.pois[histories.starts[row] : histories.starts[row + 1]]:
            if chord_between(poi_filter.points[poi], poi_filter.centre) <= chord:
                beyond[row] = False
                break
    return beyond
