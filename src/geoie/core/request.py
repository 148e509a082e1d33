"""The request: a query with its ids resolved to row numbers, as scorers take it."""

from typing import NamedTuple

import numpy as np

from geoie.core.filters import PoiFilter
from geoie.data.events import Events
from geoie.data.histories import Histories

# A person whose visits are all farther than this from the query's position is a traveller.
TRAVEL_KM = 100.0


class Request(NamedTuple):
    """Everything that a scorer knows about a query. All fields but the first are shared."""

    histories: Histories  # one row for each person, including the query's own visits
    poi_filter: PoiFilter
    position: np.ndarray | None = None  # where they are, as a 3-D point
    time: int | None = None  # when they ask, in the log's microseconds
    recent_events: Events | None = None  # the query's own visits in their order, as one row
    travelling: bool = False  # whether everybody in the request is a traveller

    def take(self, rows: np.ndarray) -> "Request":
        """Return the same request for only these of its people."""
        return self._replace(histories=self.histories.take(rows))
