"""Score POIs by their number of distinct visitors."""

import numpy as np

from geoie.data.histories import Histories
from geoie.data.visits import Visits
from geoie.recommending.model import Model
from geoie.storage.arrays import Arrays


class Popular(Model):
    name = "popular"

    def learn(self, visits: Visits) -> Arrays:
        return {}

    def score(self, histories: Histories) -> np.ndarray:
        return np.tile(self.world.visitors, (histories.size, 1))
