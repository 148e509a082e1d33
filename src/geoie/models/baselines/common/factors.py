"""Models that learn a vector for each user and each POI."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from geoie.core.early_stopping import stop_early
from geoie.core.holdout import hold_out
from geoie.core.metrics import mean_ndcg
from geoie.core.request import Request
from geoie.core.settings import Settings
from geoie.data.histories import Histories
from geoie.data.visits import Visits
from geoie.errors import GeoIEError
from geoie.recommending.model import Model
from geoie.runtime.progress import progress
from geoie.storage import schema
from geoie.storage.arrays import Arrays
from geoie.storage.schema import Array

LARGEST_FACTOR = 1e15  # beyond it, a score may overflow
HELD_OUT_SHARE = 0.15
VALIDATION_USERS = 2000
LIST_LENGTH = 10
FACTORS: schema.Schema = {
    "users": Array("float32", ("users", "factors")),
    "pois": Array("float32", ("pois", "factors")),
}


class FactorModel(Model):
    """Scores are dot products of the arrays `users` and `pois`, so only known users get any."""

    serves_new_users = False
    array_schema: ClassVar[schema.Schema] = FACTORS

    def score(self, histories: Histories) -> np.ndarray:
        return self.arrays["users"][histories.users] @ self.arrays["pois"].T

    def check_arrays(self) -> None:
        users, pois = len(self.world.users), len(self.world.catalogue)
        schema.check(self.arrays, self.array_schema, users=users, pois=pois)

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
    """A factor model trained in epochs, with optional early stopping. Subclasses write `train`."""

    settings: EpochSettings

    def train(self, visits: Visits) -> Iterator[Arrays]:
        """Yield the arrays after each epoch, without end. The next epoch may overwrite them."""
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
        """Find the number of epochs by a trial run with some visits held out."""
        histories = visits.histories
        held = hold_out(histories, visits.catalogue.points, HELD_OUT_SHARE, self.seed)
        if not held.any():
            return self.settings.epochs
        training = visits.where(~held[histories.find(visits.user, visits.poi)])
        users = np.random.default_rng(self.seed).permutation(np.unique(histories.rows[held]))
        users = users[:VALIDATION_USERS]
        request = Request(training.histories.take(users), self.world.default_filter)
        truth = histories.where(held).take(users)

        def scores() -> Iterator[float]:
            for arrays in islice(self.train(training), self.settings.epochs):
                self.check_bounded(*arrays.values())
                scorer = self.bound_to(self.full_world, arrays, {}).make_scorer()
                advance(1)
                yield mean_ndcg(scorer.top_k(request, LIST_LENGTH).pois, truth)

        with progress(f"Choosing the epochs of {self.name}", self.settings.epochs) as advance:
            return stop_early(scores(), self.settings.patience)
