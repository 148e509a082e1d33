"""The default training schedule: tune on validation visits, then finish on all visits."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from geoie.core.early_stopping import stop_early
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.cold_start import impute_vectors
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.settings import GeoIESettings
from geoie.models.geoie.training.batches import BatchRunner
from geoie.models.geoie.training.epoch import (
    HISTORY_WEIGHTS,
    TrainingProblem,
    TrainingState,
    add_to_average,
)
from geoie.models.geoie.training.layout import OBJECTIVE
from geoie.models.geoie.training.tuning import AutoTuner, per_visit
from geoie.models.geoie.training.validation import ValidationSet
from geoie.recommending.world import World
from geoie.runtime.progress import progress

VALIDATION_USERS = 1200
FIRST_MEASURED_EPOCH, MAX_TUNING_EPOCHS, FINAL_EPOCHS = 4, 18, 4
EPOCHS_WITHOUT_VALIDATION = 10
# Tuning stops when two epochs add less than this to the log likelihood of a validation visit.
MIN_GAIN = 0.004


class GeoIETrainer(Protocol):
    """The steps of the schedule, which one process or a cluster can carry out."""

    world: World
    tuner: AutoTuner
    epochs: int  # completed so far

    def hold_out(self) -> bool:
        """Start to train without the validation visits. Return False if there are too few."""

    def use_all_visits(self) -> None:
        """Train on every visit from now on."""

    def run_epoch(self) -> None:
        """Train for one epoch and then, while visits are held out, step the tuner."""

    def validation_likelihood(self) -> float: ...

    def validation_ndcg(self) -> float: ...

    def fitted(self) -> FittedGeoIE:
        """Return the averaged vectors. Later epochs may change them."""


def run_schedule(
    trainer: GeoIETrainer, settings: GeoIESettings
) -> tuple[FittedGeoIE, dict[str, Any]]:
    """Train to the end, and return the model and the facts about its training."""
    fixed_epochs, curve = settings.passes, []
    remaining = fixed_epochs or EPOCHS_WITHOUT_VALIDATION
    with progress("Training geoie", fixed_epochs or MAX_TUNING_EPOCHS + FINAL_EPOCHS) as advance:

        def tuning_epochs(count: int) -> Iterator[float]:
            for epoch in range(1, count + 1):
                trainer.run_epoch()
                advance(1)
                if settings.trace:
                    curve.append(trainer.validation_ndcg())
                if not fixed_epochs and epoch >= FIRST_MEASURED_EPOCH and epoch % 2 == 0:
                    yield trainer.validation_likelihood()

        if settings.check and trainer.hold_out():
            remaining = min(FINAL_EPOCHS, (remaining + 1) // 2)
            count = fixed_epochs - remaining if fixed_epochs else MAX_TUNING_EPOCHS
            stop_early(tuning_epochs(count), patience=1, min_gain=MIN_GAIN)
        trainer.use_all_visits()
        for _ in range(remaining):
            trainer.run_epoch()
            advance(1)
    fitted, visited = trainer.fitted(), trainer.world.visitors > 0
    impute_vectors(fitted.parameters, trainer.world.catalogue, visited, ~visited)
    return fitted, {"passes": trainer.epochs, "penalty": trainer.tuner.penalty, "curve": curve}


class LocalTrainer:
    """The `GeoIETrainer` that runs in this process."""

    def __init__(self, world: World, settings: GeoIESettings, seed: int) -> None:
        self.world, self.settings, self.seed = world, settings, seed
        self.rng, self.runner = np.random.default_rng(seed), BatchRunner()
        self.tree, self.tuner = (
            SpatialTree.of(world.catalogue.points),
            AutoTuner(world, settings, seed),
        )
        self.state = TrainingState.initial(world, settings, self.rng)
        self.average, self.epochs = self.state.vectors.copy(), 0

    def hold_out(self) -> bool:
        validation = self.validation = ValidationSet.of(self.world, VALIDATION_USERS, self.seed)
        if validation.large_enough:
            visitors = validation.training.visitors(len(self.world.catalogue))
            self.problem = TrainingProblem.of(
                self.world, self.tree, self.settings, visitors, validation
            )
        return validation.large_enough

    def use_all_visits(self) -> None:
        self.problem = TrainingProblem.of(
            self.world, self.tree, self.settings, self.world.visitors, None
        )

    def run_epoch(self) -> None:
        problem, tuned = self.problem, self.tuner.current
        problem.run_epoch(self.state, tuned, self.rng, self.runner)
        self.epochs += 1
        add_to_average(self.average, self.state.vectors, self.epochs)
        if problem.validation:
            model = problem.parameters(self.state.vectors, tuned.decay)
            self.tuner.step(problem.validation_gradients(model, self.rng, self.runner))

    def validation_likelihood(self) -> float:
        totals = self.problem.validation_likelihood(self.fitted().parameters, self.runner)
        return float(per_visit(totals)[OBJECTIVE])

    def validation_ndcg(self) -> float:
        return self.validation.ndcg(self.fitted(), self.world.default_filter)

    def fitted(self) -> FittedGeoIE:
        decay = self.tuner.current.decay
        model = self.problem.parameters(self.average, decay)
        return FittedGeoIE(model, decay, HISTORY_WEIGHTS, self.tree)
