"""Which POIs a query allows, in a form that kernels apply before the top k is taken."""

from typing import NamedTuple

import numpy as np

from geoie.data import csr
from geoie.geo.simd_distance import chord_between
from geoie.runtime.compiling import inline, kernel

# Who may be shown a POI: anybody, only the people who have been there, or nobody.
LISTED, WITHHELD, CLOSED = range(3)


class PoiFilter(NamedTuple):
    """The first three fields describe the catalogue, and the others come from a query."""

    points: np.ndarray  # float64 (POIs, 3)
    category_codes: np.ndarray  # int32 for each POI
    status: np.ndarray  # int8 for each POI: LISTED, WITHHELD or CLOSED
    centre: np.ndarray = np.zeros(3)
    radius: float = np.inf  # around `centre`, as a straight-line distance in km
    selected: np.ndarray = np.zeros(0, np.bool_)  # a flag for each POI, or empty to allow all
    excluded: np.ndarray = np.zeros(0, np.int32)  # sorted POIs
    include_visited: bool = False
    # Each POI's code for its opening hours, and the codes that are closed. Both may be empty.
    schedules: np.ndarray = np.zeros(0, np.int32)
    closed_now: np.ndarray = np.zeros(0, np.bool_)
    # A CSR table of the sorted POIs to keep from each person in the request, or empty for none.
    barred_starts: np.ndarray = np.zeros(0, np.int64)
    barred: np.ndarray = np.zeros(0, np.int32)

    def take(self, rows: np.ndarray) -> PoiFilter:
        """Return the filter for only these of the request's people."""
        if not len(self.barred_starts):
            return self
        starts, entries = csr.take_rows(self.barred_starts, rows)
        return self._replace(barred_starts=starts, barred=self.barred[entries])


@inline
def allows(poi_filter: PoiFilter, row: int, visited: np.ndarray, poi: int) -> bool:
    """Return whether `poi` may be listed to the person in `row`, whose sorted POIs are given."""
    if len(poi_filter.selected) and not poi_filter.selected[poi]:
        return False
    status, starts = poi_filter.status[poi], poi_filter.barred_starts
    if status == CLOSED or sorted_contains(poi_filter.excluded, poi):
        return False
    if len(poi_filter.schedules) and poi_filter.closed_now[poi_filter.schedules[poi]]:
        return False
    if len(starts) and sorted_contains(poi_filter.barred[starts[row] : starts[row + 1]], poi):
        return False
    radius = poi_filter.radius
    if radius < np.inf and chord_between(poi_filter.points[poi], poi_filter.centre) > radius:
        return False
    if status == WITHHELD:
        return poi_filter.include_visited and sorted_contains(visited, poi)
    return poi_filter.include_visited or not sorted_contains(visited, poi)


@inline
def sorted_contains(ordered: np.ndarray, value: int) -> bool:
    """Return whether a sorted int32 array holds `value`."""
    low, size = 0, len(ordered)
    while size > 64:
        half = size >> 1
        low += half if ordered[low + half] <= value else 0
        size -= half
    rest, wanted, found = ordered[low : low + size], np.int32(value), False
    for index in range(len(rest)):  # a scan is vectorised, where more halving would mispredict
        found |= rest[index] == wanted
    return found


@kernel
def chords_to_allowed_pois(poi_filter: PoiFilter, pois: np.ndarray) -> np.ndarray:
    """Return the straight-line km from the filter's centre to each of `pois` that it allows."""
    chords, count = np.empty(len(pois)), 0
    for poi in pois:
        if allows(poi_filter, 0, poi_filter.excluded[:0], poi):
            chords[count] = chord_between(poi_filter.points[poi], poi_filter.centre)
            count += 1
    return chords[:count]
