"""GeoMF (Lian et al., 2014) adds users' areas of activity to weighted matrix factorisation.

The scores are P·Qᵀ + X·Yᵀ. P and Q are the user and POI factors, X is each user's non-negative
activity in the cells of a map grid, and Y is each POI's fixed influence on those cells.
"""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from geoie.data.histories import Histories
from geoie.data.visits import Visits
from geoie.models.baselines.common.factors import FACTORS, FactorModel
from geoie.models.baselines.common.sparse import Csr
from geoie.models.baselines.geomf.alternation import active_cells_only, alternate
from geoie.models.baselines.geomf.cells import influence
from geoie.models.baselines.geomf.settings import GeoMFSettings
from geoie.runtime.progress import progress
from geoie.storage.arrays import Arrays
from geoie.storage.schema import Schema

SCHEMA: Schema = {
    **FACTORS,
    **Csr.schema("activity", "users", "cells"),
    **Csr.schema("influence", "cells", "pois"),
}


class GeoMF(FactorModel):
    name = "geomf"
    settings_type = GeoMFSettings
    array_schema = SCHEMA
    settings: GeoMFSettings

    def learn(self, visits: Visits) -> Arrays:
        settings, histories, cell = self.settings, visits.histories, self.settings.cell_km
        poi_cells = influence(
            visits.catalogue, cell, settings.bandwidth * cell, settings.reach * cell
        )
        scaled = np.log(histories.counts, dtype=np.float64) + settings.confidence * np.log(10)
        confidence = histories.matrix(len(visits.catalogue), np.logaddexp(0, scaled) / np.log(10))
        steps = settings.rounds * (settings.sweeps + 1)
        states = alternate(confidence, poi_cells, settings, self.seed)
        with progress("Fitting geomf", steps) as advance:
            for _ in range(steps):
                state = next(states)
                advance(1)
        activity, poi_cells = active_cells_only(state.activity, poi_cells)
        return {
            "users": state.users.astype(np.float32),
            "pois": state.pois.astype(np.float32),
            **Csr.of(activity.astype(np.float32)).pack("activity"),
            **Csr.of(poi_cells.T.astype(np.float32)).pack("influence"),
        }

    def score(self, histories: Histories) -> np.ndarray:
        scores = super().score(histories)
        activity, pois_of_cell = self._geography
        geographic = (activity[histories.users] @ pois_of_cell).tocoo()
        scores[geographic.row, geographic.col] += geographic.data
        return scores

    @cached_property
    def _geography(self) -> tuple[csr_array, csr_array]:
        pois_of_cell = Csr.unpack("influence", self.arrays).matrix(len(self.world.catalogue))
        return Csr.unpack("activity", self.arrays).matrix(pois_of_cell.shape[0]), pois_of_cell
