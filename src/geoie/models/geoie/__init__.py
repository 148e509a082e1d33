"""GeoIE (Wang, Shen, Ouyang and Cheng, IJCAI 2018). docs/geoie.md has the equations."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from geoie.core.filters import PoiFilter
from geoie.core.settings import Settings
from geoie.core.top_k import TopK
from geoie.data.histories import Histories
from geoie.data.visits import Visits
from geoie.models.geoie.cold_start import guess_vectors
from geoie.models.geoie.explaining import Explaining
from geoie.models.geoie.fitted import Fitted
from geoie.models.geoie.settings import GeoIESettings, PaperSettings
from geoie.models.geoie.updating import renumbered
from geoie.recommending.model import Arrays
from geoie.recommending.updating import Change

__all__ = ["Explaining", "GeoIE", "PaperGeoIE"]


class GeoIE(Explaining):
    """GeoIE with training that settles its own passes, penalty and decay."""

    name = "geoie"
    settings_type: ClassVar[type[Settings]] = GeoIESettings

    def learn(self, visits: Visits) -> Arrays:
        from geoie.models.geoie.training.trainer import train

        return self.finish(*train(self.world, self.settings, self.seed))

    def finish(self, fitted: Fitted, facts: dict[str, Any]) -> Arrays:
        """The last step of learning, wherever the vectors were trained."""
        visited, self.facts = self.world.visitors > 0, facts
        guess_vectors(fitted.parameters, self.world.catalogue, visited, ~visited)
        return fitted.to_arrays()

    def fold_in(self, change: Change) -> Arrays:
        from geoie.models.geoie.training.epoch import popularity_offsets

        fitted = renumbered(self.fitted, change)
        fitted.parameters.popularity[:] = popularity_offsets(change.world.visitors)
        return fitted.to_arrays()

    @cached_property
    def fitted(self) -> Fitted:
        self.world  # noqa: B018 (says so if the model is not fitted)
        return Fitted.from_arrays(self.arrays)

    def score(self, histories: Histories) -> np.ndarray:
        return self.fitted.score(histories, np.arange(len(self.world.catalogue))[None])

    def top(self, histories: Histories, k: int, poi_filter: PoiFilter) -> TopK:
        return self.fitted.top(histories, k, poi_filter)

    def top_for_travellers(self, histories: Histories, k: int, poi_filter: PoiFilter) -> TopK:
        return self.abroad.top(histories, k, poi_filter)


class PaperGeoIE(GeoIE):
    """The same model and scorer, trained as the paper describes."""

    name = "geoie-paper"
    settings_type = PaperSettings

    def learn(self, visits: Visits) -> Arrays:
        from geoie.models.geoie.training.paper import train_as_published

        return self.finish(*train_as_published(self.world, self.settings, self.seed))

    def fold_in(self, change: Change) -> Arrays:
        return renumbered(self.fitted, change).to_arrays()
