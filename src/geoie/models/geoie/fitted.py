"""A trained GeoIE, ready to score: what both recipes produce, and what the file holds."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from geoie.core.filters import TRAVEL_KM, PoiFilter
from geoie.core.top_k import TopK
from geoie.data.histories import Histories
from geoie.geo.decay import Decay
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.history_weights import HistoryWeights
from geoie.models.geoie.parameters import Parameters
from geoie.models.geoie.retrieval import scoring
from geoie.models.geoie.retrieval.bounds import Index
from geoie.models.geoie.retrieval.search import Searcher
from geoie.recommending.model import Arrays
from geoie.recommending.world import World
from geoie.storage.model_file import prefixed, unprefixed

ABROAD_SCALE = 1.0


def short_stay_popularity(world: World) -> np.ndarray:
    """A visitor counts less the more POIs they know in the area."""
    histories = world.histories
    stays = histories.by_cell(world.catalogue.points, TRAVEL_KM)
    votes = np.bincount(histories.pois, np.bincount(stays)[stays] ** -0.5, len(world.catalogue))
    return np.log(votes + 0.05).astype(np.float32)


class Fitted:
    def __init__(
        self, parameters: Parameters, decay: Decay, emphasis: HistoryWeights, tree: SpatialTree
    ):
        self.parameters = parameters._replace(curve=decay.curve())
        self.decay, self.emphasis, self.tree = decay, emphasis, tree

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        decay, emphasis = (
            Decay(*arrays["decay"].tolist()),
            HistoryWeights(*arrays["emphasis"].tolist()),
        )
        parameters = Parameters(**unprefixed("parameters", arrays))
        return cls(parameters, decay, emphasis, SpatialTree(**unprefixed("tree", arrays)))

    def to_arrays(self) -> Arrays:
        return {
            **prefixed("parameters", self.parameters._asdict()),
            **prefixed("tree", self.tree._asdict()),
            "decay": np.array(self.decay, np.float64),
            "emphasis": np.array(self.emphasis, np.float64),
        }

    @cached_property
    def searcher(self) -> Searcher:
        return Searcher(self.parameters, Index.of(self.parameters, self.tree))

    def abroad(self, world: World) -> "Fitted":
        """For somebody far from all their visits, where f would let no taste through.

        Every visit counts as equally far. The first term of g · h says how locals like a POI, so
        it is cancelled, and popularity among short-stay visitors takes its place.
        """
        model = self.parameters
        locals_like = ABROAD_SCALE * model.influence[:, 0].mean() * model.targets[:, 0]
        model = model._replace(popularity=short_stay_popularity(world) - locals_like)
        return Fitted(model, Decay(ABROAD_SCALE), self.emphasis._replace(length=0.0), self.tree)

    def __reduce__(self) -> tuple[Any, ...]:
        return Fitted, (self.parameters, self.decay, self.emphasis, self.tree)

    def weights(self, histories: Histories) -> np.ndarray:
        return self.emphasis.weights(histories)

    def top(self, histories: Histories, k: int, poi_filter: PoiFilter) -> TopK:
        return self.searcher.top(histories, self.weights(histories), k, poi_filter)

    def score(self, histories: Histories, pois: np.ndarray) -> np.ndarray:
        """`pois` has a row a person, or one row for all."""
        return scoring.score(self.parameters, histories, self.weights(histories), pois)
