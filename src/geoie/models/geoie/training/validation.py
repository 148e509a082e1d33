"""The visits on which a recipe checks itself."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from geoie.core.filters import PoiFilter
from geoie.core.holdout import hold_out
from geoie.core.metrics import mean_ndcg
from geoie.data.histories import Histories
from geoie.models.geoie.fitted import Fitted
from geoie.recommending.world import World

HELD_SHARE = 0.12
# Longer than a usual list, which makes the measure steadier.
LIST_LENGTH = 20
# With fewer held-out POIs than this, a choice would follow noise, and defaults serve better.
FEWEST_HELD = 200


@dataclass(frozen=True)
class Check:
    kept: Histories  # everybody's, to learn from
    asked: Histories  # the kept histories of the people who are checked
    held: Histories  # and what they went on to visit
    poi_filter: PoiFilter

    @classmethod
    def of(cls, world: World, most_people: int, seed: int) -> Self:
        histories = world.histories
        marked = hold_out(histories, world.catalogue.points, HELD_SHARE, seed)
        people = np.unique(histories.rows[marked])
        people = np.sort(np.random.default_rng(seed).permutation(people)[:most_people])
        marked &= np.isin(histories.rows, people, kind="table")
        kept = histories.where(~marked)
        return cls(kept, kept.take(people), histories.where(marked).take(people), world.poi_filter)

    @property
    def telling(self) -> bool:
        return len(self.held.pois) >= FEWEST_HELD

    def ndcg(self, fitted: Fitted) -> float:
        return mean_ndcg(fitted.top(self.asked, LIST_LENGTH, self.poi_filter).pois, self.held)
