"""The ranker's first stage: retrieving a shortlist of candidates and computing their features."""

from functools import partial
from typing import NamedTuple

import numpy as np

from geoie.core.filters import PoiFilter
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

    def shortlist(self, request: Request, count: int | None = None) -> Candidates:
        """Return GeoIE's best POIs for the request, plus POIs that similar users have visited.

        With a `count`, return only that many of GeoIE's.
        """
        given = self._retrieve(request, request.poi_filter, count or self.limits.from_geoie)
        is_usual = not count and request.poi_filter is self.world.default_filter
        extra = 0 if count else self.limits.from_neighbours
        return self._with_features(request, given, extra, given if is_usual else None)

    def _retrieve(self, request: Request, poi_filter: PoiFilter, count: int) -> TopK:
        geoie, histories = self.geoie_scorer.variant_for(request), request.histories
        searcher = geoie.searcher if self.limits.exact else geoie.approximate_searcher
        return searcher.top_k(histories, geoie.weights(histories), count, poi_filter)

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
        # An approximate search gives the same best POIs only if it is asked for the same number.
        depth = MARGIN_POIS if self.limits.exact else self.limits.from_geoie
        best = unfiltered_best or self._retrieve(request, self.world.default_filter, depth)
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
