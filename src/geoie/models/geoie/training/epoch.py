"""One epoch of the default training, as functions of an explicit state.

`TrainingState` is all that an epoch changes, and `TrainingProblem` is all that it reads. So one
process can keep them in memory, and a cluster can send them to workers or save them in a
checkpoint.
"""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple, Self

import numpy as np

from geoie.data.histories import Histories
from geoie.geo.decay import Decay
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.history_weights import HistoryWeights
from geoie.models.geoie.parameters import Parameters, popularity_bias
from geoie.models.geoie.settings import GeoIESettings
from geoie.models.geoie.training.batches import BatchRunner, BlockSize
from geoie.models.geoie.training.initialization import Vectors, initial_vectors, prior_mean
from geoie.models.geoie.training.layout import TrainingSet
from geoie.models.geoie.training.optimizer import PENALTY, OptimizerState, update_average
from geoie.models.geoie.training.sampling import NegativeSampler
from geoie.models.geoie.training.validation import ValidationSet
from geoie.recommending.world import World
from geoie.runtime.threads import parallel_map, slices

# These were chosen on the validation visits of six public data sets, split by date if timed.
HISTORY_WEIGHTS = HistoryWeights(repeats=0.5, recency=0.5, length_power=0.25)
# With times, the task is the next first visit, and many repeats mostly mark an old habit.
TIMED_TARGET_WEIGHTS = HistoryWeights(recency=0.7, length_power=0.9)
UNTIMED_TARGET_WEIGHTS = HistoryWeights(repeats=0.7, length_power=0.9)
POPULARITY_POWER = 0.75
LATER_WEIGHT = 0.85  # the factor on a source that was first visited after the target
PRIOR_FIRST = 0.85  # the first coordinate of the prior mean of g and h
INITIAL_NOISE, INITIAL_ACCUMULATOR = 0.03, 0.2
TIE = 0.55  # the share of a step in g that h takes too, and the reverse
INFLUENCE_RATE = 1.5  # g's learning rate, as a multiple of h's
PENALTY_POWER = 0.55  # a POI's total L2 penalty grows as this power of its visitors
TASTE_PENALTY, USER_PENALTY = 10.0, 90.0  # on z, as a multiple of the others', and on t
MAX_SOURCES, MAX_TARGETS = 40, 64
VALIDATION_SAMPLE = 400
# Users are shuffled only within spatial chunks of this size, so their POIs stay in the cache.
USERS_PER_CHUNK = 8192


class TrainingState(NamedTuple):
    """The vectors and Adagrad's accumulators. An epoch changes these arrays in place."""

    influence: np.ndarray
    targets: np.ndarray
    taste: np.ndarray
    poi_accumulators: np.ndarray
    user_accumulators: np.ndarray

    @classmethod
    def initial(cls, world: World, settings: GeoIESettings, rng: np.random.Generator) -> Self:
        prior = prior_mean(settings, PRIOR_FIRST)
        return cls(
            *initial_vectors(world, settings, prior, INITIAL_NOISE, rng),
            np.full((len(world.catalogue), 4), INITIAL_ACCUMULATOR, np.float32),
            np.ones(len(world.users), np.float32),
        )

    @property
    def vectors(self) -> Vectors:
        return Vectors(self.influence, self.targets, self.taste)


class Hyperparameters(NamedTuple):
    """What `AutoTuner` adjusts between epochs."""

    decay: Decay
    penalty: float


