"""The paper's recipe: equations 6 and 7, stopped early on held-out visits."""

from typing import Any

import numpy as np

from geoie.data.histories import Histories
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.fitted import Fitted
from geoie.models.geoie.history_weights import HistoryWeights
from geoie.models.geoie.settings import PaperSettings
from geoie.models.geoie.training.batches import BatchRunner, Shape
from geoie.models.geoie.training.decay import DecayLearner, starting_decay
from geoie.models.geoie.training.initialization import copy_of, prior_mean, starting_parameters
from geoie.models.geoie.training.layout import SLOPES, TrainingSet
from geoie.models.geoie.training.optimizer import PENALTY, OptimizerState
from geoie.models.geoie.training.sampling import NegativeSampler
from geoie.models.geoie.training.validation import Check
from geoie.recommending.world import World
from geoie.runtime.progress import progress

PATIENCE = 30  # it learns popularity first, and then lingers before it learns more
CHECKED_PEOPLE = 1000
MOST_SOURCES, MOST_TARGETS = 256, 32
NOISE = 0.1
DECAY_RATE = 0.003


def count_weights(counts: np.ndarray, scale: float) -> np.ndarray:
    """w = 1 + ln(1 + c · 10^ε)"""
    return (1 + np.log1p(counts.astype(np.float64) * 10**scale)).astype(np.float32)


class _Run:
    def __init__(self, world: World, histories: Histories, settings: PaperSettings, seed: int):
        self.histories, self.settings = histories, settings
        self.rng, self.tree = np.random.default_rng(seed), SpatialTree.of(world.catalogue.points)
        prior, tie = prior_mean(settings, 0), float(settings.vectors == "symmetric")
        self.model = starting_parameters(world, settings, prior, NOISE, self.rng)
        decay = starting_decay(settings.decay, 1.0, -0.5, world, seed)
        self.learner = DecayLearner(decay, settings.decay, DECAY_RATE)
        self.model.curve[:] = self.learner.decay.curve()
        rows = np.ones((len(world.catalogue), 4), np.float32)
        rows[:, PENALTY] = settings.penalty
        self.optimizer = OptimizerState(
            rows,
            np.ones(histories.size, np.float32),
            prior,
            rate=settings.learning_rate,
            adaptive=False,
            tie=tie,
            influence_rate=float(settings.vectors != "fixed"),
            susceptibility_rate=float(settings.vectors != "fixed"),
            taste_penalty=1.0,
            user_penalty=settings.penalty,
        )
        self.sampler = NegativeSampler.of(
            self.tree, np.sign(histories.visitors(len(world.catalogue)))
        )  # uniform
        self.weights = count_weights(histories.counts, settings.count_scale)
        self.lesson = TrainingSet.of(histories, HistoryWeights(), histories, self.weights)._replace(
            softmax=False, for_decay=bool(self.learner.learned.any()), negligible=0.0
        )
        self.workshop = BatchRunner()

    def one_pass(self) -> None:
        chances = self.weights.astype(np.float64)
        draws = max(round(self.settings.sample_share * len(chances)), 1)
        times = self.rng.multinomial(draws, chances / chances.sum()).astype(np.float32)
        lesson = self.lesson._replace(
            wanted=self.histories.where(times > 0), wanted_weights=(self.weights * times)[times > 0]
        )
        shape = Shape(MOST_SOURCES, MOST_TARGETS, self.settings.negatives)
        plan = shape.plan(lesson, self.rng.permutation(self.histories.size), self.rng)
        self.workshop.run(self.model, lesson, self.sampler, plan, self.optimizer, self._step_decay)

    def _step_decay(self, outcomes: np.ndarray) -> None:
        self.model.curve[:] = self.learner.step(outcomes[:, SLOPES : SLOPES + 4].sum(0)).curve()

    def fitted(self) -> Fitted:
        return Fitted(copy_of(self.model), self.learner.decay, HistoryWeights(), self.tree)


def train_as_published(
    world: World, settings: PaperSettings, seed: int
) -> tuple[Fitted, dict[str, Any]]:
    """Keeps the vectors of the pass that did best on held-out visits."""
    check, curve = Check.of(world, CHECKED_PEOPLE, seed), []
    run = _Run(world, check.kept if check.telling else world.histories, settings, seed)
    best, passes = run.fitted(), 0
    with progress("Training geoie-paper", settings.passes) as advance:
        for done in range(1, settings.passes + 1):
            run.one_pass()
            advance(1)
            if check.telling:
                curve.append(check.ndcg(run.fitted()))
            if not curve or curve[-1] >= max(curve):
                best, passes = run.fitted(), done
            elif done - passes >= PATIENCE:
                break
    return best, {"passes": passes, "curve": curve}
