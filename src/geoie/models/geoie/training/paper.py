"""Training as the paper describes it, in its equations 6 and 7, with early stopping."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from geoie.core.early_stopping import stop_early
from geoie.data.histories import Histories
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.cold_start import impute_vectors
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.history_weights import HistoryWeights
from geoie.models.geoie.parameters import Parameters
from geoie.models.geoie.settings import PaperSettings
from geoie.models.geoie.training.batches import BatchRunner, BlockSize
from geoie.models.geoie.training.decay import DecayOptimizer, initial_decay
from geoie.models.geoie.training.initialization import initial_vectors, prior_mean
from geoie.models.geoie.training.layout import DECAY_GRADIENTS, TrainingSet
from geoie.models.geoie.training.optimizer import PENALTY, OptimizerState
from geoie.models.geoie.training.sampling import NegativeSampler
from geoie.models.geoie.training.validation import ValidationSet
from geoie.recommending.world import World
from geoie.runtime.progress import progress

PATIENCE = 30  # it learns popularity first, and then stays on a plateau for a long time
VALIDATION_USERS = 1000
MAX_SOURCES, MAX_TARGETS = 256, 32
INITIAL_NOISE = 0.1
DECAY_LEARNING_RATE = 0.003


def count_weights(counts: np.ndarray, scale: float) -> np.ndarray:
    """Return the paper's w = 1 + ln(1 + c · 10^ε) for the counts c, where ε is `scale`."""
    return (1 + np.log1p(counts.astype(np.float64) * 10**scale)).astype(np.float32)


class _PaperTrainer:
    def __init__(self, world: World, histories: Histories, settings: PaperSettings, seed: int):
        pois, prior = len(world.catalogue), prior_mean(settings, 0)
        self.histories, self.settings, self.runner = histories, settings, BatchRunner()
        self.rng, self.tree = np.random.default_rng(seed), SpatialTree.of(world.catalogue.points)
        self.vectors = initial_vectors(world, settings, prior, INITIAL_NOISE, self.rng)
        decay = initial_decay(settings.decay, 1.0, -0.5, world, seed)
        self.decay_optimizer = DecayOptimizer(decay, settings.decay, DECAY_LEARNING_RATE)
        no_bias = np.zeros(pois, np.float32)
        self.model = Parameters(*self.vectors, no_bias, world.catalogue.split_points, decay.curve())
        rows = np.ones((pois, 4), np.float32)
        rows[:, PENALTY] = settings.penalty
        self.optimizer = OptimizerState(
            rows,
            np.ones(histories.size, np.float32),
            prior,
            rate=settings.learning_rate,
            adaptive=False,
            tie=float(settings.vectors == "symmetric"),
            influence_rate=float(settings.vectors != "fixed"),
            susceptibility_rate=float(settings.vectors != "fixed"),
            taste_penalty=1.0,
            user_penalty=settings.penalty,
        )
        self.sampler = NegativeSampler.of(self.tree, np.sign(histories.visitors(pois)))  # uniform
        self.weights = count_weights(histories.counts, settings.count_scale)
        self.data = TrainingSet.of(histories, HistoryWeights(), histories, self.weights)._replace(
            softmax=False,
            decay_gradients=bool(self.decay_optimizer.learned.any()),
            min_gradient=0.0,
        )

    def run_epoch(self) -> None:
        """Train on a share ζ of the visited pairs, drawn in proportion to their weights."""
        weights = self.weights.astype(np.float64)
        total_draws = max(round(self.settings.sample_share * len(weights)), 1)
        draws = self.rng.multinomial(total_draws, weights / weights.sum()).astype(np.float32)
        data = self.data._replace(
            targets=self.histories.where(draws > 0),
            target_weights=(self.weights * draws)[draws > 0],
        )
        block_size = BlockSize(MAX_SOURCES, MAX_TARGETS, self.settings.negatives)
        plan = block_size.plan(data, self.rng.permutation(self.histories.size), self.rng)
        self.runner.run(self.model, data, self.sampler, plan, self.optimizer, self._step_decay)

    def _step_decay(self, totals: np.ndarray) -> None:
        gradients = totals[:, DECAY_GRADIENTS : DECAY_GRADIENTS + 4].sum(axis=0)
        self.model.curve[:] = self.decay_optimizer.step(gradients).curve()

    def snapshot(self) -> FittedGeoIE:
        """Return a copy of the model as it is now."""
        decay = self.decay_optimizer.decay
        model = self.model._replace(**self.vectors.copy()._asdict(), curve=decay.curve())
        return FittedGeoIE(model, decay, HistoryWeights(), self.tree)


def train_as_published(
    world: World, settings: PaperSettings, seed: int
) -> tuple[FittedGeoIE, dict[str, Any]]:
    """Return the model of the epoch with the best validation nDCG, or else of the last epoch."""
    validation, curve = ValidationSet.of(world, VALIDATION_USERS, seed), list[float]()
    histories = validation.training if validation.large_enough else world.histories
    trainer = _PaperTrainer(world, histories, settings, seed)
    best = trainer.snapshot()

    def scores() -> Iterator[float]:
        for epoch in range(settings.passes):
            trainer.run_epoch()
            advance(1)
            if validation.large_enough:
                curve.append(validation.ndcg(trainer.snapshot(), world.default_filter))
            yield curve[-1] if curve else epoch

    def keep() -> None:
        nonlocal best
        best = trainer.snapshot()

    with progress("Training geoie-paper", settings.passes) as advance:
        epochs = stop_early(scores(), PATIENCE, on_best=keep)
    impute_vectors(best.parameters, world.catalogue, world.visitors > 0, world.visitors == 0)
    return best, {"passes": epochs, "curve": curve}
