"""The default training schedule: tune on validation visits, then finish on all visits."""

from typing import Any, Protocol

from geoie.models.geoie.cold_start import impute_vectors
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.settings import GeoIESettings
from geoie.models.geoie.training.descent import Descent
from geoie.models.geoie.training.epoch import (
    TrainingProblem,
)
from geoie.models.geoie.training.tuning import AutoTuner
from geoie.models.geoie.training.validation import ValidationSet
from geoie.recommending.world import World
from geoie.runtime.progress import progress

VALIDATION_USERS = 1200
# The tuned penalty keeps the vectors from overfitting. Twice the epochs gain under 1%.
EPOCHS, FINAL_EPOCHS, EPOCHS_WITHOUT_VALIDATION = 12, 2, 10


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

    def validation_ndcg(self) -> float: ...

    def fitted(self) -> FittedGeoIE:
        """Return the averaged vectors. Later epochs may change them."""


def run_schedule(
    trainer: GeoIETrainer, settings: GeoIESettings
) -> tuple[FittedGeoIE, dict[str, Any]]:
    """Train to the end, and return the model and the facts about its training."""
    tunes, curve = settings.check and trainer.hold_out(), []
    epochs = settings.passes or (EPOCHS if tunes else EPOCHS_WITHOUT_VALIDATION)
    tuning_epochs = epochs - min(FINAL_EPOCHS, (epochs + 1) // 2) if tunes else 0
    with progress("Training geoie", epochs) as advance:
        for epoch in range(epochs):
            if epoch == tuning_epochs:
                trainer.use_all_visits()
            trainer.run_epoch()
            advance(1)
            if settings.trace and epoch < tuning_epochs:
                curve.append(trainer.validation_ndcg())
    return finish(trainer, curve)


def finish(trainer: GeoIETrainer, curve: list[float]) -> tuple[FittedGeoIE, dict[str, Any]]:
    """Return the model, with vectors for the POIs that have no visits too, and its facts."""
    fitted, visited = trainer.fitted(), trainer.world.visitors > 0
    impute_vectors(fitted.parameters, trainer.world.catalogue, visited, ~visited)
    return fitted, {"passes": trainer.epochs, "penalty": trainer.tuner.penalty, "curve": curve}


class LocalTrainer:
    """The `GeoIETrainer` that runs in this process."""

    def __init__(self, world: World, settings: GeoIESettings, seed: int) -> None:
        self.world, self.settings, self.seed = world, settings, seed
        self.tree, self.tuner = world.catalogue.tree, AutoTuner(world, settings, seed)
        self.descent, self.epochs = Descent(world, settings, seed), 0

    def extend(self, world: World, epochs: int) -> None:
        """Train on, in a world with more visits. Models from before do not change."""
        self.world = world
        self.descent.warm_restart()
        self.use_all_visits()
        for _ in range(epochs):
            self.run_epoch()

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
        problem, tuned, descent = self.problem, self.tuner.current, self.descent
        descent.run_epoch(problem, tuned)
        self.epochs += 1
        if problem.validation:
            model = problem.parameters(descent.state.vectors, tuned.decay)
            self.tuner.step(problem.validation_gradients(model, descent.rng, descent.runner))

    def validation_ndcg(self) -> float:
        return self.validation.ndcg(self.fitted(), self.world.default_filter)

    def fitted(self) -> FittedGeoIE:
        return self.descent.fitted(self.problem, self.tuner.current.decay, self.tree)
