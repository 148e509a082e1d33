"""Training for moments, which follows the ranker through its folds."""

from typing import Any, NamedTuple

import numpy as np

from geoie.core.filters import WITHHELD
from geoie.data.histories import Histories
from geoie.data.local_time import local_minutes
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.training.backend import Backend
from geoie.models.geoie.training.descent import Descent
from geoie.models.moments.examples import Cases, ExampleBuilder, timed_cases, untimed_cases
from geoie.models.moments.feature_names import FEATURES, LOG_OFFSETS, PRIOR
from geoie.models.moments.fitted import FittedMoments, public_index
from geoie.models.moments.generator import MomentGenerator
from geoie.models.moments.index import MomentIndex
from geoie.models.moments.move_geoie import SETTINGS, train_on_moves
from geoie.models.network import Network
from geoie.models.network.training import Lists, Schedule, train_network
from geoie.recommending.world import World
from geoie.runtime.threads import slices

MAX_CASES, MAX_UNTIMED_CASES, CASES_AT_ONCE = 30_000, 15_000, 512
# With fewer lists than this the network would learn noise, and its prior serves alone.
MIN_LISTS = 300
SCHEDULE = Schedule(members=4, units=32, epochs=3, learning_rate=0.01, weight_decay=0.15)
Dates = tuple[int, int] | None


class Moves(NamedTuple):
    """What is learned from everybody's moves up to some time."""

    geoie: FittedGeoIE
    counts: MomentIndex


class MomentTrainer:
    def __init__(self, world: World, folds: int, seed: int, backend: Backend) -> None:
        self.world, self.folds, self.seed, self.backend = world, folds, seed, backend
        self.minutes = local_minutes(world.events, world.catalogue)
        self._descent: Descent | None = None

    def learn_moves(self, past: World, dates: Dates = None) -> Moves:
        """Call this for each fold's past, earliest first, and then for the whole world."""
        minutes = self.minutes[self.world.events.times <= dates[0]] if dates else self.minutes
        index = public_index(past, past.catalogue.tree, minutes)
        self._descent = self._descent or Descent(past.public, SETTINGS, self.seed)
        return Moves(train_on_moves(self._descent, past.public, index), index)

    def examples(
        self, past: World, held_out: Histories, dates: Dates, geoie: FittedGeoIE, moves: Moves
    ) -> list[Lists]:
        """Make examples from a fold, whose `past` and models know nothing after its first date."""
        world, rng = self.world, np.random.default_rng([self.seed, len(past.histories.pois)])
        if dates is not None:
            cases = timed_cases(world, self.minutes, *dates, MAX_CASES // self.folds, rng)
        elif len(self.minutes):  # such a fold's events hold its held-out visits
            return []
        else:
            cases = untimed_cases(world, held_out, world.catalogue.tree, MAX_UNTIMED_CASES, rng)
        blocks: list[Cases] = [cases.take(rows) for rows in slices(len(cases.users), CASES_AT_ONCE)]
        return list(self.backend.map(self.builder(past, dates, geoie, moves), blocks))

    def builder(
        self, past: World, dates: Dates, geoie: FittedGeoIE, moves: Moves
    ) -> ExampleBuilder:
        world, timed = self.world, dates is not None
        generator = MomentGenerator(moves.geoie, geoie, moves.counts, world.catalogue.points)
        # That a POI without visits is in the catalogue at all tells that it will get some.
        status = np.where(past.visitors > 0, past.default_filter.status, np.int8(WITHHELD))
        poi_filter = past.default_filter._replace(status=status, include_visited=timed)
        histories = world.histories if timed else past.histories
        return ExampleBuilder(
            generator, poi_filter, histories, world.events, self.minutes, self.seed
        )

    def finish(self, moves: Moves, blocks: list[Lists]) -> tuple[FittedMoments, dict[str, Any]]:
        """Return the trained parts, and facts about their training."""
        count = sum(len(block.starts) - 1 for block in blocks)
        network = Network.untrained(FEATURES, LOG_OFFSETS, PRIOR)
        if count >= MIN_LISTS:
            network = train_network(network, blocks, SCHEDULE, self.seed)
        facts = {"moment_lists": count if count >= MIN_LISTS else 0}
        return FittedMoments(*moves, network, self.minutes), facts
