"""Answering requests that have a time, or a position where the person stands."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from geoie.core.explaining import Explanation, shapley_values
from geoie.core.moments import Moments, moments_of
from geoie.core.request import Request
from geoie.core.scorer import in_blocks
from geoie.core.top_k import NO_POI, TopK, continue_lists, top_k_of_candidates
from geoie.models.moments.feature_names import FEATURE_ROW, GROUP_COLUMNS
from geoie.models.moments.fitted import FittedMoments
from geoie.models.moments.generator import MomentGenerator
from geoie.models.moments.reasons import reasons_of
from geoie.models.moments.retrieval import FROM_HABITS
from geoie.models.moments.sources import Sources
from geoie.recommending.world import World

PEOPLE_AT_ONCE = 64


@dataclass(frozen=True, eq=False, repr=False)
class MomentScorer:
    weighs_nearness: ClassVar[bool] = True
    world: World  # the full world, from which a person's own check-ins are read
    fitted: FittedMoments
    generator: MomentGenerator

    def top_k(self, request: Request, k: int) -> TopK:
        return in_blocks(self._top_k_of_block, request, k, PEOPLE_AT_ONCE)

    def score(self, request: Request, candidates: np.ndarray) -> np.ndarray:
        pois = np.tile(candidates.astype(np.int32), (request.histories.size, 1))
        return self._scores(*self._moments(request), pois)

    def explain(self, request: Request, poi: int) -> Explanation:
        """Compare the POI with the rest of the shortlist, whose mean score is the last part."""
        (moments, sources), network = self._moments(request), self.fitted.network
        shortlist = self.generator.shortlists(moments, sources, request.poi_filter)
        rows = self._features(moments, sources, np.insert(shortlist, 0, poi, axis=1))
        shares = shapley_values(network.predict, rows[0], rows[1:], GROUP_COLUMNS)
        catalogue, features = self.world.catalogue, rows[0].view(FEATURE_ROW)[0]
        reasons = reasons_of(catalogue, self.fitted.counts, moments, sources, poi, features, shares)
        shares = {name: shares[name] for name in shares if name in (*reasons, "popularity")}
        rest = float(network.predict(rows[:1])[0] - sum(shares.values()))
        return Explanation(np.zeros(0), shares | {"ranker": rest}, reasons)

    def _moments(self, request: Request) -> tuple[Moments, Sources]:
        moments = moments_of(request, self.world.events, self.fitted.event_minutes)
        return moments, self.generator.sources(moments)

    def _features(self, moments: Moments, sources: Sources, pois: np.ndarray) -> np.ndarray:
        """Return features for the entries of `pois`, a row for each moment, that are not NO_POI."""
        given = pois != NO_POI
        return self.generator.features(
            moments, sources, np.append(0, given.sum(axis=1).cumsum()), pois[given]
        )

    def _scores(self, moments: Moments, sources: Sources, pois: np.ndarray) -> np.ndarray:
        scores = np.zeros(pois.shape, np.float32)
        scores[pois != NO_POI] = self.fitted.network.predict(self._features(moments, sources, pois))
        return scores

    def _top_k_of_block(self, request: Request, k: int) -> TopK:
        moments, sources = self._moments(request)
        pois = self.generator.shortlists(moments, sources, request.poi_filter)
        top = top_k_of_candidates(pois, self._scores(moments, sources, pois), k)
        if k > FROM_HABITS and top.pois[:, -1].min(initial=0) == NO_POI:
            continue_lists(top, self.generator.by_geoie(moments, sources, k, request.poi_filter))
        return top
