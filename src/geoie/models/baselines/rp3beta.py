"""RP3beta (Paudel et al., 2016): a walk from POI to visitor to POI, with popular ends damped."""

from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array, diags_array, vstack

from geoie.core.settings import Range, SearchSpace, Settings
from geoie.core.top_k import NO_POI, TopK, heap_clear, heap_pop_all, heap_push
from geoie.data.histories import Histories
from geoie.data.visits import Visits
from geoie.models.baselines.common.covisits import Walk
from geoie.models.baselines.common.sparse import Rows, entries
from geoie.recommending.model import Arrays, Model
from geoie.runtime.compiling import kernel
from geoie.runtime.threads import parallel_map, slices

POIS_AT_ONCE = 512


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
        outward, onward = self._steps()
        count = min(self.settings.neighbours, len(visits.catalogue))

        def pruned(pois: slice) -> csr_array:
            return _largest(outward[pois] @ onward, pois.start, count)

        similar = vstack(parallel_map(pruned, slices(len(visits.catalogue), POIS_AT_ONCE)), "csr")
        if self.settings.normalise:
            similar = _divided(similar, similar.sum(axis=1))
        return Rows.of(similar.astype(np.float32)).pack("similar")

    def score(self, histories: Histories) -> np.ndarray:
        if self.settings.neighbours:
            scores = (histories.matrix(len(self.world.catalogue)) @ self._similar).toarray()
        else:
            walk, returning = self._walk
            scores = walk.arrivals(histories, skip_self=False)
            own = histories.rows, histories.pois
            others = scores[own] - returning[histories.pois]
            scores[own] = np.where(others > 1e-5 * scores[own], others, 0)  # not rounding's rest
        # Most POIs are out of the walk's reach. They come last, in order of popularity.
        return np.where(scores > 0, scores, -1 / (1 + self.world.visitors))

    def _steps(self) -> tuple[csr_array, csr_array]:
        """The two matrices whose product is the similarity S, but for its diagonal."""
        histories, alpha = self.world.histories, self.settings.alpha
        visitors = self.world.visitors[histories.pois].astype(np.float64)
        lengths = histories.lengths[histories.rows].astype(np.float64)
        width = len(self.world.catalogue)
        outward = histories.matrix(width, visitors**-alpha).T.tocsr()
        return outward, histories.matrix(width, lengths**-alpha * visitors**-self.settings.beta)

    @cached_property
    def _walk(self) -> tuple[Walk, np.ndarray]:
        """With the weight of the paths that end where they began."""
        outward, onward = self._steps()
        if self.settings.normalise:
            leaving = onward.copy()
            leaving.data = onward.sum(axis=1)[self.world.histories.rows] - onward.data
            outward = _divided(outward, outward.multiply(leaving.T).sum(axis=1))
        return Walk.of(outward, onward), outward.multiply(onward.T).sum(axis=1)

    @cached_property
    def _similar(self) -> csr_array:
        return Rows.unpack("similar", self.arrays).matrix(len(self.world.catalogue))


def _divided(matrix: csr_array, totals: np.ndarray) -> csr_array:
    return diags_array(np.divide(1, totals, np.zeros(len(totals)), where=totals > 0)) @ matrix


def _largest(similar: csr_array, first_poi: int, count: int) -> csr_array:
    """Only the `count` largest entries of each row, the diagonal left out."""
    top = TopK.empty(similar.shape[0], count)
    _select(Rows.of(similar), first_poi, top)
    kept = top.pois != NO_POI
    starts = np.concatenate([[0], np.cumsum(kept.sum(axis=1))])
    return Rows(starts, top.pois[kept], top.scores[kept]).matrix(similar.shape[1])


@kernel
def _select(similar: Rows, first_poi: int, top: TopK) -> None:
    heap = np.empty(top.pois.shape[1], np.int64)
    for row in range(len(top.pois)):
        heap_clear(heap)
        for entry in entries(similar, row):
            if similar.columns[entry] != first_poi + row:
                heap_push(heap, similar.columns[entry], similar.values[entry])
        heap_pop_all(heap, top.pois[row], top.scores[row])
