"""Group check-ins into Geo-Teaser's sequences: one for each user and calendar day."""

from typing import NamedTuple

import numpy as np

from geoie.data.visits import Visits

_DAY = 86_400_000_000
_THURSDAY = 3  # 1 January 1970, with Monday as 0
_SATURDAY = 5


class Days(NamedTuple):
    """Day d holds the check-ins `pois[starts[d]:starts[d + 1]]`, in time order."""

    starts: np.ndarray
    pois: np.ndarray
    users: np.ndarray
    day_types: np.ndarray  # 0 on weekdays, 1 at weekends

    @classmethod
    def of(cls, visits: Visits, local_times: bool) -> Days:
        """Group by local day. Unless `local_times`, longitude gives the shift from UTC."""
        assert visits.time is not None
        times = visits.time
        if not local_times:
            times = times + (visits.catalogue.lon[visits.poi] * _DAY / 360).astype(np.int64)
        order = np.lexsort((times // _DAY, visits.user))
        users, days = visits.user[order], times[order] // _DAY
        heads = np.flatnonzero(np.diff(users, prepend=-1) | np.diff(days, prepend=0))
        weekend = (days[heads] + _THURSDAY) % 7 >= _SATURDAY
        starts = np.append(heads, len(order))
        return cls(starts, visits.poi[order], users[heads], weekend.astype(np.int8))
