"""A trained GeoIE, ready to score: what both recipes produce, and what the file holds."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from geoie.data.histories import Histories
from geoie.geo.decay import Decay
from geoie.geo.tree import Tree
from geoie.models.geoie import scoring
from geoie.models.geoie.bounds import Index
from geoie.models.geoie.parameters import Parameters
from geoie.models.geoie.search import Searcher
from geoie.models.geoie.weights import Emphasis
from geoie.recommending.model import Arrays
from geoie.recommending.model_file import prefixed, under
from geoie.recommending.sieve import Sieve
from geoie.recommending.top import Top

ABROAD_KM, ABROAD_POPULARITY = 30.0, np.float32(1.5)


class Fitted:
    def __init__(self, parameters: Parameters, decay: Decay, emphasis: Emphasis, tree: Tree):
        self.parameters = parameters._replace(curve=decay.curve())
        self.decay, self.emphasis, self.tree = decay, emphasis, tree

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        decay, emphasis = Decay(*arrays["decay"].tolist()), Emphasis(*arrays["emphasis"].tolist())
        parameters = Parameters(**under("parameters", arrays))
        return cls(parameters, decay, emphasis, Tree(**under("tree", arrays)))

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

    @cached_property
    def abroad(self) -> "Fitted":
        """For somebody far from all their visits, where f would let no taste through. It takes
        every visit as equally far, and leans more on what is popular."""
        model = self.parameters._replace(popularity=self.parameters.popularity * ABROAD_POPULARITY)
        return Fitted(model, Decay(float(self.decay(ABROAD_KM))), self.emphasis, self.tree)

    def __reduce__(self) -> tuple[Any, ...]:
        return Fitted, (self.parameters, self.decay, self.emphasis, self.tree)

    def weights(self, histories: Histories) -> np.ndarray:
        return self.emphasis.weights(histories)

    def top(self, histories: Histories, k: int, sieve: Sieve) -> Top:
        return self.searcher.top(histories, self.weights(histories), k, sieve)

    def score(self, histories: Histories, pois: np.ndarray) -> np.ndarray:
        """`pois` has a row a person, or one row for all."""
        return scoring.score(self.parameters, histories, self.weights(histories), pois)
