"""The model `ranker`."""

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
from geoie.models.ranker.candidates import CandidateGenerator
from geoie.models.ranker.feature_names import FEATURES
from geoie.models.ranker.forest import Forest
from geoie.models.ranker.scorer import RankerScorer
from geoie.models.ranker.settings import RankerSettings
from geoie.models.ranker.visitor_index import VisitorIndex
from geoie.recommending.updating import Change
from geoie.recommending.world import World
from geoie.storage.arrays import Arrays, prefixed, unprefixed

if TYPE_CHECKING:
    from geoie.models.geoie.training.backend import Backend


# Trees that have seen fewer travellers than this make travellers' lists worse.
MIN_TRAVELLER_LISTS = 50


class Ranker(InfluenceModel):
    """A GeoIE, gradient-boosted trees that correct its scores, and a network for moments.

    Where the trees do not help, it serves GeoIE's lists, and `facts["second_stage"]` says why.
    It takes the arguments of `Model`. docs/geoie.md lists its settings.

    Example:
        >>> ranker.facts["second_stage"]
        'used'
    """

    name = "ranker"
    settings_type = RankerSettings

    def learn_on(self, backend: "Backend") -> Arrays:
        from geoie.models.ranker.boosting import require_lightgbm
        from geoie.models.ranker.training import train_second_stages

        require_lightgbm()
        settings, seed = self.settings, self.seed
        geoie, facts = backend.fit_geoie(self.world, settings, seed)
        forest, moments, more = train_second_stages(
            self.full_world, geoie, settings, seed, facts["penalty"], backend
        )
        self.facts = facts | more
        return _to_arrays(self.world, geoie, forest, moments)

    def updated_arrays(self, change: Change) -> Arrays:
        geoie = updated(self.geoie, change)
        moments = self.moments and self.moments.updated(change, geoie.tree)
        return _to_arrays(change.world.public, geoie, self.forest, moments)

    def make_moment_scorer(self) -> MomentAnswerer | None:
        own = super().make_moment_scorer()
        if own is not None or self.moments is None or self.overrides_score:
            return own
        points = self.world.catalogue.points
        generator = MomentGenerator(self.moments.geoie, self.geoie, self.moments.counts, points)
        return MomentScorer(self.full_world, self.moments, generator)

    def check_arrays(self) -> None:
        super().check_arrays()
        if self.forest is not None:
            VisitorIndex.check_arrays(unprefixed("visitor_index", self.arrays), self.world)
        if stored := unprefixed("moments", self.arrays):
            FittedMoments.check_arrays(stored, self.full_world, self.geoie.tree)

    @cached_property
    def moments(self) -> FittedMoments | None:
        """The parts for moments, which a format-1 file lacks."""
        stored = unprefixed("moments", self.arrays)
        return FittedMoments.from_arrays(stored, self.world, self.geoie.tree) if stored else None

    @cached_property
    def forest(self) -> Forest | None:
        stored = unprefixed("forest", self.arrays)
        return Forest.from_arrays(stored, FEATURES) if stored else None

    @cached_property
    def builtin_scorer(self) -> Scorer:
        geoie_scorer = GeoIEScorer(self.world, self.geoie)
        if self.forest is None:
            return geoie_scorer
        index = VisitorIndex.from_arrays(unprefixed("visitor_index", self.arrays))
        knows_travellers = self.facts.get("traveller_lists", 0) >= MIN_TRAVELLER_LISTS
        return RankerScorer(CandidateGenerator(geoie_scorer, index), self.forest, knows_travellers)


def _to_arrays(
    world: World, geoie: FittedGeoIE, forest: Forest | None, moments: FittedMoments | None
) -> Arrays:
    arrays = geoie.to_arrays()
    if moments is not None:
        arrays |= prefixed("moments", moments.to_arrays())
    if forest is not None:
        arrays |= prefixed("forest", forest.to_arrays(FEATURES))
        arrays |= prefixed("visitor_index", VisitorIndex.of(world, geoie).to_arrays())
    return arrays
