"""The request: a query with its ids resolved to row numbers, as scorers take it."""

from typing import NamedTuple

import numpy as np

from geoie.core.filters import PoiFilter
from geoie.data.events import Events
from geoie.data.histories import Histories

# A person whose visits are all farther than this from the query's position is a traveller.
TRAVEL_KM = 100.0
# `near` without a radius lists nothing that is farther away than this.
REACH_KM = 100.0


class Request(NamedTuple):
    """Everything that a scorer knows about a query."""

    histories: Histories  # one row for each person, including the query's own visits
    poi_filter: PoiFilter
    position: np.ndarray | None = None  # the query's `near`, as a 3-D point
    standing: bool = False  # whether they are at `position`, and not searching an area around it
    # The query's `at` for each person: on the log's scale, and as a local `minute_of_week`.
    times: np.ndarray | None = None
    local_minutes: np.ndarray | None = None
    # The query's own visits in their order, as one row. With `at`, they all have real UTC offsets.
    recent_events: Events | None = None
    travelling: bool = False  # whether everybody in the request is a traveller
    brief: bool = False  # whether a two-stage model may score only its first stage's top k

    @property
    def is_moment(self) -> bool:
        """Whether the request says when the people ask or where they stand."""
        return self.standing or self.times is not None

    def take(self, rows: np.ndarray) -> Request:
        """Return the same request for only these of its people."""
        taken = self._replace(
            histories=self.histories.take(rows), poi_filter=self.poi_filter.take(rows)
        )
        if self.times is None or self.local_minutes is None:
            return taken
        return taken._replace(times=self.times[rows], local_minutes=self.local_minutes[rows])
