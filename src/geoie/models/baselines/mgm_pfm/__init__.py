"""MGM+PFM (Cheng et al., 2012) multiplies two scores.

One comes from a Poisson factor model of the visit counts (PFM). The other is the POI's closeness to
the user's centres of activity, under a multi-centre Gaussian model (MGM).
"""

from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field

from geoie.core.settings import Range, SearchSpace, Settings
from geoie.data.histories import Histories
from geoie.data.visits import Visits
from geoie.models.baselines.common.factors import FACTORS, FactorModel
from geoie.models.baselines.mgm_pfm.centres import Centres, PoiPositions, closeness, find_centres
from geoie.runtime.threads import parallel_map, slices
from geoie.storage.arrays import Arrays, prefixed, unprefixed
from geoie.storage.schema import Array, Schema, Starts

SMALLEST_FACTOR = 1e-8
PAIRS_AT_ONCE = 4096
SCHEMA: Schema = {
    **FACTORS,
    "centres.starts": Starts("users", "centres"),
    "centres.shares": Array("float32", ("centres",)),
    "centres.spots": Array("float32", ("centres", 6)),
    "centres.means": Array("float32", ("centres", 4)),
    "centres.shapes": Array("float32", ("centres", 4)),
}


class MgmPfmSettings(Settings):
    radius_km: float = Field(0.5, gt=0, description="The radius of a cluster, d_max")
    min_share: float = Field(
        0.005, ge=0, le=1, description="The share of visits that a centre needs, θ"
    )
    centre_power: float = Field(0.2, ge=0, le=4, description="The exponent of a centre's visits, α")
    factors: int = Field(10, ge=1, le=4096, description="The number of latent factors, K")
    prior_shape: float = Field(8.0, ge=1, description="The shape of the gamma prior, A")
    prior_scale: float = Field(0.2, gt=0, description="The scale of the gamma prior, B")
    learning_rate: float = Field(2e-4, gt=0, description="The step size, η")
    iterations: int = Field(10, ge=1, description="The maximum number of gradient steps")

    search_space: ClassVar[SearchSpace] = {
        "radius_km": Range(0.1, 20.0, log=True),
        "min_share": Range(0.002, 0.1, log=True),
        "centre_power": Range(0.0, 1.0),
        "factors": (10, 30, 100),
        "prior_shape": Range(2.0, 40.0, log=True),
        "learning_rate": Range(1e-5, 1e-3, log=True),
        "iterations": Range(3, 30, log=True),
    }


class MgmPfm(FactorModel):
    name = "mgm-pfm"
    settings_type = MgmPfmSettings
    array_schema = SCHEMA
    settings: MgmPfmSettings

    def learn(self, visits: Visits) -> Arrays:
        clustering = self.settings.radius_km, self.settings.min_share, self.settings.centre_power
        centres = find_centres(visits.histories, visits.catalogue, *clustering)
        users, pois = self._factorise(visits.histories, len(visits.catalogue))
        return {
            "users": users.astype(np.float32),
            "pois": pois.astype(np.float32),
            **prefixed("centres", centres._asdict()),
        }

    def score(self, histories: Histories) -> np.ndarray:
        scores = super().score(histories)
        centres = Centres(**unprefixed("centres", self.arrays))
        scores *= closeness(histories.users, centres, self._positions)[:, : scores.shape[1]]
        return scores

    def _factorise(self, histories: Histories, poi_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Fit the user and POI factors by gradient ascent on the visited pairs' posterior."""
        settings, rng, rows = self.settings, np.random.default_rng(self.seed), histories.rows
        shape, scale, width = settings.prior_shape, settings.prior_scale, settings.factors
        users, pois = (
            0.5 * np.sqrt(rng.gamma(shape, scale, (size, width))) / width
            for size in (histories.size, poi_count)
        )

        def predict(pairs: slice) -> np.ndarray:
            return np.einsum("ij,ij->i", users[rows[pairs]], pois[histories.pois[pairs]])

        def ascend(factors: np.ndarray, likelihood_gradient: np.ndarray, rate: float) -> None:
            factors += rate * (likelihood_gradient + (shape - 1) / factors - 1 / scale)
            np.maximum(factors, SMALLEST_FACTOR, out=factors)
            self.check_bounded(factors)

        last_error = np.inf
        for iteration in range(settings.iterations):
            expected = np.concatenate(parallel_map(predict, slices(len(rows), PAIRS_AT_ONCE)))
            error = np.square(histories.counts - expected).sum()
            if error > last_error:
                break
            last_error, rate = error, settings.learning_rate * 10 / (10 + iteration)
            residuals = histories.matrix(poi_count, histories.counts / expected - 1)
            ascend(users, residuals @ pois, rate)
            ascend(pois, residuals.T @ users, rate)
            self.facts["iterations"] = iteration + 1
        return users, pois

    @cached_property
    def _positions(self) -> PoiPositions:
        return PoiPositions.of(self.world.catalogue)
