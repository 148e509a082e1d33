"""Gradient descent in this process, with a running average of the vectors over the epochs."""

import numpy as np

from geoie.geo.decay import Decay
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.settings import GeoIESettings
from geoie.models.geoie.training.batches import BatchRunner
from geoie.models.geoie.training.epoch import (
    HISTORY_WEIGHTS,
    INITIAL_ACCUMULATOR,
    POPULARITY_POWER,
    Hyperparameters,
    TrainingProblem,
    TrainingState,
    add_to_average,
)
from geoie.recommending.world import World

# With more visits, the running average restarts as if after this many epochs, to reflect them soon.
AVERAGE_MEMORY = 3
# Adagrad then keeps this share of its accumulators, so that it learns the new visits quickly.
KEPT_ACCUMULATORS = 0.1


class Descent:
    def __init__(self, world: World, settings: GeoIESettings, seed: int) -> None:
        self.rng, self.runner = np.random.default_rng(seed), BatchRunner()
        self.state = TrainingState.initial(world, settings, self.rng)
        self.average, self.averaged = self.state.vectors.copy(), 0

    def run_epoch(self, problem: TrainingProblem, tuned: Hyperparameters) -> None:
        problem.run_epoch(self.state, tuned, self.rng, self.runner)
        self.averaged += 1
        add_to_average(self.average, self.state.vectors, self.averaged)

    def warm_restart(self) -> None:
        """Get ready to train on with more visits. Earlier results of `fitted` do not change."""
        self.average, self.averaged = self.average.copy(), min(self.averaged, AVERAGE_MEMORY)
        accumulators = self.state.poi_accumulators
        accumulators[:] = np.maximum(accumulators * KEPT_ACCUMULATORS, INITIAL_ACCUMULATOR)

    def fitted(self, problem: TrainingProblem, decay: Decay, tree: SpatialTree) -> FittedGeoIE:
        """Return the averaged vectors, without a copy."""
        model = problem.parameters(self.average, decay)
        return FittedGeoIE(model, decay, HISTORY_WEIGHTS, tree, POPULARITY_POWER)
