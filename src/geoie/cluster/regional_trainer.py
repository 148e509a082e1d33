"""GeoIE's default recipe with a region a worker. The driver only steers and, at last, gathers."""

import logging
from typing import Any

import numpy as np
import ray

from geoie.cluster import tasks
from geoie.cluster.checkpoints import Checkpoint
from geoie.cluster.regions import Atlas, divide_people
from geoie.cluster.sharing import Shared
from geoie.cluster.workers import Workers
from geoie.geo.decay import Decay
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.fitted import Fitted
from geoie.models.geoie.settings import GeoIESettings
from geoie.models.geoie.training.epoch import (
    HISTORY_EMPHASIS,
    PRIOR_LEAD,
    Steering,
    first_decay,
    per_visit,
    popularity_offsets,
)
from geoie.models.geoie.training.initialization import prior_mean, starting_parameters
from geoie.models.geoie.training.layout import OBJECTIVE, SLOPES
from geoie.models.geoie.training.trainer import CHECKED_PEOPLE
from geoie.models.geoie.training.validation import FEWEST_HELD, Check
from geoie.recommending.model import Arrays
from geoie.recommending.world import World
from geoie.storage.model_file import prefixed, unprefixed

log = logging.getLogger("geoie")
# Rounds of exchange in a pass, if every visit were to a shared POI.
MOST_ROUNDS = 2


