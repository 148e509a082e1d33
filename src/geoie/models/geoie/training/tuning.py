"""Tuning the decay and the L2 penalty on validation visits, while training runs."""

from typing import Any

import numpy as np

from geoie.geo.decay import Decay
from geoie.models.geoie.settings import GeoIESettings
from geoie.models.geoie.training.decay import DecayOptimizer, initial_decay
from geoie.models.geoie.training.epoch import Hyperparameters
from geoie.models.geoie.training.layout import DECAY_GRADIENTS, WEIGHT_SUM
from geoie.recommending.world import World

INITIAL_SCALE, INITIAL_POWER, INITIAL_PENALTY = 6.0, -0.18, 6.0
DECAY_LEARNING_RATE = 0.008
TARGET_OVERFIT = 0.08


def per_visit(totals: np.ndarray) -> np.ndarray:
    """Divide summed block totals by the weight of their targets."""
    return totals / max(totals[WEIGHT_SUM], 1e-30)


class AutoTuner:
    def __init__(self, world: World, settings: GeoIESettings, seed: int) -> None:
        decay = initial_decay(settings.decay, INITIAL_SCALE, INITIAL_POWER, world, seed)
        self.decay_optimizer = DecayOptimizer(decay, settings.decay, DECAY_LEARNING_RATE)
        self.tunes_penalty = settings.penalty is None
        self.penalty = INITIAL_PENALTY if settings.penalty is None else settings.penalty

    @property
    def current(self) -> Hyperparameters:
        return Hyperparameters(self.decay_optimizer.decay, self.penalty)

    def step(self, totals: np.ndarray) -> None:
        """Adjust the decay and the penalty from `TrainingProblem.validation_gradients`, once an
        epoch.

        If the vectors overfit, validation visits would be likelier with g · h closer to its prior,
        and the last gradient is negative. Lists are best when it is slightly negative.
        """
        gradients = per_visit(totals)[DECAY_GRADIENTS:]
        self.decay_optimizer.step(gradients[:4])
        if self.tunes_penalty:
            excess = np.nan_to_num(-gradients[4] - TARGET_OVERFIT)
            self.penalty *= float(np.exp(np.clip(2 * excess, -0.5, 0.5)))

    def to_json(self) -> list[Any]:
        """Return the tuner's state, for a checkpoint."""
        adam = self.decay_optimizer
        return [
            self.penalty,
            adam.steps,
            list(adam.decay),
            adam.mean.tolist(),
            adam.square.tolist(),
        ]

    def restore(self, state: list[Any]) -> None:
        adam = self.decay_optimizer
        self.penalty, adam.steps, decay, mean, square = state
        adam.decay, adam.mean, adam.square = Decay(*decay), np.array(mean), np.array(square)
