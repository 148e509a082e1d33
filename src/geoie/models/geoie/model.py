"""The models `geoie` and `geoie-paper`, and the base class that they share with the ranker."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from geoie.core.query import Id, Query
from geoie.core.request import Request
from geoie.core.scorer import Scorer
from geoie.data.histories import Histories
from geoie.data.visits import Visits
from geoie.errors import GeoIEError
from geoie.models.geoie import influence
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.scorer import GeoIEScorer
from geoie.models.geoie.settings import GeoIESettings, PaperSettings
from geoie.models.geoie.updating import updated
from geoie.recommending.model import Model
from geoie.recommending.updating import Change
from geoie.recommending.world import World
from geoie.runtime.forking import refuse_after_fork
from geoie.storage.arrays import Arrays

if TYPE_CHECKING:  # training is imported only when it is needed, which keeps queries quick to start
    from geoie.models.geoie.training.backend import Backend


class InfluenceModel(Model):
    """A model that contains GeoIE's vectors, and so can report influence and flows."""

    @staticmethod
    def require(model: Model) -> "InfluenceModel":
        """Return `model`, or raise an error if it has no influence vectors."""
        if not isinstance(model, InfluenceModel):
            raise GeoIEError(
                f"The model {model.name} serves lists only: it has no influence vectors. "
                "Train ranker or geoie."
            )
        return model

    def learn(self, visits: Visits) -> Arrays:
        from geoie.models.geoie.training.backend import LOCAL

        return self.learn_on(LOCAL)

    def learn_on(self, backend: "Backend") -> Arrays:
        """Do what `learn` does, with the heavy steps run by this backend."""
        raise NotImplementedError

    @property
    def trains_on_cluster(self) -> bool:
        """A cluster calls `learn_on`, so it cannot train a subclass that replaces `learn`."""
        return type(self).learn is InfluenceModel.learn

    @cached_property
    def builtin_scorer(self) -> Scorer:
        return GeoIEScorer(self.world, self.geoie)

    @cached_property
    def geoie(self) -> FittedGeoIE:
        return FittedGeoIE.from_arrays(self.arrays, self.world.catalogue)

    def score(self, histories: Histories) -> np.ndarray:
        request = Request(histories, self.world.default_filter)
        return self.builtin_scorer.score(request, np.arange(len(self.world.catalogue)))

    @property
    def overrides_score(self) -> bool:
        """The fast search knows only the built-in score, so a subclass's own is run on every
        POI."""
        return type(self).score is not InfluenceModel.score

    def make_scorer(self) -> Scorer:
        return super().make_scorer() if self.overrides_score else self.builtin_scorer

    def check_arrays(self) -> None:
        FittedGeoIE.check_arrays(self.arrays, self.world)

    def influence(self, by: str = "poi") -> pl.DataFrame:
        """Report each listed POI's influence and susceptibility: the lengths of g and h.

        Args:
            by: "poi" for a row for each POI, or "category" for the means of each category.

        Returns:
            A table sorted by influence, strongest first.

        Example:
            >>> ranker.influence("category").columns
            ['category', 'pois', 'influence', 'susceptibility']
        """
        refuse_after_fork("report influence")
        return influence.influence_table(*self._current(), by)

    def flows(self, poi: Id, k: int = 10) -> pl.DataFrame:
        """List the k POIs to which `poi` sends visitors most, and the k it receives them from.

        Returns:
            A table of direction ("sends" or "receives"), rank, poi, strength and distance_km.

        Example:
            >>> ranker.flows("p0007", k=1)["direction"].to_list()
            ['sends', 'receives']
        """
        refuse_after_fork("report flows")
        return influence.flows_table(*self._current(), str(poi), Query.parse(k=k).k)

    def vectors(self) -> pl.DataFrame:
        """Return the vectors g and h of each listed POI, for use as features elsewhere.

        Returns:
            A table of poi, influence and susceptibility. The last two are arrays of float32.

        Example:
            >>> ranker.vectors()["influence"].to_numpy().shape[1] == ranker.settings.dimensions
            True
        """
        refuse_after_fork("report vectors")
        return influence.vectors_table(*self._current(), self.settings.dimensions)

    def decay(self, km: ArrayLike) -> np.ndarray:
        """Return the learned decay f at these distances."""
        return self._current()[1].decay(km)

    def pair_influence(self, sources: ArrayLike, targets: ArrayLike) -> np.ndarray:
        """Return (g_i · h_j) · f(d_ij) for rows i and j of the catalogue, which broadcast."""
        return self._current()[1].pair_influence(np.asarray(sources), np.asarray(targets))

    def _current(self) -> tuple[World, FittedGeoIE]:
        """Return the world and the vectors of one version of the model."""
        state = self.recommender
        return state.world, FittedGeoIE.from_arrays(state.arrays, state.world.catalogue)


class GeoIE(InfluenceModel):
    """GeoIE, with training that tunes its own epochs, L2 penalty and decay.

    It takes the arguments of `Model`. docs/geoie.md lists its settings.

    Example:
        >>> geoie.GeoIE(seed=0, decay="exp").fit(geoie.synthetic_city()).facts["passes"] > 0
        True
    """

    name = "geoie"
    settings_type = GeoIESettings

    def learn_on(self, backend: "Backend") -> Arrays:
        fitted, self.facts = backend.fit_geoie(self.world, self.settings, self.seed)
        return fitted.to_arrays()

    def updated_arrays(self, change: Change) -> Arrays:
        return updated(self.geoie, change).to_arrays()


class PaperGeoIE(InfluenceModel):
    """The same model and scorer as `GeoIE`, trained as the paper describes."""

    name = "geoie-paper"
    settings_type = PaperSettings

    def learn(self, visits: Visits) -> Arrays:
        from geoie.models.geoie.training.paper import train_as_published

        fitted, self.facts = train_as_published(self.world, self.settings, self.seed)
        return fitted.to_arrays()

    def updated_arrays(self, change: Change) -> Arrays:
        return updated(self.geoie, change, popularity=False).to_arrays()
