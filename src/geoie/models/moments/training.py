"""Training for moments, which follows the ranker through its folds."""

from typing import Any

import numpy as np

from geoie.core.filters import WITHHELD
from geoie.data.histories import Histories
from geoie.data.local_time import local_minutes
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.training.backend import Backend
from geoie.models.geoie.training.incremental import IncrementalTrainer
from geoie.models.moments.examples import Cases, ExampleBuilder, timed_cases, untimed_cases
from geoie.models.moments.feature_names import FEATURES, LOG_OFFSETS, PRIOR
from geoie.models.moments.fitted import FittedMoments, public_index
from geoie.models.moments.generator import MomentGenerator
from geoie.models.moments.move_geoie import SETTINGS, train_on_moves
from geoie.models.network import Network
from geoie.models.network.training import Lists, Schedule, train_network
from geoie.recommending.world import World
from geoie.runtime.threads import slices

MAX_CASES, MAX_UNTIMED_CASES, CASES_AT_ONCE = 45_000, 15_000, 512
# With fewer lists than this the network would learn noise, and its prior serves alone.
MIN_LISTS = 300
SCHEDULE = Schedule(members=4, units=32, epochs=3, learning_rate=0.01, weight_decay=0.15)


class MomentTrainer:
    """Call `add_fold` for each fold, earliest first, and then `finish`."""

    def __init__(
        self, world: World, tree: SpatialTree, folds: int, seed: int, backend: Backend
    ) -> None:
        self.world, self.tree, self.folds, self.seed, self.backend = (
            world,
            tree,
            folds,
            seed,
            backend,
        )
        self.minutes, self.rng = (
            local_minutes(world.events, world.catalogue),
            np.random.default_rng(seed),
        )
        self.moves = IncrementalTrainer(tree, SETTINGS, seed)
        self.blocks: list[Lists] = []

    def add_fold(
        self, past: World, held_out: Histories, dates: tuple[int, int] | None, geoie: FittedGeoIE
    ) -> None:
        """Make examples from a fold, whose `past` and `geoie` know nothing after its first date."""
        if dates is not None:
            cases = timed_cases(self.world, self.minutes, *dates, MAX_CASES // self.folds, self.rng)
        elif len(self.minutes):
            return
        else:
            cases = untimed_cases(self.world, held_out, self.tree, MAX_UNTIMED_CASES, self.rng)
        blocks: list[Cases] = [cases.take(rows) for rows in slices(len(cases.users), CASES_AT_ONCE)]
        self.blocks += self.backend.map(self.builder(past, dates, geoie), blocks)

    def builder(
        self, past: World, dates: tuple[int, int] | None, geoie: FittedGeoIE
    ) -> ExampleBuilder:
        world, timed = self.world, dates is not None
        minutes = self.minutes if dates is None else self.minutes[world.events.times <= dates[0]]
        index = public_index(past, self.tree, minutes)
        generator = MomentGenerator(
            train_on_moves(self.moves, past.public, index), geoie, index, world.catalogue.points
        )
        # That a POI without visits is in the catalogue at all tells that it will get some.
        status = np.where(past.visitors > 0, past.default_filter.status, np.int8(WITHHELD))
        poi_filter = past.default_filter._replace(status=status, include_visited=timed)
        histories = world.histories if timed else past.histories
        return ExampleBuilder(
            generator, poi_filter, histories, world.events, self.minutes, self.seed
        )

    def finish(self) -> tuple[FittedMoments, dict[str, Any]]:
        """Return the trained parts, and facts about their training."""
        index = public_index(self.world, self.tree, self.minutes)
        count = sum(len(block.starts) - 1 for block in self.blocks)
        network = Network.untrained(FEATURES, LOG_OFFSETS, PRIOR)
        if count >= MIN_LISTS:
            network = train_network(network, self.blocks, SCHEDULE, self.seed)
        fitted = FittedMoments(
            train_on_moves(self.moves, self.world.public, index), index, network, self.minutes
        )
        return fitted, {"moment_lists": count if count >= MIN_LISTS else 0}
