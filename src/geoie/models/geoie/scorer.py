"""Answering requests with GeoIE alone."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from geoie.core.explaining import Explanation
from geoie.core.request import TRAVEL_KM, Request
from geoie.core.top_k import TopK
from geoie.data.histories import NOBODY
from geoie.geo.decay import Decay
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.recommending.world import World


@dataclass(frozen=True, eq=False, repr=False)
class GeoIEScorer:
    world: World
    geoie: FittedGeoIE

    def top_k(self, request: Request, k: int) -> TopK:
        return self.variant_for(request).top_k(request.histories, k, request.poi_filter)

    def score(self, request: Request, candidates: np.ndarray) -> np.ndarray:
        return self.variant_for(request).score(request.histories, candidates[None])

    def explain(self, request: Request, poi: int) -> Explanation:
        fitted, history = self.variant_for(request), request.histories
        model, user = fitted.parameters, history.users[0]
        has_taste = user != NOBODY and len(model.taste)
        taste = float((model.taste[user] * model.preference[poi]).sum()) if has_taste else 0.0
        return Explanation(
            fitted.weights(history) * fitted.pair_influence(history.pois, poi),
            {"taste": taste, "popularity": float(model.popularity[poi])},
        )

    def variant_for(self, request: Request) -> FittedGeoIE:
        return self._for_travellers if request.travelling else self.geoie

    @cached_property
    def _for_travellers(self) -> FittedGeoIE:
        """GeoIE without distance. Far from home, the decay would hide the person's taste.

        The first term of g · h mostly says how much locals like a POI. It is cancelled, and
        popularity among short-stay visitors takes its place.
        """
        model, flat = self.geoie.parameters, Decay()
        local_appeal = model.influence[:, 0].mean() * model.targets[:, 0]
        popularity = short_stay_popularity(self.world) - local_appeal
        return replace(
            self.geoie,
            parameters=model._replace(popularity=popularity, curve=flat.curve()),
            decay=flat,
            history_weights=self.geoie.history_weights._replace(length_power=0.0),
        )


def short_stay_popularity(world: World) -> np.ndarray:
    """Return the log of each POI's visitors, where people who know the area well count less."""
    histories = world.histories
    stays = histories.by_cell(world.catalogue.points, TRAVEL_KM)
    votes = np.bincount(histories.pois, np.bincount(stays)[stays] ** -0.5, len(world.catalogue))
    return np.log(votes + 0.05).astype(np.float32)
