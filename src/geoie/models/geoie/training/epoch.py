"""The state of the default recipe, and the steps that change it."""

from math import ceil

import numpy as np

from geoie.data.histories import Histories
from geoie.geo.decay import Decay
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.fitted import Fitted
from geoie.models.geoie.history_weights import HistoryWeights
from geoie.models.geoie.parameters import VECTORS, Parameters
from geoie.models.geoie.settings import GeoIESettings
from geoie.models.geoie.training.batches import BatchRunner, Shape
from geoie.models.geoie.training.decay import DecayLearner, starting_decay
from geoie.models.geoie.training.initialization import copy_of, prior_mean, starting_parameters
from geoie.models.geoie.training.layout import WEIGHT_SUM, TrainingSet
from geoie.models.geoie.training.optimizer import PENALTY, OptimizerState, blend
from geoie.models.geoie.training.sampling import NegativeSampler
from geoie.recommending.world import World
from geoie.runtime.threads import parallel_map, slices

# All were chosen on validation visits of five public data sets. docs/geoie.md says what each does.
HISTORY_EMPHASIS = HistoryWeights(repeats=0.75, recency=1.4, length=0.2)
TARGET_EMPHASIS = HistoryWeights(repeats=0.7, recency=0.7, length=0.9)
HINDSIGHT = 0.5
POPULARITY = 0.5
PRIOR_LEAD, NOISE, TIE = 0.85, 0.03, 0.65
FIRST_SCALE, FIRST_POWER, FIRST_SQUARES = 6.0, -0.18, 0.2
FIRST_PENALTY, PENALTY_POWER, TASTE_PENALTY = 9.0, 0.55, 10.0
INFLUENCE_BOOST = 1.5
MOST_SOURCES, MOST_TARGETS = 40, 64
DECAY_RATE = 0.008
OVERFIT = 0.08
PEOPLE_A_PROBE = 400
# People are taken region by region, so that a large catalogue's rows stay in the cache.
PEOPLE_A_REGION = 8192


def popularity_offsets(visitors: np.ndarray) -> np.ndarray:
    return (POPULARITY * np.log1p(visitors)).astype(np.float32)


def lesson_of(history: Histories, wanted: Histories) -> TrainingSet:
    weights = TARGET_EMPHASIS.weights(wanted)
    weights *= len(weights) / max(weights.sum(dtype=np.float64), 1e-30)
    return TrainingSet.of(history, HISTORY_EMPHASIS, wanted, weights)._replace(hindsight=HINDSIGHT)


def first_decay(world: World, settings: GeoIESettings, seed: int) -> Decay:
    return starting_decay(settings.decay, FIRST_SCALE, FIRST_POWER, world, seed)


def per_visit(sums: np.ndarray) -> np.ndarray:
    """From the sums of blocks' outcomes."""
    return sums / max(sums[WEIGHT_SUM], 1e-30)


class Steering:
    """What held-out visits settle: the decay and the penalty."""

    def __init__(self, settings: GeoIESettings, decay: Decay) -> None:
        self.settings, self.learner = settings, DecayLearner(decay, settings.decay, DECAY_RATE)
        self.penalty = FIRST_PENALTY if settings.penalty is None else settings.penalty

    def adjust(self, slopes: np.ndarray) -> None:
        """Step the decay, and steer the penalty so that the vectors overfit only a little.

        Where they overfit, held-out visits would be likelier with g · h pulled towards its prior,
        and the last slope is negative. Lists are best a little past the point where it is zero.
        """
        self.learner.step(slopes[:4])
        if self.settings.penalty is None:
            excess = np.nan_to_num(-slopes[4] - OVERFIT)
            self.penalty *= float(np.exp(np.clip(2 * excess, -0.5, 0.5)))


