"""The ranker's first stage: retrieving a shortlist of candidates and computing their features."""

from functools import partial
from typing import NamedTuple

import numpy as np

from geoie.core.request import Request
from geoie.core.top_k import TopK
from geoie.models.geoie.scorer import GeoIEScorer
from geoie.models.ranker.feature_names import FEATURE_ROW, GEOIE_MARGIN, GEOIE_SCORE, ROW_WIDTH
from geoie.models.ranker.features import compute_features
from geoie.models.ranker.neighbours import Neighbours
from geoie.models.ranker.settings import Limits
from geoie.models.ranker.visitor_index import VisitorIndex
from geoie.runtime.threads import BufferPool

PEOPLE_AT_ONCE = 64
# The feature `geoie_margin` is measured from the mean of this many of a person's best scores.
MARGIN_POIS = 10


class Candidates(NamedTuple):
    pois: np.ndarray  # (people, candidates), with NO_POI in any gaps
    features: np.ndarray  # (people, candidates, features)


class CandidateGenerator:
    def __init__(self, geoie_scorer: GeoIEScorer, index: VisitorIndex, limits: Limits) -> None:
        self.limits = limits
        self.geoie_scorer, self.index, self.world = geoie_scorer, index, geoie_scorer.world
        sizes = len(self.world.users), len(self.world.catalogue)
        self._pool = BufferPool(partial(Neighbours.allocate, *sizes, limits))

    def shortlist(self, request: Request, by_geoie: TopK | None = None) -> Candidates:
        """Return GeoIE's best POIs for the request, plus POIs that similar users have visited."""
        count = self.limits.from_geoie
        by_geoie = by_geoie or self.geoie_scorer.top_k(request, count)
        given = TopK(by_geoie.pois[:, :count], by_geoie.scores[:, :count])
        unfiltered = request.poi_filter is self.world.default_filter
        extra = 0 if request.brief else self.limits.from_neighbours
        return self._with_features(request, given, extra, given if unfiltered else None)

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
        count = given.pois.shape[1]
        pois = np.empty((histories.size, count + extra), np.int32)
        pois[:, :count] = given.pois
        features = np.zeros((*pois.shape, ROW_WIDTH), np.float32)
        neighbours = self._pool.acquire()
        compute_features(
            geoie.parameters,
            geoie.searcher.index.source_norms,
            self.index,
            self.world.histories,
            histories,
            geoie.weights(histories),
            request.poi_filter,
            neighbours,
            count,
            pois,
            features,
            features.view(FEATURE_ROW)[..., 0],
        )
        self._pool.release(neighbours)
        features[:, :count, GEOIE_SCORE] = np.where(given.pois < 0, 0, given.scores)
        features[:, count:, GEOIE_SCORE] = geoie.score(histories, np.maximum(pois[:, count:], 0))
        best = unfiltered_best or geoie.top_k(histories, MARGIN_POIS, self.world.default_filter)
        level = np.where(best.pois < 0, 0, best.scores)[:, :MARGIN_POIS].mean(axis=1, keepdims=True)
        features[:, :, GEOIE_MARGIN] = features[:, :, GEOIE_SCORE] - level
        return Candidates(pois, features)
