"""The model `ranker`."""

from __future__ import annotations  # so that inspect.signature needs no TYPE_CHECKING import

from functools import cached_property
from typing import TYPE_CHECKING

from geoie.core.scorer import MomentAnswerer, Scorer
from geoie.models.geoie import InfluenceModel
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.scorer import GeoIEScorer
from geoie.models.geoie.updating import updated
from geoie.models.moments.fitted import FittedMoments
from geoie.models.moments.generator import MomentGenerator
from geoie.models.moments.scorer import MomentScorer
from geoie.models.network import Network
from geoie.models.ranker.candidates import CandidateGenerator
from geoie.models.ranker.feature_names import FEATURES, NETWORK_FEATURES
from geoie.models.ranker.forest import Forest
from geoie.models.ranker.scorer import RankerScorer
from geoie.models.ranker.settings import NETWORK_LIMITS, TREE_LIMITS, Limits, RankerSettings
from geoie.models.ranker.visitor_index import VisitorIndex
from geoie.recommending.updating import Change
from geoie.recommending.world import World
from geoie.runtime.threads import in_parallel
from geoie.storage.arrays import Arrays, prefixed, unprefixed

if TYPE_CHECKING:
    from geoie.models.geoie.training.backend import Backend


# A second stage that has seen fewer travellers than this makes travellers' lists worse.
MIN_TRAVELLER_LISTS = 50


class Ranker(InfluenceModel):
    """A GeoIE, a small network that corrects its scores, and another for moments.

    Where correcting does not help, it serves GeoIE's lists, and `facts["second_stage"]` says why.
    It takes the arguments of `Model`. docs/geoie.md lists its settings.

    Example:
        >>> ranker.facts["second_stage"]
        'used'
    """

    name = "ranker"
    settings_type = RankerSettings
    derived_from_arrays = ("geoie", "moments", "moment_generator", "second_stage", "visitor_index")

    def learn_on(self, backend: Backend) -> Arrays:
        from geoie.models.ranker.training import train_stages

        geoie, network, moments, self.facts = train_stages(
            self.full_world, self.settings, self.seed, backend
        )
        return _list_arrays(self.world, geoie, network) | prefixed("moments", moments.to_arrays())

    def updated_arrays(self, change: Change) -> Arrays:
        world, moments = change.world.public, self.moments
        for_moments, for_lists = in_parallel(
            lambda: moments.updated(change).to_arrays() if moments else {},
            lambda: _list_arrays(world, updated(self.geoie, change), self.second_stage),
        )
        return for_lists | prefixed("moments", for_moments)

    def make_moment_scorer(self) -> MomentAnswerer | None:
        own = super().make_moment_scorer()
        if own is not None or self.moments is None or self.overrides_score:
            return own
        return MomentScorer(self.full_world, self.moments, self.moment_generator)

    def check_arrays(self) -> None:
        super().check_arrays()
        if self.second_stage is not None:
            index = unprefixed("visitor_index", self.arrays)
            VisitorIndex.check_arrays(index, self.world, _limits_of(self.second_stage))
        if stored := unprefixed("moments", self.arrays):
            FittedMoments.check_arrays(stored, self.full_world, self.geoie.tree)

    @cached_property
    def moments(self) -> FittedMoments | None:
        """The parts for moments, which a format-1 file lacks."""
        stored = unprefixed("moments", self.arrays)
        return FittedMoments.from_arrays(stored, self.world, self.geoie.tree) if stored else None

    @cached_property
    def moment_generator(self) -> MomentGenerator:
        assert self.moments is not None
        points = self.world.catalogue.points
        return MomentGenerator(self.moments.geoie, self.geoie, self.moments.counts, points)

    @cached_property
    def visitor_index(self) -> VisitorIndex:
        return VisitorIndex.from_arrays(unprefixed("visitor_index", self.arrays))

    @cached_property
    def second_stage(self) -> Network | Forest | None:
        if stored := unprefixed("network", self.arrays):
            return Network.from_arrays(stored, NETWORK_FEATURES)
        stored = unprefixed("forest", self.arrays)
        return Forest.from_arrays(stored, FEATURES) if stored else None

    @cached_property
    def builtin_scorer(self) -> Scorer:
        geoie_scorer = GeoIEScorer(self.world, self.geoie)
        if self.second_stage is None:
            return geoie_scorer
        knows_travellers = self.facts.get("traveller_lists", 0) >= MIN_TRAVELLER_LISTS
        generator = CandidateGenerator(
            geoie_scorer, self.visitor_index, _limits_of(self.second_stage)
        )
        return RankerScorer(generator, self.second_stage, knows_travellers)


def _limits_of(second_stage: Network | Forest) -> Limits:
    return NETWORK_LIMITS if isinstance(second_stage, Network) else TREE_LIMITS


def _list_arrays(world: World, geoie: FittedGeoIE, second_stage: Network | Forest | None) -> Arrays:
    """Return the arrays that plain lists need."""
    arrays = geoie.to_arrays()
    if isinstance(second_stage, Network):
        arrays |= prefixed("network", second_stage.to_arrays(NETWORK_FEATURES))
    elif second_stage is not None:
        arrays |= prefixed("forest", second_stage.to_arrays(FEATURES))
    if second_stage is not None:
        index = VisitorIndex.of(world, geoie, _limits_of(second_stage))
        arrays |= prefixed("visitor_index", index.to_arrays())
    return arrays