@dataclass(frozen=True, eq=False, repr=False)
class TrainingProblem:
    """The data that epochs learn from, and any validation visits that they are measured on."""

    settings: GeoIESettings
    training: TrainingSet
    validation: TrainingSet | None
    sampler: NegativeSampler
    users: np.ndarray  # those who have visits, in spatial order
    visitors: np.ndarray  # for each POI
    split_points: np.ndarray

    @classmethod
    def of(
        cls,
        world: World,
        tree: SpatialTree,
        settings: GeoIESettings,
        visitors: np.ndarray,
        validation: ValidationSet | None,
    ) -> Self:
        """Learn from the world's visits, except for those that `validation` holds out.

        `visitors` is an argument because on a cluster `world` is only one region's.
        """
        histories = validation.training if validation else world.histories
        return cls(
            settings,
            training_set(histories, histories),
            training_set(validation.inputs, validation.held_out) if validation else None,
            NegativeSampler.of(tree, visitors),
            histories.in_spatial_order(np.flatnonzero(histories.lengths), tree.positions),
            visitors,
            world.catalogue.split_points,
        )

    def parameters(self, vectors: Vectors, decay: Decay) -> Parameters:
        bias = popularity_bias(self.visitors, POPULARITY_POWER)
        return Parameters(*vectors, bias, self.split_points, decay.curve())

    def run_epoch(
        self,
        state: TrainingState,
        tuned: Hyperparameters,
        rng: np.random.Generator,
        runner: BatchRunner,
        part: int = 0,
        parts: int = 1,
    ) -> None:
        """Train for one epoch, or for one of its `parts` if each starts from the same `rng`."""
        chunks = np.array_split(self.users, 1 + len(self.users) // USERS_PER_CHUNK)
        turns = rng.permutation(len(chunks))
        order = np.concatenate([rng.permutation(chunks[turn]) for turn in turns])
        block_size = BlockSize(MAX_SOURCES, MAX_TARGETS, self.settings.negatives)
        plan = np.array_split(block_size.plan(self.training, order, rng), parts)[part]
        model = self.parameters(state.vectors, tuned.decay)
        runner.run(model, self.training, self.sampler, plan, self.optimizer(state, tuned.penalty))

    def optimizer(self, state: TrainingState, penalty: float) -> OptimizerState:
        # A POI's total penalty grows more slowly than its visitors, each of whom applies a share.
        shares = np.maximum(self.visitors, 1) ** (PENALTY_POWER - 1)
        state.poi_accumulators[:, PENALTY] = penalty * shares
        learned = self.settings.vectors != "fixed"
        return OptimizerState(
            state.poi_accumulators,
            state.user_accumulators,
            prior_mean(self.settings, PRIOR_FIRST),
            rate=self.settings.learning_rate,
            adaptive=True,
            tie=1.0 if self.settings.vectors == "symmetric" else TIE,
            influence_rate=INFLUENCE_RATE * learned,
            susceptibility_rate=float(learned),
            taste_penalty=TASTE_PENALTY,
            user_penalty=USER_PENALTY,
        )

    def validation_gradients(
        self, model: Parameters, rng: np.random.Generator, runner: BatchRunner, share: float = 1.0
    ) -> np.ndarray:
        """Return block totals, with decay gradients, summed over a fresh sample of users.

        On a cluster, each region measures its `share` of the sample.
        """
        assert self.validation is not None
        users = rng.permutation(self.validation.history.size)[: ceil(share * VALIDATION_SAMPLE)]
        data = self.validation._replace(decay_gradients=True, vector_gradients=False)
        plan = BlockSize(2 * MAX_SOURCES, MAX_TARGETS, 128).plan(data, users, rng)
        return runner.run(model, data, self.sampler, plan).sum(axis=0)


def training_set(history: Histories, targets: Histories) -> TrainingSet:
    """Pair histories with targets, using the default weights."""
    weights = (TIMED_TARGET_WEIGHTS if targets.timed else UNTIMED_TARGET_WEIGHTS).of(targets)
    weights *= len(weights) / max(weights.sum(dtype=np.float64), 1e-30)
    data = TrainingSet.of(history, HISTORY_WEIGHTS, targets, weights)
    return data._replace(later_weight=LATER_WEIGHT)


def add_to_average(average: Vectors, latest: Vectors, epoch: int) -> None:
    """Fold the vectors after `epoch` (from 1) into a running average that favours later epochs."""
    pairs = [
        (mean[rows], vectors[rows])
        for mean, vectors in zip(average, latest, strict=True)
        for rows in slices(len(vectors), 1 << 14)
    ]
    parallel_map(lambda pair: update_average(*pair, 2 / (epoch + 1)), pairs)
