"""Answering requests in two stages: retrieve a shortlist, then correct its scores."""

from dataclasses import dataclass

import numpy as np

from geoie.core.explaining import Explanation
from geoie.core.request import Request
from geoie.core.scorer import in_blocks
from geoie.core.top_k import NO_POI, TopK, continue_lists, top_k_of_candidates
from geoie.models.network import Network
from geoie.models.ranker.candidates import PEOPLE_AT_ONCE, CandidateGenerator
from geoie.models.ranker.feature_names import GEOIE_SCORE
from geoie.models.ranker.forest import Forest
from geoie.models.ranker.reasons import split_correction
from geoie.models.ranker.settings import GEOIE_SHARE


@dataclass(frozen=True, eq=False, repr=False)
class RankerScorer:
    generator: CandidateGenerator
    second_stage: Network | Forest
    knows_travellers: bool  # whether it was trained on travellers' lists too

    def top_k(self, request: Request, k: int) -> TopK:
        first_stage = self.generator.geoie_scorer
        if not self._corrects(request):
            return first_stage.top_k(request, k)
        order = first_stage.geoie.searcher.spatial_order(request.histories)
        return in_blocks(self._top_k_of_block, request, k, PEOPLE_AT_ONCE, order)

    def score(self, request: Request, candidates: np.ndarray) -> np.ndarray:
        if not self._corrects(request):
            return self.generator.geoie_scorer.score(request, candidates)
        return self._scores(self.generator.features_of(request, candidates))

    def explain(self, request: Request, poi: int) -> Explanation:
        generator = self.generator
        visits, others, _ = generator.geoie_scorer.explain(request, poi)
        if not self._corrects(request):
            return Explanation(visits, others | {"ranker": 0.0})
        row = generator.features_of(request, np.array([poi]))[0, 0]
        pois, features = generator.shortlist(request)
        has_category = bool(generator.world.catalogue.category_codes[poi])
        split = split_correction(self._correction, row, features[pois != NO_POI], has_category)
        others |= {name: others.get(name, 0) + share for name, share in split.others.items()}
        rest = float(self._scores(row) - visits.sum() - sum(others.values()))
        return Explanation(visits, others | {"ranker": rest}, split.reasons)

    def _corrects(self, request: Request) -> bool:
        return self.knows_travellers or not request.travelling

    def _correction(self, features: np.ndarray) -> np.ndarray:
        """Return what the second stage adds, on the scale of GeoIE's scores."""
        return self.second_stage.predict(features) / np.float32(GEOIE_SHARE)

    def _scores(self, features: np.ndarray) -> np.ndarray:
        return features[..., GEOIE_SCORE] + self._correction(features)

    def _top_k_of_block(self, request: Request, k: int) -> TopK:
        shortlisted = self.generator.limits.from_geoie
        count = min(k, shortlisted) if request.brief else None
        pois, features = self.generator.shortlist(request, count)
        top = top_k_of_candidates(pois, self._scores(features), k)
        if k > shortlisted:
            continue_lists(top, self.generator.geoie_scorer.top_k(request, k))
        return top
