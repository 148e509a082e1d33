"""Training GeoIE with one region for each worker. The driver only tunes and gathers the result."""

import logging
from typing import Any

import numpy as np
import ray

from geoie.cluster import tasks
from geoie.cluster.checkpoints import Checkpoint
from geoie.cluster.regions import WorldArrays, partition_users
from geoie.cluster.sharing import Shared
from geoie.cluster.workers import Workers
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.parameters import Parameters, popularity_bias
from geoie.models.geoie.settings import GeoIESettings
from geoie.models.geoie.training.epoch import (
    HISTORY_WEIGHTS,
    POPULARITY_POWER,
    PRIOR_FIRST,
    TrainingState,
)
from geoie.models.geoie.training.initialization import Vectors, initial_vectors, prior_mean
from geoie.models.geoie.training.trainer import VALIDATION_USERS
from geoie.models.geoie.training.tuning import AutoTuner
from geoie.models.geoie.training.validation import MIN_HELD_OUT
from geoie.recommending.world import World
from geoie.storage.arrays import Arrays, prefixed, unprefixed

log = logging.getLogger("geoie")
# The rounds in an epoch if every visit were to a shared POI.
MAX_ROUNDS = 2
TRAINING_STREAM, VALIDATION_STREAM = range(2)  # of random numbers


