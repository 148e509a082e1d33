"""Fitting a model on the cluster."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geoie.cluster.checkpoints import SECONDS_APART, Checkpoint, delete_checkpoints
from geoie.cluster.regional_trainer import RegionalCourse
from geoie.cluster.workers import Workers
from geoie.errors import GeoIEError
from geoie.models.geoie import GeoIE
from geoie.models.geoie.fitted import Fitted
from geoie.models.geoie.settings import GeoIESettings
from geoie.models.geoie.training.trainer import follow
from geoie.models.ranker import Ranker
from geoie.recommending.model import Model
from geoie.recommending.world import World
from geoie.runtime.threads import single_threaded_blas, thread_limit


def check_spreads(model: Model) -> GeoIE:
    if not isinstance(model, GeoIE) or type(model) not in (GeoIE, Ranker):
        raise GeoIEError(f"--ray trains ranker and geoie. Train {model.name} without it.")
    return model


@dataclass(frozen=True)
class Trainer:
    workers: Workers
    checkpoints: Path | None = None  # a folder, which is made when the first is due
    seconds_apart: float = SECONDS_APART

    def fit(self, model: Model, world: World) -> Model:
        """As `model.fit`, for `World.of(visits)` or for what `read_world` gives."""
        if not len(world.histories.pois):
            raise GeoIEError("There are no visits to learn from.")
        learner = check_spreads(model.clone()).adopt(world, {}, {})
        with thread_limit(model.threads), single_threaded_blas():
            if isinstance(learner, Ranker):
                arrays = learner.learn_with(self.fit_geoie, self.workers.map)
            else:
                arrays = learner.finish(*self.fit_geoie(world, learner.settings, learner.seed))
        return model.adopt(world, arrays, learner.facts)

    def clear(self) -> None:
        """Once the model is saved. Checkpoints hold what was learned from people's movements."""
        if self.checkpoints:
            delete_checkpoints(self.checkpoints)

    def fit_geoie(
        self, world: World, settings: GeoIESettings, seed: int
    ) -> tuple[Fitted, dict[str, Any]]:
        """As `recipe.train`."""
        recipe = f"{settings.model_dump_json()} {seed}"
        checkpoint = Checkpoint(self.checkpoints, self.seconds_apart, world, recipe)
        course = RegionalCourse(self.workers, world, settings, seed, checkpoint)
        fitted, facts = follow(course, settings)
        return fitted, facts | {"cluster": course.traffic()}
