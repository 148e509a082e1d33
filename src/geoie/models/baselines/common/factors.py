"""Models that learn a vector for each user and each POI."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from geoie.core.holdout import hold_out
from geoie.core.metrics import mean_ndcg
from geoie.core.settings import Settings
from geoie.data.histories import Histories, pair_keys
from geoie.data.visits import Visits
from geoie.errors import GeoIEError
from geoie.recommending.model import Arrays, Model
from geoie.runtime.progress import progress

LARGEST_FACTOR = 1e15  # beyond it, a score may overflow
HELD_OUT_SHARE = 0.15
JUDGED_USERS = 2000
LIST_LENGTH = 10


class FactorModel(Model):
    """Scores are products of the arrays `users` and `pois`, so only known users have them."""

    serves_new_users = False

    def score(self, histories: Histories) -> np.ndarray:
        return self.arrays["users"][histories.users] @ self.arrays["pois"].T

    def check_bounded(self, *factors: np.ndarray) -> None:
        if not all(np.abs(matrix).max() < LARGEST_FACTOR for matrix in factors):
            raise GeoIEError(f"Training {self.name} diverged. Lower the learning rate.")


Epochs = Annotated[int, Field(ge=1, description="Passes over the visits; with patience, the most")]


class EpochSettings(Settings):
    epochs: Epochs = 25
    patience: int = Field(
        0,
        ge=0,
        description="If set, a trial on held-out visits picks the number of epochs, "
        "and ends after this many without a gain",
    )


class EpochModel(FactorModel):
    """Trained in passes, with optional early stopping. Subclasses write `train`."""

    settings: EpochSettings

    def train(self, visits: Visits) -> Iterator[Arrays]:
        """The arrays after each epoch, without end. The next epoch may overwrite them."""
        raise NotImplementedError

    def learn(self, visits: Visits) -> Arrays:
        epochs = self._best_epoch(visits) if self.settings.patience else self.settings.epochs
        self.facts["epochs"] = epochs
        training = self.train(visits)
        with progress(f"Fitting {self.name}", epochs) as advance:
            for _ in range(epochs):
                arrays = next(training)
                advance(1)
                self.check_bounded(*arrays.values())
        return arrays

    def _best_epoch(self, visits: Visits) -> int:
        everything = visits.histories
        held = hold_out(everything, visits.catalogue.points, HELD_OUT_SHARE, self.seed)
        if not held.any():
            return self.settings.epochs
        pairs = pair_keys(everything.rows[held], everything.pois[held])
        rest = visits.where(~np.isin(pair_keys(visits.user, visits.poi), pairs))
        judged = np.random.default_rng(self.seed).permutation(np.unique(everything.rows[held]))
        judged = judged[:JUDGED_USERS]
        known, truth = rest.histories.take(judged), everything.where(held).take(judged)

        best_ndcg, best_epoch, training = -1.0, 0, self.train(rest)
        with progress(f"Choosing the epochs of {self.name}", self.settings.epochs) as advance:
            for epoch in range(1, self.settings.epochs + 1):
                trial = self._fresh(self.world, next(training), {})
                self.check_bounded(*trial.arrays.values())
                ndcg = mean_ndcg(trial.top(known, LIST_LENGTH, self.world.poi_filter).pois, truth)
                advance(1)
                if ndcg > best_ndcg:
                    best_ndcg, best_epoch = ndcg, epoch
                elif epoch - best_epoch >= self.settings.patience:
                    break
        return best_epoch
