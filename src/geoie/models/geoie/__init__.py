"""GeoIE (Wang, Shen, Ouyang and Cheng, IJCAI 2018). docs/geoie.md has the equations."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from geoie.data.histories import Histories
from geoie.data.visits import Visits
from geoie.models.geoie.explaining import Explaining
from geoie.models.geoie.fitted import Fitted
from geoie.models.geoie.settings import GeoIESettings, PaperSettings
from geoie.recommending.model import Arrays
from geoie.recommending.settings import Settings
from geoie.recommending.sieve import Sieve
from geoie.recommending.top import Top

__all__ = ["Explaining", "GeoIE", "PaperGeoIE"]


class GeoIE(Explaining):
    """GeoIE with training that settles its own passes, penalty and decay."""

    name = "geoie"
    settings_type: ClassVar[type[Settings]] = GeoIESettings

    def learn(self, visits: Visits) -> Arrays:
        from geoie.models.geoie.recipe import train

        fitted, self.facts = train(self.world, self.settings, self.seed)
        return fitted.to_arrays()

    @cached_property
    def fitted(self) -> Fitted:
        self.world  # noqa: B018 (says so if the model is not fitted)
        return Fitted.from_arrays(self.arrays)

    def score(self, histories: Histories) -> np.ndarray:
        return self.fitted.score(histories, np.arange(len(self.world.catalogue))[None])

    def top(self, histories: Histories, k: int, sieve: Sieve) -> Top:
        return self.fitted.top(histories, k, sieve)


class PaperGeoIE(GeoIE):
    """The same model and scorer, trained as the paper describes."""

    name = "geoie-paper"
    settings_type = PaperSettings

    def learn(self, visits: Visits) -> Arrays:
        from geoie.models.geoie.paper import train_as_published

        fitted, self.facts = train_as_published(self.world, self.settings, self.seed)
        return fitted.to_arrays()
