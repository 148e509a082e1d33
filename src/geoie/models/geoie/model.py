"""The models `geoie` and `geoie-paper`, and the base class that they share with the ranker."""

from __future__ import annotations  # so that inspect.signature needs no TYPE_CHECKING import

from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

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
from geoie.models.geoie.reports import Reports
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

    derived_from_arrays: ClassVar[tuple[str, ...]] = ("geoie",)

    @staticmethod
    def require(model: Model) -> InfluenceModel:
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

    def learn_on(self, backend: Backend) -> Arrays:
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

    def updated_arrays(self, change: Change) -> Arrays:
        return updated(self.geoie, change).to_arrays()

    def check_arrays(self) -> None:
        FittedGeoIE.check_arrays(self.arrays, self.world)

    def influence(self, by: str = "poi") -> pl.DataFrame:
        """Report how much each listed POI sends visitors on, and how much it receives them.

        Influence is the share of a POI's visits after which the person goes on, within three
        hours, to a POI that is new to them. Susceptibility is the share of its first-time visitors
        who come from another POI within three hours. Both are shrunk to the model's prediction
        where visits are few. Without times `directed` is false, and both are the share of its
        visitors who also visit another POI within 500 m. docs/influence.md has the details.

        Args:
            by: "poi" for a row for each POI, or "category" for the means of each category.

        Returns:
            A table sorted by influence, strongest first. Beside the two shares it has the counts
            behind them, and the lengths of g and h as influence_norm and susceptibility_norm.
            The shares are null for a private POI, and for one that nobody has visited.

        Example:
            >>> ranker.influence("category").columns[:4]
            ['category', 'pois', 'influence', 'susceptibility']
        """
        refuse_after_fork("report influence")
        if by not in ("poi", "category"):
            raise GeoIEError(f"Influence is by 'poi' or by 'category', not {by!r}.")
        by_poi = Reports.of(self.recommender).by_poi.clone()
        return by_poi if by == "poi" else influence.influence_by_category(by_poi)

    def flows(self, poi: Id, k: int = 10) -> pl.DataFrame:
        """List the k POIs to which `poi` sends visitors most, and the k it receives them from.

        Returns:
            A table of direction ("sends" or "receives"), rank, poi, strength, distance_km,
            observed, people and directed. `strength` is the other POI's share of the moves from
            or to `poi`. A flow is `observed` if at least `min_visitors` people made that move
            within three hours, and is otherwise the model's estimate. Without times `directed` is
            false, and both sides list the same POIs: those that share the most visitors.

        Example:
            >>> ranker.flows("p0007", k=1)["direction"].to_list()
            ['sends', 'receives']
        """
        refuse_after_fork("report flows")
        return Reports.of(self.recommender).flows.table(str(poi), Query.parse(k=k).k)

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

    def learn_on(self, backend: Backend) -> Arrays:
        fitted, self.facts = backend.fit_geoie(self.world, self.settings, self.seed)
        return fitted.to_arrays()


class PaperGeoIE(InfluenceModel):
    """The same model and scorer as `GeoIE`, trained as the paper describes."""

    name = "geoie-paper"
    settings_type = PaperSettings

    def learn(self, visits: Visits) -> Arrays:
        from geoie.models.geoie.training.paper import train_as_published

        fitted, self.facts = train_as_published(self.world, self.settings, self.seed)
        return fitted.to_arrays()
