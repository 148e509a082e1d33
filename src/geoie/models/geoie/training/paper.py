"""Training as the paper describes it, in its equations 6 and 7, with early stopping."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from geoie.core.early_stopping import stop_early
from geoie.data.histories import Histories
from geoie.models.geoie.cold_start import impute_vectors
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.history_weights import HistoryWeights
from geoie.models.geoie.parameters import Parameters
from geoie.models.geoie.settings import PaperSettings
from geoie.models.geoie.training.batches import BatchRunner, BlockSize
from geoie.models.geoie.training.decay import DecayOptimizer, initial_decay
from geoie.models.geoie.training.initialization import Vectors, initial_vectors, prior_mean
from geoie.models.geoie.training.layout import DECAY_GRADIENTS, TrainingSet
from geoie.models.geoie.training.optimizer import PENALTY, OptimizerState
from geoie.models.geoie.training.sampling import NegativeSampler
from geoie.models.geoie.training.validation import ValidationSet
from geoie.recommending.world import World
from geoie.runtime.progress import progress

# A validation costs more than an epoch, which sees only a share of the pairs.
VALIDATION_USERS, EPOCHS_A_VALIDATION, PATIENCE = 1000, 10, 40
FINAL_EPOCHS = 10
MAX_SOURCES, MAX_TARGETS = 256, 8
# The paper gives no starting values. These were chosen on validation visits.
INITIAL_NOISE, INITIAL_AFFINITY, INITIAL_TASTE = 0.03, 0.5, 2.0
INITIAL_SCALE, INITIAL_POWER, INITIAL_RATE = 4.0, -0.2, -1e-3
DECAY_LEARNING_RATE, DECAY_BLOCKS = 0.003, 256


def count_weights(counts: np.ndarray, scale: float) -> np.ndarray:
    """Return the paper's w = 1 + ln(1 + c · 10^ε) for the counts c, where ε is `scale`."""
    return (1 + np.log1p(counts.astype(np.float64) * 10**scale)).astype(np.float32)


def _initial_vectors(world: World, settings: PaperSettings, rng: np.random.Generator) -> Vectors:
    """Return noise around a start at which g · h is positive and t · z is negative.

    Most sampled POIs are distant negatives, and the model has no bias to score them low. From
    pure noise, influence takes on that job: g · h turns negative, and f flattens to carry it far.
    """
    prior = prior_mean(settings, INITIAL_AFFINITY)
    vectors = initial_vectors(world, settings, prior, INITIAL_NOISE, rng)
    if settings.taste:
        vectors.taste[:, 0] += INITIAL_TASTE
        vectors.targets[:, len(prior)] -= INITIAL_TASTE
    return vectors


