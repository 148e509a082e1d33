"""The default model: GeoIE and similar people propose candidates, and trees order them."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from geoie.core.filters import PoiFilter
from geoie.core.top_k import TopK, top_k_of_candidates
from geoie.data.histories import Histories
from geoie.data.visits import Visits
from geoie.models.geoie import GeoIE
from geoie.models.geoie.fitted import Fitted
from geoie.models.ranker.candidates import PEOPLE_AT_ONCE, FirstStage, second_stage
from geoie.models.ranker.forest import Forest
from geoie.models.ranker.settings import RankerSettings
from geoie.models.ranker.visitor_index import VisitorIndex
from geoie.recommending.model import Arrays
from geoie.recommending.updating import Change
from geoie.recommending.world import World
from geoie.runtime.threads import parallel_map, slices
from geoie.storage.model_file import prefixed, unprefixed

if TYPE_CHECKING:
    from geoie.models.ranker.examples import MapBlocks
    from geoie.models.ranker.training import FitGeoIE


class Ranker(GeoIE):
    """Where the trees do not help, it is plain GeoIE, and `facts["second_stage"]` says why."""

    name = "ranker"
    settings_type = RankerSettings

    def learn(self, visits: Visits) -> Arrays:
        from geoie.models.geoie.training.trainer import train

        return self.learn_with(train, parallel_map)

    def learn_with(self, fit_geoie: "FitGeoIE", map_blocks: "MapBlocks") -> Arrays:
        """`learn`, with the heavy steps done by these two, here or on a cluster."""
        from geoie.models.ranker.training import train_second_stage

        world, settings = self.world, self.settings
        arrays = self.finish(*fit_geoie(world, settings, self.seed))
        forest, facts = train_second_stage(
            world, settings, self.seed, self.facts["penalty"], fit_geoie, map_blocks
        )
        self.facts |= facts
        return _with_second_stage(arrays, world, forest)

    def fold_in(self, change: Change) -> Arrays:
        return _with_second_stage(super().fold_in(change), change.world, self.forest)

    @cached_property
    def forest(self) -> Forest | None:
        trees = unprefixed("forest", self.arrays)
        return Forest(**trees) if trees else None

    @cached_property
    def first_stage(self) -> FirstStage:
        crowd = VisitorIndex(**unprefixed("crowd", self.arrays))
        return FirstStage(self.fitted, crowd, self.world.histories, self.world.poi_filter)

    def top(self, histories: Histories, k: int, poi_filter: PoiFilter) -> TopK:
        forest = self.forest
        if forest is None:
            return super().top(histories, k, poi_filter)
        top, stage = TopK.empty(histories.size, k), self.first_stage
        order = self.fitted.searcher.by_area(histories)

        def fill(rows: slice) -> None:
            block = histories.take(order[rows]) if histories.size > 1 else histories
            pois, features = stage.propose(block, k, poi_filter)
            top.put(order[rows], top_k_of_candidates(pois, second_stage(forest, features), k))

        parallel_map(fill, slices(histories.size, max(PEOPLE_AT_ONCE * 100 // max(k, 100), 1)))
        return top

    def score(self, histories: Histories) -> np.ndarray:
        return self.score_pois(histories, np.arange(len(self.world.catalogue)))

    def score_pois(self, histories: Histories, pois: np.ndarray) -> np.ndarray:
        """What these POIs would score if they were candidates."""
        plain = self.fitted.score(histories, pois[None])
        if self.forest is None:
            return plain
        given = TopK(np.broadcast_to(pois, plain.shape), plain)
        described = self.first_stage.describe(histories, given, 0, self.world.poi_filter)
        return second_stage(self.forest, described.features)

    def adjustments(self, history: Histories, poi: int, plain: float) -> dict[str, float]:
        if self.forest is None:
            return {}
        return {"ranker": float(self.score_pois(history, np.array([poi]))[0, 0]) - plain}


def _with_second_stage(arrays: Arrays, world: World, forest: Forest | None) -> Arrays:
    if forest is None:
        return arrays
    crowd = VisitorIndex.of(world.histories, world.catalogue, Fitted.from_arrays(arrays))
    return arrays | prefixed("forest", forest._asdict()) | prefixed("crowd", crowd._asdict())
