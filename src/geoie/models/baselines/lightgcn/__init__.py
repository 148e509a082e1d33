"""LightGCN (He et al., 2020): embeddings that are smoothed over the graph of users and POIs."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from geoie.data.visits import Visits
from geoie.models.baselines.common.factors import EpochModel
from geoie.models.baselines.common.vectors import pad_rows
from geoie.models.baselines.lightgcn.objective import Objective
from geoie.models.baselines.lightgcn.settings import LightGcnSettings
from geoie.storage.arrays import Arrays

INITIAL_NOISE = 0.1
MEAN_MEMORY, SQUARE_MEMORY, EPSILON = 0.9, 0.999, 1e-12  # Adam's β₁, β₂ and ε


class LightGcn(EpochModel):
    name = "lightgcn"
    settings_type = LightGcnSettings
    settings: LightGcnSettings

    def train(self, visits: Visits) -> Iterator[Arrays]:
        """Take one step of Adam on all visited pairs in each epoch."""
        settings, rng = self.settings, np.random.default_rng(self.seed)
        objective = Objective(visits.histories, len(visits.catalogue), settings)
        connected = objective.degrees[:, None] > 0
        noise = rng.standard_normal((len(connected), settings.factors), np.float32)
        embeddings = pad_rows(INITIAL_NOISE * noise * connected)
        mean, square = np.zeros_like(embeddings), np.zeros_like(embeddings)
        units, lengths = objective.directions(embeddings)
        for step in count(1):
            gradient = objective.gradient(units, lengths, rng)
            mean += (1 - MEAN_MEMORY) * (gradient - mean)
            square += (1 - SQUARE_MEMORY) * (gradient**2 - square)
            rate = (
                settings.learning_rate * (1 - SQUARE_MEMORY**step) ** 0.5 / (1 - MEAN_MEMORY**step)
            )
            embeddings += rate * mean / (np.sqrt(square) + EPSILON)
            units, lengths = objective.directions(embeddings)
            yield self._factors(objective, units)

    def _factors(self, objective: Objective, units: np.ndarray) -> Arrays:
        """Return factors whose dot product is the score. The last column adds the offsets."""
        users, pois = np.split(units[:, : self.settings.factors], [objective.users])
        ones = np.ones((len(users), 1))
        return {
            "users": np.hstack([users / self.settings.temperature, ones], dtype=np.float32),
            "pois": np.hstack([pois, objective.offsets[:, None]], dtype=np.float32),
        }