class _PaperTrainer:
    def __init__(self, world: World, settings: PaperSettings, seed: int) -> None:
        pois = len(world.catalogue)
        self.settings, self.runner = settings, BatchRunner()
        self.rng, self.tree = np.random.default_rng(seed), world.catalogue.tree
        self.vectors = _initial_vectors(world, settings, self.rng)
        decay = initial_decay(
            settings.decay, INITIAL_SCALE, INITIAL_POWER, world, seed, INITIAL_RATE
        )
        self.decay_optimizer = DecayOptimizer(decay, settings.decay, DECAY_LEARNING_RATE)
        no_bias = np.zeros(pois, np.float32)
        self.model = Parameters(*self.vectors, no_bias, world.catalogue.split_points, decay.curve())
        rows = np.ones((pois, 4), np.float32)
        rows[:, PENALTY] = settings.penalty
        self.optimizer = OptimizerState(
            rows,
            np.ones(world.histories.size, np.float32),
            prior_mean(settings, 0),
            rate=settings.learning_rate,
            adaptive=False,
            tie=float(settings.vectors == "symmetric"),
            influence_rate=float(settings.vectors != "fixed"),
            susceptibility_rate=float(settings.vectors != "fixed"),
            taste_penalty=1.0,
            user_penalty=settings.penalty,
        )

    def learn_from(self, histories: Histories) -> None:
        """Train on these visits from now on."""
        visited = np.sign(histories.visitors(len(self.model.influence)))
        self.sampler = NegativeSampler.of(self.tree, visited)  # uniform
        weights = count_weights(histories.counts, self.settings.count_scale)
        data = TrainingSet.of(histories, HistoryWeights(), histories, weights)
        self.data = data._replace(softmax=False, min_gradient=0.0)

    def run_epoch(self) -> None:
        """Train on a share ζ of the visited pairs, drawn in proportion to their weights."""
        histories, weights = self.data.history, self.data.target_weights.astype(np.float64)
        total_draws = max(round(self.settings.sample_share * len(weights)), 1)
        draws = self.rng.multinomial(total_draws, weights / weights.sum())
        data = self.data._replace(
            targets=histories.where(draws > 0),
            target_weights=(weights * draws)[draws > 0].astype(np.float32),
        )
        block_size = BlockSize(MAX_SOURCES, MAX_TARGETS, self.settings.negatives)
        # Shuffling keeps a user's blocks apart. In one batch, their steps would add up too far.
        plan = self.rng.permutation(block_size.plan(data, np.arange(histories.size), self.rng))
        if self.decay_optimizer.learned.any():
            self._step_decay(data, plan[:DECAY_BLOCKS])
        self.runner.run(self.model, data, self.sampler, plan, self.optimizer)

    def _step_decay(self, data: TrainingSet, plan: np.ndarray) -> None:
        """Move f by one step. More steps an epoch would let it outrun the vectors."""
        data = data._replace(vector_gradients=False, decay_gradients=True)
        totals = self.runner.run(self.model, data, self.sampler, plan).sum(axis=0)
        self.model.curve[:] = self.decay_optimizer.step(totals[DECAY_GRADIENTS:][:4]).curve()

    def snapshot(self) -> FittedGeoIE:
        """Return a copy of the model as it is now."""
        decay = self.decay_optimizer.decay
        model = self.model._replace(**self.vectors.copy()._asdict(), curve=decay.curve())
        return FittedGeoIE(model, decay, HistoryWeights(), self.tree)

    def restore(self, snapshot: FittedGeoIE) -> None:
        for name, vectors in self.vectors._asdict().items():
            vectors[:] = getattr(snapshot.parameters, name)
        self.decay_optimizer.decay, self.model.curve[:] = snapshot.decay, snapshot.decay.curve()


def train_as_published(
    world: World, settings: PaperSettings, seed: int
) -> tuple[FittedGeoIE, dict[str, Any]]:
    """Train up to the epoch with the best validation nDCG, and then finish on all visits.

    Return the model and the facts about its training.
    """
    trainer = _PaperTrainer(world, settings, seed)
    validation = ValidationSet.of(world, VALIDATION_USERS, seed)
    epochs, remaining, curve = 0, settings.passes, list[float]()
    with progress("Training geoie-paper", settings.passes) as advance:
        if validation.large_enough:
            remaining = min(FINAL_EPOCHS, (settings.passes + 1) // 2)
            trainer.learn_from(validation.training)
            best = trainer.snapshot()

            def scores(count: int) -> Iterator[float]:
                """Yield the latest validation nDCG after each epoch."""
                for epoch in range(1, count + 1):
                    trainer.run_epoch()
                    advance(1)
                    if epoch in (1, count) or epoch % EPOCHS_A_VALIDATION == 0:
                        ndcg = validation.ndcg(trainer.snapshot(), world.default_filter)
                    curve.append(ndcg)
                    yield ndcg

            def keep() -> None:
                nonlocal best
                best = trainer.snapshot()

            epochs = stop_early(scores(settings.passes - remaining), PATIENCE, on_best=keep)
            trainer.restore(best)
        trainer.learn_from(world.histories)
        for _ in range(remaining):
            trainer.run_epoch()
            advance(1)
    fitted = trainer.snapshot()
    impute_vectors(fitted.parameters, world.catalogue, world.visitors > 0, world.visitors == 0)
    return fitted, {"passes": epochs + remaining, "curve": curve}
