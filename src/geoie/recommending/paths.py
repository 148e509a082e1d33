"""The `path` column of a list, which says what kind of person or POI each row is about."""

import numpy as np

from geoie.core.request import TRAVEL_KM, Request
from geoie.data.histories import NOBODY, Histories
from geoie.geo.simd_distance import chord_between
from geoie.geo.sphere import chord_km
from geoie.runtime.compiling import kernel

PATHS = ("known-user", "new-user", "fresh-visits", "popular", "traveller", "new-poi", "promoted")
KNOWN_USER, NEW_USER, FRESH_VISITS, POPULAR, TRAVELLER, NEW_POI, PROMOTED = range(len(PATHS))
_TRAVEL_CHORD = float(chord_km(TRAVEL_KM))
_NOWHERE = np.zeros(0)


def paths_of(request: Request) -> np.ndarray:
    """Return the path of each person in the request, as an index into PATHS."""
    usual = KNOWN_USER
    if request.recent_events is not None:
        usual = NEW_USER if request.histories.users[0] == NOBODY else FRESH_VISITS
    position = _NOWHERE if request.position is None else request.position
    return _classify(request.histories, usual, request.poi_filter.points, position)


@kernel
def _classify(
    histories: Histories, usual: int, points: np.ndarray, position: np.ndarray
) -> np.ndarray:
    """Give everybody the `usual` path, except travellers and people without visits."""
    paths = np.empty(len(histories.users), np.int8)
    for row in range(len(paths)):
        visited = histories.pois[histories.starts[row] : histories.starts[row + 1]]
        paths[row] = TRAVELLER if len(visited) else POPULAR
        for poi in visited:
            if not len(position) or chord_between(points[poi], position) <= _TRAVEL_CHORD:
                paths[row] = usual
                break
    return paths
