"""A trained GeoIE: what training produces, the model file stores and scorers use."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from geoie.core.filters import PoiFilter
from geoie.core.top_k import TopK
from geoie.data.catalogue import Catalogue
from geoie.data.histories import Histories
from geoie.geo.decay import Decay
from geoie.geo.sphere import distance_km
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.history_weights import HistoryWeights
from geoie.models.geoie.parameters import STRIP, Parameters
from geoie.models.geoie.retrieval import scoring
from geoie.models.geoie.retrieval.bounds import SearchIndex
from geoie.models.geoie.retrieval.search import Searcher
from geoie.recommending.world import World
from geoie.storage import schema
from geoie.storage.arrays import Arrays, prefixed, unprefixed
from geoie.storage.schema import Array

STORED_PARAMETERS = ("influence", "targets", "taste", "popularity")
# Older files do not store their power. It was this, if they have a popularity bias at all.
FIRST_POPULARITY_POWER = 0.5
SCHEMA: schema.Schema = {
    "influence": Array("float32", ("pois", "width")),
    "targets": Array("float32", ("pois", "target width")),
    "taste": Array("float32", ("users with taste", "width")),
    "popularity": Array("float32", ("pois",)),
    "decay": Array("float64", (4,)),
    "history_weights": Array("float64", (3,)),
    "tree.order": Array("int32", ("pois",), indexes="pois"),
    "tree.begins": Array("int32", ("nodes",), indexes="pois"),
    "tree.ends": Array("int32", ("nodes",)),
    "tree.children": Array("int32", ("nodes",), indexes="nodes"),
    "tree.centres": Array("float32", ("nodes", 6)),
    "tree.radii": Array("float32", ("nodes",)),
}


@dataclass(frozen=True, eq=False, repr=False)
class FittedGeoIE:
    parameters: Parameters  # its `curve` is that of `decay`
    decay: Decay
    history_weights: HistoryWeights
    tree: SpatialTree
    popularity_power: float = 0.0  # of `popularity_bias`, which an update computes afresh

    @classmethod
    def from_arrays(cls, arrays: Arrays, catalogue: Catalogue) -> Self:
        decay = Decay(*arrays["decay"].tolist())
        stored = {name: arrays[name] for name in STORED_PARAMETERS}
        has_bias = stored["popularity"].any()
        return cls(
            Parameters(**stored, split_points=catalogue.split_points, curve=decay.curve()),
            decay,
            HistoryWeights(*arrays["history_weights"].tolist()),
            SpatialTree(**unprefixed("tree", arrays)),
            float(arrays.get("popularity_power", FIRST_POPULARITY_POWER * has_bias)),
        )

    def to_arrays(self) -> Arrays:
        return {
            **{name: getattr(self.parameters, name) for name in STORED_PARAMETERS},
            **prefixed("tree", self.tree._asdict()),
            "decay": np.array(self.decay, np.float64),
            "history_weights": np.array(self.history_weights, np.float64),
            "popularity_power": np.array(self.popularity_power, np.float64),
        }

    @staticmethod
    def check_arrays(arrays: Arrays, world: World) -> None:
        """Raise ValueError unless kernels can safely use these stored arrays."""
        sizes = schema.check(arrays, SCHEMA, pois=len(world.catalogue))
        width, with_taste = sizes["width"], (2 * sizes["width"], len(world.users))
        valid = (sizes["target width"], sizes["users with taste"]) in ((width, 0), with_taste)
        schema.require(valid and width and width % STRIP == 0, "the vectors have odd widths")
        schema.require(SpatialTree(**unprefixed("tree", arrays)).is_valid(), "the tree is broken")

    @cached_property
    def searcher(self) -> Searcher:
        return Searcher(self.parameters, SearchIndex.of(self.parameters, self.tree))

    @cached_property
    def approximate_searcher(self) -> Searcher:
        """The searcher for the candidates of a second stage, which may miss a few of the best."""
        return Searcher(self.parameters, self.searcher.index.with_estimated_bounds())

    def weights(self, histories: Histories) -> np.ndarray:
        """Return the weight w_i of each entry of the histories."""
        return self.history_weights.of(histories)

    def top_k(self, histories: Histories, k: int, poi_filter: PoiFilter) -> TopK:
        """Return exactly the k best allowed POIs of each person."""
        return self.searcher.top_k(histories, self.weights(histories), k, poi_filter)

    def score(self, histories: Histories, pois: np.ndarray) -> np.ndarray:
        """Score `pois`, a matrix with one row for each person or a single row for everybody."""
        return scoring.score(self.parameters, histories, self.weights(histories), pois)

    def pair_influence(self, sources: np.ndarray, targets: np.ndarray | int) -> np.ndarray:
        """Return the paper's equation 1, (g_i · h_j) · f(d_ij). The arguments broadcast."""
        model = self.parameters
        affinity = np.einsum("...d,...d", model.influence[sources], model.susceptibility[targets])
        ends = (model.split_points[pois].astype(np.float64) for pois in (sources, targets))
        return affinity * self.decay(distance_km(*[end[..., :3] + end[..., 3:] for end in ends]))
