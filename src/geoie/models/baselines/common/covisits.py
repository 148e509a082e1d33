"""The walk from a person's POIs to their other visitors, and on to those visitors' POIs."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geoie.data.histories import Histories
from geoie.models.baselines.common.sparse import Rows, add_row
from geoie.runtime.compiling import kernel


class Walk(NamedTuple):
    """The product of a POIs-by-users and a users-by-POIs matrix, which is never formed."""

    outward: Rows
    onward: Rows

    @classmethod
    def of(cls, outward: csr_array, onward: csr_array) -> "Walk":
        return cls(Rows.of(outward.astype(np.float32)), Rows.of(onward.astype(np.float32)))

    def arrivals(self, histories: Histories, skip_self: bool) -> np.ndarray:
        """The summed weight of the paths from each history to each POI."""
        arrived = np.zeros((histories.size, len(self.outward.starts) - 1), np.float32)
        _walk(histories, self.outward, self.onward, skip_self, arrived)
        return arrived


@kernel
def _walk(
    histories: Histories, outward: Rows, onward: Rows, skip_self: bool, arrived: np.ndarray
) -> None:
    weights = np.zeros(len(onward.starts) - 1, np.float32)
    for row in range(len(histories.users)):
        for poi in histories.pois[histories.starts[row] : histories.starts[row + 1]]:
            add_row(outward, poi, np.float32(1), weights)
        for user in range(len(weights)):
            if weights[user] and not (skip_self and user == histories.users[row]):
                add_row(onward, user, weights[user], arrived[row])
            weights[user] = 0
