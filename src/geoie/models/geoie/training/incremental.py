"""Training one set of vectors through a series of worlds, each of which extends the last.

A later world needs only a few more epochs. No vector has seen a visit that its world lacks.
"""

import numpy as np

from geoie.geo.tree import SpatialTree
from geoie.models.geoie.cold_start import impute_vectors
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.settings import GeoIESettings
from geoie.models.geoie.training.batches import BatchRunner
from geoie.models.geoie.training.epoch import (
    HISTORY_WEIGHTS,
    Hyperparameters,
    TrainingProblem,
    TrainingState,
    add_to_average,
)
from geoie.models.geoie.training.trainer import AVERAGE_MEMORY
from geoie.recommending.world import World


class IncrementalTrainer:
    def __init__(self, tree: SpatialTree, settings: GeoIESettings, seed: int) -> None:
        self.tree, self.settings, self.seed = tree, settings, seed
        self.rng, self.runner = np.random.default_rng(seed), BatchRunner()
        self.started = False

    def train(
        self, world: World, problem: TrainingProblem, tuned: Hyperparameters, epochs: int
    ) -> FittedGeoIE:
        """Go on training on a problem over the world's POIs, and return a copy of the result."""
        if not self.started:
            self.state = TrainingState.initial(world, self.settings, self.rng)
            self.average = self.state.vectors.copy()
        for epoch in range(1, epochs + 1):
            problem.run_epoch(self.state, tuned, self.rng, self.runner)
            add_to_average(self.average, self.state.vectors, epoch + AVERAGE_MEMORY * self.started)
        self.started, model = True, problem.parameters(self.average.copy(), tuned.decay)
        impute_vectors(model, world.catalogue, world.visitors > 0, world.visitors == 0)
        return FittedGeoIE(model, tuned.decay, HISTORY_WEIGHTS, self.tree)
