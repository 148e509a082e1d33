"""The ranker's first stage: retrieving a shortlist of candidates and computing their features."""

from functools import partial
from typing import NamedTuple

import numpy as np

from geoie.core.request import Request
from geoie.core.top_k import TopK
from geoie.models.geoie.parameters import Parameters
from geoie.models.geoie.retrieval.scoring import (
    ScoringBuffers,
    allocate_scoring_buffers,
    with_room_for,
)
from geoie.models.geoie.scorer import GeoIEScorer
from geoie.models.ranker.feature_names import FEATURE_ROW, GEOIE_SCORE, ROW_WIDTH
from geoie.models.ranker.features import MARGIN_POIS, compute_features, geoie_features
from geoie.models.ranker.neighbours import Neighbours
from geoie.models.ranker.settings import Limits
from geoie.models.ranker.visitor_index import VisitorIndex
from geoie.runtime.threads import BufferPool

PEOPLE_AT_ONCE = 64


class Candidates(NamedTuple):
    pois: np.ndarray  # (people, candidates), with NO_POI in any gaps
    features: np.ndarray  # (people, candidates, features)


def _allocate(
    users: int, pois: int, limits: Limits, model: Parameters
) -> tuple[Neighbours, ScoringBuffers]:
    return Neighbours.allocate(users, pois, limits), allocate_scoring_buffers(model)


class CandidateGenerator:
    def __init__(self, geoie_scorer: GeoIEScorer, index: VisitorIndex, limits: Limits) -> None:
        self.limits = limits
        self.geoie_scorer, self.index, self.world = geoie_scorer, index, geoie_scorer.world
        sizes = len(self.world.users), len(self.world.catalogue)
        self._pool = BufferPool(partial(_allocate, *sizes, limits, geoie_scorer.geoie.parameters))

    def shortlist(self, request: Request, by_geoie: TopK | None = None) -> Candidates:
        """Return GeoIE's best POIs for the request, plus POIs that similar users have visited."""
        count = self.limits.from_geoie
        by_geoie = by_geoie or self.geoie_scorer.top_k(request, count)
        given = TopK(by_geoie.pois[:, :count], by_geoie.scores[:, :count])
        unfiltered = request.poi_filter is self.world.default_filter
        extra = 0 if request.brief else self.limits.from_neighbours
        return self._with_features(request, given, extra, by_geoie if unfiltered else None)

    def features_of(self, request: Request, pois: np.ndarray) -> np.ndarray:
        """Return the features of the same POIs for everybody in the request."""
        scores = self.geoie_scorer.score(request, pois)
        given = TopK(np.broadcast_to(pois, scores.shape), scores)
        return self._with_features(request, given, 0, None).features

    def _with_features(
        self, request: Request, given: TopK, extra: int, unfiltered_best: TopK | None
    ) -> Candidates:
        """Add `extra` candidates from similar users to the `given` ones, and describe them all."""
        geoie, histories = self.geoie_scorer.variant_for(request), request.histories
        best = unfiltered_best or geoie.top_k(histories, MARGIN_POIS, self.world.default_filter)
        count, weights = given.pois.shape[1], geoie.weights(histories)
        pois = np.empty((histories.size, count + extra), np.int32)
        pois[:, :count] = given.pois
        features = np.zeros((*pois.shape, ROW_WIDTH), np.float32)
        features[:, :count, GEOIE_SCORE] = given.scores
        records, (neighbours, space) = features.view(FEATURE_ROW)[..., 0], self._pool.acquire()
        compute_features(
            geoie.parameters,
            geoie.searcher.index.source_norms,
            self.index,
            self.world.histories,
            histories,
            weights,
            request.poi_filter,
            neighbours,
            count,
            pois,
            features,
            records,
        )
        space = with_room_for(histories, geoie.parameters, space)
        geoie_features(
            geoie.parameters, histories, weights, space, best.scores, count, pois, records
        )
        self._pool.release((neighbours, space))
        return Candidates(pois, features)