class RegionalTrainer:
    """The `GeoIETrainer` that runs on a cluster. Its lists hold a Ray reference for each region.

    To resume from a checkpoint, the schedule runs from its start and finished epochs are skipped.
    """

    averages: list[Any]
    states: list[Any]
    deltas: list[Any]  # for each receiving region, a delta from each region

    def __init__(
        self,
        workers: Workers,
        world: World,
        settings: GeoIESettings,
        seed: int,
        checkpoint: Checkpoint,
    ) -> None:
        self.workers, self.world, self.settings, self.seed = workers, world, settings, seed
        self.checkpoint, self.epochs, self.resumed_epochs = checkpoint, 0, 0
        self.tuner = AutoTuner(world, settings, seed)
        self.measured: dict[str, float] = {}  # kept for a resumed schedule, which asks again
        self.tree = world.catalogue.tree
        saved = checkpoint.load()
        self.requested_regions = saved[0]["regions"] if saved else workers.count
        self.users = partition_users(world.histories, self.tree, self.requested_regions)
        self._start_regions()
        if saved:
            self._restore(*saved)

    def hold_out(self) -> bool:
        held_out = np.concatenate([summary.held_out for summary in self.summaries])
        if len(held_out) < MIN_HELD_OUT:
            return False
        held_visitors = np.bincount(held_out, minlength=len(self.world.catalogue))
        self._set_problem(self.world.visitors - held_visitors, holding_out=True)
        return True

    def use_all_visits(self) -> None:
        self._set_problem(self.world.visitors, holding_out=False)

    def run_epoch(self) -> None:
        if self.epochs > self.resumed_epochs:
            self.checkpoint.save_if_due(self._snapshot)
        self.epochs += 1
        if self.epochs <= self.resumed_epochs:
            return
        regions, common = len(self.users), (self.problems, self.shared)
        for part in range(self.rounds):
            parts = [(part, self.rounds)] * regions
            self.states, *self.deltas = self._each(
                tasks.run_round,
                1 + regions,
                *common,
                self._info(TRAINING_STREAM),
                parts,
                *self._states(),
            )
        self.averages, self.states, gradients = self._each(
            tasks.finish_epoch,
            3,
            *common,
            self._info(VALIDATION_STREAM),
            self.averages,
            *self._states(),
        )
        self.deltas, totals = [], ray.get(gradients)
        if totals[0] is not None:
            self.tuner.step(np.sum(totals, axis=0))

    def validation_ndcg(self) -> float:
        if (key := f"ndcg {self.epochs}") not in self.measured:
            fitted, (references,) = self.fitted(), self._each(tasks.validation_set, 1, self.data)
            sets = [each.copy() for each in ray.get(references)]
            scores = [each.ndcg(fitted, self.world.default_filter) for each in sets]
            self.measured[key] = float(np.average(scores, weights=[s.inputs.size for s in sets]))
        return self.measured[key]

    def fitted(self) -> FittedGeoIE:
        prior, rng = prior_mean(self.settings, PRIOR_FIRST), np.random.default_rng(self.seed)
        whole, decay = (
            initial_vectors(self.world, self.settings, prior, 0, rng),
            self.tuner.current.decay,
        )
        for users, summary, average in zip(self.users, self.summaries, self.averages, strict=True):
            vectors = ray.get(average).copy()
            whole.influence[summary.pois] = vectors.influence
            whole.targets[summary.pois] = vectors.targets
            if self.settings.taste:
                whole.taste[users] = vectors.taste
        bias = popularity_bias(self.visitors, POPULARITY_POWER)
        model = Parameters(*whole, bias, self.world.catalogue.split_points, decay.curve())
        return FittedGeoIE(model, decay, HISTORY_WEIGHTS, self.tree, POPULARITY_POWER)

    def traffic(self) -> dict[str, int]:
        """Return the number of regions, and the rounds and bytes that they exchange in an epoch."""
        return {
            "regions": len(self.users),
            "rounds_a_pass": self.rounds,
            "bytes_a_pass": self.rounds * self.bytes_per_round,
        }

    def _start_regions(self) -> None:
        """Send each region its data, initialise its state and choose the rounds in an epoch."""
        world, regions = self.world, len(self.users)
        sizes = np.array([len(users) for users in self.users])
        self.shares = (sizes / sizes.sum()).tolist()
        validation_users = [
            int(np.ceil(VALIDATION_USERS * share)) * self.settings.check for share in self.shares
        ]
        lat, lon = world.catalogue.lat, world.catalogue.lon
        arrays = WorldArrays(world.histories, lat, lon, self.tree.positions, world.visitors)
        seeds = [self.seed + number for number in range(regions)]
        columns = (
            [ray.put(Shared(arrays))] * regions,
            self.users,
            [regions] * regions,
            validation_users,
            seeds,
        )
        self.data, summaries = self._each(
            tasks.load_region, 2, *columns, scheduling_strategy="SPREAD"
        )
        self.shared = [
            self.workers.submit(tasks.find_shared_pois, n, *summaries) for n in range(regions)
        ]
        self.averages, self.states, *self.deltas = self._each(
            tasks.initialize, 2 + regions, self.data, self.shared, [self.settings] * regions, seeds
        )
        self.summaries: list[tasks.RegionSummary] = ray.get(summaries)
        holders = np.zeros(len(world.catalogue), np.int64)
        for summary in self.summaries:
            holders[summary.pois] += 1
        shared_visits = world.visitors[holders > 1].sum(dtype=np.float64)
        self.rounds = max(round(MAX_ROUNDS * shared_visits / len(world.histories.pois)), 1)
        self.bytes_per_round = int(holders @ (holders - 1)) * tasks.row_bytes(self.settings)

    def _set_problem(self, visitors: np.ndarray, holding_out: bool) -> None:
        self.visitors = visitors
        same = [
            [each] * len(self.users) for each in (self.settings, ray.put(visitors), holding_out)
        ]
        (self.problems,) = self._each(tasks.build_problem, 1, self.data, *same)

    def _states(self) -> list[Any]:
        """Return a task's last arguments: the states, and a column for each sender's deltas."""
        return [self.states, *zip(*self.deltas, strict=True)]

    def _info(self, step: int) -> list[tasks.EpochInfo]:
        return [
            tasks.EpochInfo(
                (self.seed, n, self.epochs - 1, step), self.epochs, self.tuner.current, share
            )
            for n, share in enumerate(self.shares)
        ]

    def _each(self, task: Any, results: int, *columns: Any, **options: Any) -> list[Any]:
        """Run a task for each region, with one argument from each column. Return result columns.

        Ray sends each task to the node that already holds most of its input.
        """
        rows = [
            self.workers.submit(task, *arguments, num_returns=results, **options)
            for arguments in zip(*columns, strict=True)
        ]
        return [rows] if results == 1 else [list(column) for column in zip(*rows, strict=True)]

    def _snapshot(self) -> tuple[dict[str, Any], Arrays]:
        manifest = {
            "regions": self.requested_regions,
            "epochs": self.epochs,
            "measured": self.measured,
            "tuner": self.tuner.to_json(),
        }
        arrays: Arrays = {}
        for kind, references in (("state", self.states), ("average", self.averages)):
            for number, reference in enumerate(references):
                arrays |= prefixed(f"{kind}{number}", ray.get(reference).copy()._asdict())
        return manifest, arrays

    def _restore(self, manifest: dict[str, Any], arrays: Arrays) -> None:
        self.resumed_epochs, self.measured = manifest["epochs"], manifest["measured"]
        self.tuner.restore(manifest["tuner"])
        self.states, self.averages = (
            [
                ray.put(Shared(kind(**unprefixed(f"{name}{n}", arrays))))
                for n in range(len(self.users))
            ]
            for name, kind in (("state", TrainingState), ("average", Vectors))
        )
        self.deltas = []
        log.info("Resuming after epoch %d.", self.resumed_epochs)