class Training(Steering):
    def __init__(self, world: World, settings: GeoIESettings, seed: int) -> None:
        """Call `teach` before the first pass."""
        self.rng = np.random.default_rng(seed)
        prior = prior_mean(settings, PRIOR_LEAD)
        tie = 1.0 if settings.vectors == "symmetric" else TIE
        self.tree = SpatialTree.of(world.catalogue.points)
        self.model = starting_parameters(world, settings, prior, NOISE, self.rng)
        decay = first_decay(world, settings, seed)
        self.model.curve[:] = decay.curve()
        self.average, self.passes = copy_of(self.model), 0
        super().__init__(settings, decay)
        self.optimizer = OptimizerState(
            np.full((len(world.catalogue), 4), FIRST_SQUARES, np.float32),
            np.ones(len(world.users), np.float32),
            prior,
            rate=settings.learning_rate,
            adaptive=True,
            tie=tie,
            influence_rate=INFLUENCE_BOOST * (settings.vectors != "fixed"),
            susceptibility_rate=float(settings.vectors != "fixed"),
            taste_penalty=TASTE_PENALTY,
            user_penalty=TASTE_PENALTY * FIRST_PENALTY,
        )
        self.workshop = BatchRunner()

    def teach(self, lesson: TrainingSet, visitors: np.ndarray) -> None:
        """Set what the passes from now on learn from."""
        self.lesson, self.sampler = lesson, NegativeSampler.of(self.tree, visitors)
        self.model.popularity[:] = popularity_offsets(visitors)
        # A POI's penalty grows more slowly than its evidence, and each visitor carries a share.
        self.penalty_shares = np.maximum(visitors, 1) ** (PENALTY_POWER - 1)
        history = lesson.history
        self.people = np.flatnonzero((lesson.wanted.lengths > 0) & (history.lengths > 0))
        homes = self.sampler.places[history.pois[history.starts[self.people]]]
        self.people = self.people[np.argsort(homes, kind="stable")]

    def one_pass(self, piece: int = 0, pieces: int = 1) -> None:
        """Or one piece of it. The pieces make up a pass if each starts from the same `rng`."""
        regions = np.array_split(self.people, 1 + len(self.people) // PEOPLE_A_REGION)
        turns = self.rng.permutation(len(regions))
        order = np.concatenate([self.rng.permutation(regions[turn]) for turn in turns])
        self.optimizer.rows[:, PENALTY] = self.penalty * self.penalty_shares
        plan = Shape(MOST_SOURCES, MOST_TARGETS, self.settings.negatives).plan(
            self.lesson, order, self.rng
        )
        plan = np.array_split(plan, pieces)[piece]
        self.workshop.run(self.model, self.lesson, self.sampler, plan, self.optimizer)

    def take_average(self) -> None:
        """After a pass. Later passes count more, so no first pass to average need be chosen."""
        self.passes += 1
        pairs = [
            (getattr(self.average, name)[rows], getattr(self.model, name)[rows])
            for name in VECTORS
            for rows in slices(len(getattr(self.model, name)), 1 << 14)
        ]
        parallel_map(lambda pair: blend(*pair, 2 / (self.passes + 1)), pairs)

    def adjust(self, slopes: np.ndarray) -> None:
        super().adjust(slopes)
        self.model.curve[:] = self.learner.decay.curve()

    def probe_sums(self, held: TrainingSet, share: float = 1.0) -> np.ndarray:
        """With the objective's slopes, on a fresh sample or on this training's `share` of one."""
        people = self.rng.permutation(held.history.size)[: ceil(share * PEOPLE_A_PROBE)]
        return self._measure(self.model, held._replace(for_decay=True), people, self.rng)

    def likelihood_sums(self, held: TrainingSet, share: float = 1.0) -> np.ndarray:
        """Of held-out visits under the averaged vectors, against the same negatives each time."""
        people = np.arange(min(held.history.size, ceil(share * 2 * PEOPLE_A_PROBE)))
        return self._measure(self.average, held, people, np.random.default_rng(0))

    def _measure(
        self, model: Parameters, held: TrainingSet, people: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        held = held._replace(for_vectors=False)
        plan = Shape(2 * MOST_SOURCES, MOST_TARGETS, 128).plan(held, people, rng)
        return self.workshop.run(model, held, self.sampler, plan).sum(axis=0)

    def fitted(self) -> Fitted:
        """Shares its vectors with this training, so later passes change them."""
        return Fitted(self.average, self.learner.decay, HISTORY_EMPHASIS, self.tree)
