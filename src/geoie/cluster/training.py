"""Fitting a model on the cluster."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geoie.cluster.checkpoints import SECONDS_APART, Checkpoint, delete_checkpoints
from geoie.cluster.regional_trainer import RegionalTrainer
from geoie.cluster.workers import Workers
from geoie.errors import GeoIEError
from geoie.models.geoie import InfluenceModel
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.settings import GeoIESettings
from geoie.models.geoie.training.backend import Backend
from geoie.models.geoie.training.trainer import run_schedule
from geoie.recommending.model import Model
from geoie.recommending.saving import Paths
from geoie.recommending.world import World


def require_cluster_support(model: Model) -> InfluenceModel:
    if not (isinstance(model, InfluenceModel) and model.trains_on_cluster):
        raise GeoIEError(f"A cluster trains ranker and geoie. Train {model.name} without it.")
    return model


@dataclass(frozen=True)
class Trainer:
    """Fits `ranker` or `geoie` on a cluster's workers."""

    workers: Workers
    checkpoints: Path | None = None  # a folder, which is made when the first checkpoint is due
    seconds_apart: float = SECONDS_APART

    def fit(self, model: Model, world: World, carry_from: Paths = (), fresh: bool = False) -> Model:
        """Fit `model` to `World.of(visits)`, or to the result of `read_world`, and return it.

        `carry_from` and `fresh` are those of `Model.fit`.
        """
        backend, supported = (
            Backend(self._fit_geoie, self.workers.map),
            require_cluster_support(model),
        )
        return supported.fit_with(world, lambda bound: bound.learn_on(backend), carry_from, fresh)

    def clear(self) -> None:
        """Delete the checkpoints, which were learned from people's movements, after saving."""
        if self.checkpoints:
            delete_checkpoints(self.checkpoints)

    def _fit_geoie(
        self, world: World, settings: GeoIESettings, seed: int
    ) -> tuple[FittedGeoIE, dict[str, Any]]:
        checkpoint = Checkpoint(self.checkpoints, self.seconds_apart, world, settings, seed)
        trainer = RegionalTrainer(self.workers, world, settings, seed, checkpoint)
        fitted, facts = run_schedule(trainer, settings)
        return fitted, facts | {"cluster": trainer.traffic()}
