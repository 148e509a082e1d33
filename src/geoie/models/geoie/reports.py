"""What the reports on influence and flows keep between calls, for each version of a model."""

from functools import cached_property
from weakref import WeakKeyDictionary

import polars as pl

from geoie.models.geoie.evidence import Evidence
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.flows import FlowIndex
from geoie.models.geoie.influence import influence_by_poi
from geoie.recommending.recommender import Recommender


class Reports:
    """Builds each part on first use, from the visits to public POIs alone."""

    def __init__(self, state: Recommender) -> None:
        self._world, self._floor = state.world.public, state.world.min_visitors
        self._fitted = FittedGeoIE.from_arrays(state.arrays, state.world.catalogue)

    @staticmethod
    def of(state: Recommender) -> Reports:
        if state not in _REPORTS:
            _REPORTS[state] = Reports(state)
        return _REPORTS[state]

    @cached_property
    def by_poi(self) -> pl.DataFrame:
        return influence_by_poi(self._world, self._fitted, self._evidence)

    @cached_property
    def flows(self) -> FlowIndex:
        return FlowIndex(self._world, self._fitted, self._evidence, self._floor)

    @cached_property
    def _evidence(self) -> Evidence:
        return Evidence.of(self._world)


# The keys are weak, so that an update frees the old counts, and a forgotten user's moves with them.
_REPORTS: WeakKeyDictionary[Recommender, Reports] = WeakKeyDictionary()
