"""The first stage: GeoIE and the neighbours propose POIs, and each gets its features."""

from typing import Any, NamedTuple

import numpy as np

from geoie.core.filters import PoiFilter
from geoie.core.top_k import TopK
from geoie.data.histories import Histories
from geoie.models.geoie.fitted import Fitted
from geoie.models.ranker.features import FEATURES, GEOIE, GEOIE_LEAD, TABLE_ROWS, describe
from geoie.models.ranker.forest import Forest
from geoie.models.ranker.neighbours import ANCHORS, Neighbours
from geoie.models.ranker.settings import GEOIE_SHARE
from geoie.models.ranker.visitor_index import VisitorIndex
from geoie.runtime.simd import aligned_zeros
from geoie.runtime.threads import BufferPool

FROM_GEOIE, FROM_NEIGHBOURS = 60, 40
PEOPLE_AT_ONCE = 64
# GeoIE's scores are measured from the mean of a person's best few, without filters.
LEADERS = 10


class Candidates(NamedTuple):
    pois: np.ndarray  # a row a person, with NO_POI in the gaps
    features: np.ndarray  # by person, candidate and feature


def second_stage(forest: Forest, features: np.ndarray) -> np.ndarray:
    """On GeoIE's scale, so that an explanation can show it as a correction."""
    return features[..., GEOIE] + forest.predict(features) / np.float32(GEOIE_SHARE)


class FirstStage:
    def __init__(
        self, fitted: Fitted, crowd: VisitorIndex, others: Histories, unfiltered: PoiFilter
    ) -> None:
        self.fitted, self.crowd, self.others, self.unfiltered = fitted, crowd, others, unfiltered
        self._circles = BufferPool(lambda: Neighbours.sized(others.size, len(crowd.traits)))

    def __reduce__(self) -> tuple[Any, ...]:
        return FirstStage, (self.fitted, self.crowd, self.others, self.unfiltered)

    def propose(self, histories: Histories, k: int, poi_filter: PoiFilter) -> Candidates:
        """At least k a person, if the sieve admits as many."""
        top = self.fitted.top(histories, max(FROM_GEOIE, k), poi_filter)
        best = top if poi_filter is self.unfiltered else None
        return self.describe(histories, top, FROM_NEIGHBOURS, poi_filter, best)

    def describe(
        self,
        histories: Histories,
        given: TopK,
        more: int,
        poi_filter: PoiFilter,
        best: TopK | None = None,
    ) -> Candidates:
        """The `given` POIs with their GeoIE scores, and `more` from the neighbours."""
        fitted, count = self.fitted, given.pois.shape[1]
        pois = np.empty((histories.size, count + more), np.int32)
        pois[:, :count] = given.pois
        features = np.zeros((*pois.shape, len(FEATURES)), np.float32)
        model, index, weights = fitted.parameters, fitted.searcher.index, fitted.weights(histories)
        people, circle = (self.crowd, self.others, histories, weights), self._circles.take()
        table = aligned_zeros(TABLE_ROWS, ANCHORS)
        describe(model, index, *people, poi_filter, circle, table, count, pois, features)
        self._circles.release(circle)
        features[:, :count, GEOIE] = np.nan_to_num(given.scores, neginf=0)
        features[:, count:, GEOIE] = fitted.score(histories, np.maximum(pois[:, count:], 0))
        best = best or fitted.top(histories, LEADERS, self.unfiltered)
        level = np.nan_to_num(best.scores[:, :LEADERS], neginf=0).mean(axis=1, keepdims=True)
        features[:, :, GEOIE_LEAD] = features[:, :, GEOIE] - level
        return Candidates(pois, features)
