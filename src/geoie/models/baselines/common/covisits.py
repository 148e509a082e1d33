"""Co-visitation scores, from a walk of two hops: from POI to visitor to POI."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geoie.data.histories import Histories
from geoie.models.baselines.common.sparse import Csr, add_row
from geoie.runtime.compiling import kernel


class TwoHopWalk(NamedTuple):
    """A POIs-by-users and a users-by-POIs matrix, whose product is applied but never stored."""

    poi_to_user: Csr
    user_to_poi: Csr

    @classmethod
    def of(cls, poi_to_user: csr_array, user_to_poi: csr_array) -> TwoHopWalk:
        return cls(Csr.of(poi_to_user.astype(np.float32)), Csr.of(user_to_poi.astype(np.float32)))

    def path_weights(self, histories: Histories, skip_self: bool) -> np.ndarray:
        """Return the total weight of the paths from each history to each POI: (histories, POIs).

        With `skip_self`, paths through the history's own user are left out.
        """
        totals = np.zeros((histories.size, len(self.poi_to_user.starts) - 1), np.float32)
        _walk(histories, self.poi_to_user, self.user_to_poi, skip_self, totals)
        return totals


@kernel
def _walk(
    histories: Histories, poi_to_user: Csr, user_to_poi: Csr, skip_self: bool, totals: np.ndarray
) -> None:
    """Add each history's path weights to its row of `totals`, of shape (histories, POIs)."""
    weights = np.zeros(len(user_to_poi.starts) - 1, np.float32)
    for row in range(len(histories.users)):
        for poi in histories.pois[histories.starts[row] : histories.starts[row + 1]]:
            add_row(poi_to_user, poi, np.float32(1), weights)
        for user in range(len(weights)):
            if weights[user] and not (skip_self and user == histories.users[row]):
                add_row(user_to_poi, user, weights[user], totals[row])
            weights[user] = 0
