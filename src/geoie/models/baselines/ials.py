"""iALS (Hu, Koren and Volinsky, 2008): weighted matrix factorisation, fitted by `implicit`."""

from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from geoie.core.settings import Range, SearchSpace, Settings
from geoie.data.histories import Histories
from geoie.data.visits import Visits
from geoie.errors import GeoIEError, require_extra
from geoie.models.baselines.common.least_squares import LeastSquares
from geoie.models.baselines.common.sparse import Csr
from geoie.recommending.model import Model
from geoie.runtime.openmp import import_with_openmp
from geoie.runtime.progress import progress
from geoie.runtime.threads import thread_count
from geoie.storage import schema
from geoie.storage.arrays import Arrays
from geoie.storage.schema import Array

VISITS_PER_THREAD = 20_000  # with fewer, OpenMP's threads only wait for each other
SCHEMA: schema.Schema = {"pois": Array("float32", ("pois", "factors"))}


class IalsSettings(Settings):
    factors: int = Field(128, ge=1, le=4096, description="The number of latent factors, K")
    ridge: float = Field(80.0, ge=1e-4, le=1e6, description="The L2 penalty on the factors, γ")
    alpha: float = Field(10.0, ge=0, le=1e4, description="The extra weight of a visited pair")
    confidence: Literal["constant", "log"] = Field(
        "constant", description="With 'log', alpha is multiplied by ln(1 + visits)"
    )
    sweeps: int = Field(15, ge=1, description="Passes over the users and the POIs")

    search_space: ClassVar[SearchSpace] = {
        "factors": (64, 128, 256),
        "ridge": Range(10.0, 300.0, log=True),
        "alpha": Range(2.0, 50.0, log=True),
        "confidence": ("constant", "log"),
    }


class Ials(Model):
    """Stores only the POI factors. A user's are solved from their history at query time."""

    name = "ials"
    settings_type = IalsSettings
    settings: IalsSettings

    def learn(self, visits: Visits) -> Arrays:
        require_extra("ials", "implicit")  # installed by default only where it has a wheel
        import_with_openmp("implicit", self.name)
        from implicit.cpu.als import AlternatingLeastSquares
        from implicit.recommender_base import ModelFitError
        from scipy.sparse import csr_matrix

        solver = AlternatingLeastSquares(
            factors=self.settings.factors,
            regularization=self.settings.ridge,
            iterations=self.settings.sweeps,
            num_threads=min(thread_count(), 1 + len(visits) // VISITS_PER_THREAD),
            random_state=self.seed,
        )
        weights = csr_matrix(self._extra_weights(visits.histories))
        weights.data += 1
        with progress("Fitting ials", self.settings.sweeps) as advance:
            try:
                solver.fit(weights, show_progress=False, callback=lambda *_: advance(1))
            except ModelFitError:
                raise GeoIEError("Training ials diverged. Raise ridge or lower alpha.") from None
        return {"pois": solver.item_factors}

    def score(self, histories: Histories) -> np.ndarray:
        pois, extra = self.arrays["pois"], self._extra_weights(histories)
        weights = histories.matrix(len(pois), (1 + extra.data).astype(np.float32))
        users = self._solver.solve(Csr.of(extra), weights @ pois)
        return users.astype(np.float32) @ pois.T

    def check_arrays(self) -> None:
        pois, factors = len(self.world.catalogue), self.settings.factors
        schema.check(self.arrays, SCHEMA, pois=pois, factors=factors)

    def _extra_weights(self, histories: Histories) -> csr_array:
        """Return the confidence of each visited pair, less the weight 1 that every pair has."""
        extra = np.full(len(histories.pois), self.settings.alpha)
        if self.settings.confidence == "log":
            extra *= np.log1p(histories.counts)
        return histories.matrix(len(self.world.catalogue), extra)

    @cached_property
    def _solver(self) -> LeastSquares:
        return LeastSquares(self.arrays["pois"], self.settings.ridge)