class RegionalCourse:
    """A `recipe.Course`. Each list of references has an entry a region.

    After a checkpoint the schedule runs from its start, and the steps already taken are skipped.
    """

    rounds: int
    averages: list[Any]

    def __init__(
        self,
        workers: Workers,
        world: World,
        settings: GeoIESettings,
        seed: int,
        checkpoint: Checkpoint,
    ) -> None:
        self.workers, self.world, self.settings, self.seed = workers, world, settings, seed
        self.checkpoint, self.passes, self.skipped_passes = checkpoint, 0, 0
        self.steering = Steering(settings, first_decay(world, settings, seed))
        self.measures: dict[str, float] = {}
        self.tree = SpatialTree.of(world.catalogue.points)
        saved = checkpoint.load()
        self.asked_regions = saved[0]["regions"] if saved else workers.count
        self.people = divide_people(world.histories, self.tree, self.asked_regions)
        self._settle_regions()
        if saved:
            self._restore(*saved)

    @property
    def penalty(self) -> float:
        return self.steering.penalty

    def hold_out(self) -> bool:
        held = np.concatenate([census.held for census in self.censuses])
        if len(held) < FEWEST_HELD:
            return False
        self._teach(self.world.visitors - np.bincount(held, minlength=len(self.tree.order)), True)
        return True

    def learn_from_all(self) -> None:
        self._teach(self.world.visitors, False)

    def one_pass(self) -> None:
        if self.passes < self.skipped_passes:
            self.passes += 1
            return
        if self.passes > self.skipped_passes:
            self.checkpoint.save_if_due(self._snapshot)
        rooms, orders, regions = self.classrooms, self._orders(0), len(self.people)
        for piece in range(self.rounds):
            pieces = [(piece, self.rounds)] * regions
            self.states, *sent = self._each(
                tasks.run_round, 1 + regions, rooms, self.borders, orders, pieces, *self._inputs()
            )
            self.inboxes = sent
        self.averages, self.states, probes = self._each(
            tasks.close_pass,
            3,
            rooms,
            self.borders,
            self._orders(1),
            self.shares,
            self.averages,
            *self._inputs(),
        )
        self.inboxes, self.probes = [], ray.get(probes)
        self.passes += 1

    def steer(self) -> None:
        if self.passes > self.skipped_passes:
            self.steering.adjust(per_visit(np.sum(self.probes, axis=0))[SLOPES:])

    def likelihood(self) -> float:
        if (key := f"likelihood {self.passes}") not in self.measures:
            columns = self.classrooms, self._orders(1), self.shares, self.averages
            (sums,) = self._each(tasks.measure, 1, *columns)
            self.measures[key] = float(per_visit(np.sum(ray.get(sums), axis=0))[OBJECTIVE])
        return self.measures[key]

    def ndcg(self) -> float:
        if (key := f"ndcg {self.passes}") not in self.measures:
            fitted, (checked,) = self.fitted(), self._each(tasks.checked_histories, 1, self.sites)
            pairs = [each.copy() for each in ray.get(checked)]
            scores = [
                Check(kept, kept, held, self.world.poi_filter).ndcg(fitted) for kept, held in pairs
            ]
            self.measures[key] = float(np.average(scores, weights=[it.size for it, _ in pairs]))
        return self.measures[key]

    def fitted(self) -> Fitted:
        prior, rng = prior_mean(self.settings, PRIOR_LEAD), np.random.default_rng(self.seed)
        model = starting_parameters(self.world, self.settings, prior, 0.0, rng)
        model.popularity[:] = popularity_offsets(self.visitors)
        for people, census, average in zip(self.people, self.censuses, self.averages, strict=True):
            vectors = ray.get(average).view()
            model.influence[census.pois] = vectors["influence"]
            model.targets[census.pois] = vectors["targets"]
            if self.settings.taste:
                model.taste[people] = vectors["taste"]
        return Fitted(model, self.steering.learner.decay, HISTORY_EMPHASIS, self.tree)

    def traffic(self) -> dict[str, int]:
        """The bytes are those of the rows that regions send to other regions."""
        return {
            "regions": len(self.people),
            "rounds_a_pass": self.rounds,
            "bytes_a_pass": self.rounds * self.bytes_a_round,
        }

    def _settle_regions(self) -> None:
        world, regions = self.world, len(self.people)
        sizes = np.array([len(people) for people in self.people])
        self.shares = (sizes / sizes.sum()).tolist()
        checked = [int(np.ceil(CHECKED_PEOPLE * it)) * self.settings.check for it in self.shares]
        lat, lon = world.catalogue.lat, world.catalogue.lon
        atlas = ray.put(Shared(Atlas(world.histories, lat, lon, self.tree.places, world.visitors)))
        seeds = [self.seed + number for number in range(regions)]
        columns = [atlas] * regions, self.people, [regions] * regions, checked, seeds
        self.sites, censuses = self._each(tasks.survey, 2, *columns, scheduling_strategy="SPREAD")
        self.borders = [
            self.workers.submit(tasks.find_border, n, *censuses) for n in range(regions)
        ]
        self.bare, self.averages, self.states, *self.inboxes = self._each(
            tasks.begin, 3 + regions, self.sites, self.borders, [self.settings] * regions, seeds
        )
        self.censuses: list[tasks.Census] = ray.get(censuses)
        holders = np.zeros(len(world.catalogue), np.int64)
        for census in self.censuses:
            holders[census.pois] += 1
        shared_visits = world.visitors[holders > 1].sum(dtype=np.float64)
        self.rounds = max(round(MOST_ROUNDS * shared_visits / len(world.histories.pois)), 1)
        self.bytes_a_round = int(holders @ (holders - 1)) * tasks.row_bytes(self.settings)

    def _teach(self, visitors: np.ndarray, holding_out: bool) -> None:
        self.visitors, regions = visitors, len(self.people)
        columns = [ray.put(visitors)] * regions, [holding_out] * regions
        (self.classrooms,) = self._each(tasks.teach, 1, self.sites, self.bare, *columns)

    def _inputs(self) -> list[Any]:
        """The states, then a column for each sender of parcels."""
        return [self.states, *zip(*self.inboxes, strict=True)]

    def _orders(self, step: int) -> list[tasks.Orders]:
        curve = self.steering.learner.decay.curve()
        return [
            tasks.Orders((self.seed, number, self.passes, step), self.passes, self.penalty, curve)
            for number in range(len(self.people))
        ]

    def _each(self, step: Any, results: int, *columns: Any, **options: Any) -> list[Any]:
        """Runs a step for each region. Ray sends it to the node that holds most of its input."""
        rows = [
            self.workers.submit(step, *arguments, num_returns=results, **options)
            for arguments in zip(*columns, strict=True)
        ]
        return [rows] if results == 1 else [list(column) for column in zip(*rows, strict=True)]

    def _snapshot(self) -> tuple[dict[str, Any], Arrays]:
        learner = self.steering.learner
        manifest = {
            "regions": self.asked_regions,
            "passes": self.passes,
            "measures": self.measures,
            "penalty": self.penalty,
            "decay": list(learner.decay),
            "decay_steps": learner.steps,
        }
        arrays = {"decay_mean": learner.mean, "decay_square": learner.square}
        for kind, references in (("state", self.states), ("average", self.averages)):
            for number, reference in enumerate(references):
                arrays |= prefixed(f"{kind}{number}", ray.get(reference).view())
        return manifest, arrays

    def _restore(self, manifest: dict[str, Any], arrays: Arrays) -> None:
        self.skipped_passes, self.measures = manifest["passes"], manifest["measures"]
        self.steering.penalty, learner = manifest["penalty"], self.steering.learner
        learner.decay, learner.steps = Decay(*manifest["decay"]), manifest["decay_steps"]
        learner.mean, learner.square = arrays["decay_mean"].copy(), arrays["decay_square"].copy()
        self.states, self.averages = (
            [ray.put(Shared(unprefixed(f"{kind}{n}", arrays))) for n in range(len(self.people))]
            for kind in ("state", "average")
        )
        self.inboxes = []
        log.info("Resuming after pass %d.", self.skipped_passes)
