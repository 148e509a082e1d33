"""Retrieving and describing the candidates of moments, in training and in serving alike."""

from functools import partial

import numpy as np

from geoie.core.filters import PoiFilter
from geoie.core.moments import Moments
from geoie.core.top_k import TopK
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.moments.feature_names import FEATURE_ROW, ROW_WIDTH
from geoie.models.moments.features import Scratch, compute_features
from geoie.models.moments.index import VISITORS, MomentIndex
from geoie.models.moments.person import Person
from geoie.models.moments.retrieval import FROM_GEOIE, SHORTLIST, complete_shortlists
from geoie.models.moments.sources import Sources, choose_sources
from geoie.runtime.threads import BufferPool


def _allocate(pois: int, width: int) -> tuple[Person, Scratch]:
    return Person.allocate(pois), Scratch.allocate(width)


class MomentGenerator:
    def __init__(
        self,
        move_geoie: FittedGeoIE,
        list_geoie: FittedGeoIE,
        index: MomentIndex,
        points: np.ndarray,
    ) -> None:
        self.move_geoie, self.list_model = move_geoie, list_geoie.parameters
        self.index, self.points = index, points
        visitors = index.statistics[move_geoie.tree.order, VISITORS]
        self._cumulative_visitors = np.append(0, visitors.cumsum(dtype=np.float64))
        self._pool = BufferPool(partial(_allocate, len(points), self.list_model.influence.shape[1]))

    def sources(self, moments: Moments) -> Sources:
        return choose_sources(moments, self.move_geoie.tree, self.points, self._cumulative_visitors)

    def by_geoie(
        self, moments: Moments, sources: Sources, k: int, poi_filter: PoiFilter, exact: bool = True
    ) -> TopK:
        """Return the k allowed POIs on which the sources have the most influence."""
        histories, weights = sources.as_histories()
        searcher = self.move_geoie.searcher if exact else self.move_geoie.approximate_searcher
        return searcher.top_k(histories, weights, k, poi_filter, visited=moments.histories)

    def shortlists(self, moments: Moments, sources: Sources, poi_filter: PoiFilter) -> np.ndarray:
        """Return (moments, SHORTLIST) distinct allowed POIs, with NO_POI in the gaps."""
        only_new = poi_filter._replace(include_visited=False)
        new = self.by_geoie(moments, sources, FROM_GEOIE, only_new, exact=False)
        pois = np.full((len(new.pois), SHORTLIST), -1, np.int32)
        pois[:, : new.pois.shape[1]] = new.pois
        buffers = self._pool.acquire()
        complete_shortlists(self.index, moments, sources, poi_filter, buffers[0], pois)
        self._pool.release(buffers)
        return pois

    def features(
        self,
        moments: Moments,
        sources: Sources,
        starts: np.ndarray,
        pois: np.ndarray,
        padding: int = 0,
    ) -> np.ndarray:
        """Return (candidates, ROW_WIDTH) features. Moment r has `pois[starts[r]:starts[r + 1]]`."""
        values, buffers = (
            np.zeros((len(pois) + padding, ROW_WIDTH), np.float32),
            self._pool.acquire(),
        )
        models = self.move_geoie.parameters, self.list_model, self.index, self.points
        records = values.view(FEATURE_ROW)[:, 0]
        compute_features(*models, moments, sources, *buffers, starts, pois, values, records)
        self._pool.release(buffers)
        return values
