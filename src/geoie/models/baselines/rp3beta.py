"""RP3beta (Paudel et al., 2016): a POI-user-POI random walk that damps popular POIs."""

from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array, diags_array, vstack

from geoie.core.settings import Range, SearchSpace, Settings
from geoie.core.top_k import NO_POI, TopK, heap_clear, heap_pop_all, heap_push
from geoie.data.histories import Histories
from geoie.data.visits import Visits
from geoie.models.baselines.common.covisits import TwoHopWalk
from geoie.models.baselines.common.sparse import Csr, entries
from geoie.recommending.model import Model
from geoie.runtime.compiling import kernel
from geoie.runtime.threads import parallel_map, slices
from geoie.storage import schema
from geoie.storage.arrays import Arrays

POIS_AT_ONCE = 512
SCHEMA = Csr.schema("similar", "pois", "pois")


class RP3BetaSettings(Settings):
    alpha: float = Field(0.5, ge=0, le=2, description="The power of each step's probability")
    beta: float = Field(0.2, ge=0, le=2, description="How much popular POIs are damped")
    neighbours: int = Field(0, ge=0, description="Similar POIs kept for each POI; 0 keeps all")
    normalise: bool = Field(False, description="Scale each POI's similarities to a sum of 1")

    search_space: ClassVar[SearchSpace] = {
        "alpha": Range(0.0, 1.2),
        "beta": Range(0.0, 0.8),
        "neighbours": (0, 100, 400),
        "normalise": (False, True),
    }


class RP3Beta(Model):
    name = "rp3beta"
    settings_type = RP3BetaSettings
    settings: RP3BetaSettings

    def learn(self, visits: Visits) -> Arrays:
        if not self.settings.neighbours:
            return {}
        poi_to_user, user_to_poi = self._transitions()
        count = min(self.settings.neighbours, len(visits.catalogue))

        def pruned(pois: slice) -> csr_array:
            return _top_per_row(poi_to_user[pois] @ user_to_poi, pois.start, count)

        similar = vstack(parallel_map(pruned, slices(len(visits.catalogue), POIS_AT_ONCE)), "csr")
        if self.settings.normalise:
            similar = _divide_rows(similar, similar.sum(axis=1))
        return Csr.of(similar.astype(np.float32)).pack("similar")

    def score(self, histories: Histories) -> np.ndarray:
        if self.settings.neighbours:
            scores = (histories.matrix(len(self.world.catalogue)) @ self._similar).toarray()
        else:
            walk, self_weights = self._walk
            scores = walk.path_weights(histories, skip_self=False)
            own = histories.rows, histories.pois
            others = scores[own] - self_weights[histories.pois]
            # What remains after subtracting the diagonal may be only rounding error.
            scores[own] = np.where(others > 1e-5 * scores[own], others, 0)
        # Most POIs are out of the walk's reach. They come last, in order of popularity.
        return np.where(scores > 0, scores, -1 / (1 + self.world.visitors))

    def check_arrays(self) -> None:
        if self.settings.neighbours:
            schema.check(self.arrays, SCHEMA, pois=len(self.world.catalogue))

    def _transitions(self) -> tuple[csr_array, csr_array]:
        """Return the two matrices whose product, without its diagonal, is the similarity S."""
        histories, alpha = self.world.histories, self.settings.alpha
        visitors = self.world.visitors[histories.pois].astype(np.float64)
        lengths = histories.lengths[histories.rows].astype(np.float64)
        width = len(self.world.catalogue)
        poi_to_user = histories.matrix(width, visitors**-alpha).T.tocsr()
        return poi_to_user, histories.matrix(width, lengths**-alpha * visitors**-self.settings.beta)

    @cached_property
    def _walk(self) -> tuple[TwoHopWalk, np.ndarray]:
        """The walk, and the weight of each POI's paths back to itself, which scoring removes."""
        poi_to_user, user_to_poi = self._transitions()
        if self.settings.normalise:
            leaving = user_to_poi.copy()
            leaving.data = user_to_poi.sum(axis=1)[self.world.histories.rows] - user_to_poi.data
            poi_to_user = _divide_rows(poi_to_user, poi_to_user.multiply(leaving.T).sum(axis=1))
        self_weights = poi_to_user.multiply(user_to_poi.T).sum(axis=1)
        return TwoHopWalk.of(poi_to_user, user_to_poi), self_weights

    @cached_property
    def _similar(self) -> csr_array:
        return Csr.unpack("similar", self.arrays).matrix(len(self.world.catalogue))


def _divide_rows(matrix: csr_array, totals: np.ndarray) -> csr_array:
    return diags_array(np.divide(1, totals, np.zeros(len(totals)), where=totals > 0)) @ matrix


def _top_per_row(similar: csr_array, first_poi: int, count: int) -> csr_array:
    """Keep the `count` largest off-diagonal entries in a block of rows from `first_poi` on."""
    top = TopK.empty(similar.shape[0], count)
    _select(Csr.of(similar), first_poi, top)
    kept = top.pois != NO_POI
    starts = np.concatenate([[0], np.cumsum(kept.sum(axis=1))])
    return Csr(starts, top.pois[kept], top.scores[kept]).matrix(similar.shape[1])


@kernel
def _select(similar: Csr, first_poi: int, top: TopK) -> None:
    """Fill `top`, of shape (block, count), with each row's largest off-diagonal entries."""
    heap = np.empty(top.pois.shape[1], np.int64)
    for row in range(len(top.pois)):
        heap_clear(heap)
        for entry in entries(similar, row):
            if similar.columns[entry] != first_poi + row:
                heap_push(heap, similar.columns[entry], similar.values[entry])
        heap_pop_all(heap, top.pois[row], top.scores[row])
