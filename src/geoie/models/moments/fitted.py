"""Everything that the model file holds for moments."""

from typing import NamedTuple, Self

import numpy as np

from geoie.data import csr
from geoie.data.local_time import MINUTES_PER_WEEK, local_minutes
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.updating import updated
from geoie.models.moments.feature_names import FEATURES
from geoie.models.moments.index import MomentIndex
from geoie.models.network import Network
from geoie.recommending.updating import Change
from geoie.recommending.world import World
from geoie.storage import schema
from geoie.storage.arrays import Arrays, prefixed, unprefixed
from geoie.storage.schema import Array


def public_index(world: World, tree: SpatialTree, minutes: np.ndarray) -> MomentIndex:
    """Index a full world's visits to public POIs. `minutes` has a value for each of its events."""
    return MomentIndex.of(world.public, tree, minutes[~world.private[world.events.pois]])


class FittedMoments(NamedTuple):
    geoie: FittedGeoIE  # trained on moves; its tree is that of the plain list's GeoIE
    counts: MomentIndex
    network: Network
    event_minutes: np.ndarray  # the local `minute_of_week` of each event of the full world

    @classmethod
    def from_arrays(cls, arrays: Arrays, world: World, tree: SpatialTree) -> Self:
        return cls(
            FittedGeoIE.from_arrays(_with_tree(arrays, tree), world.catalogue),
            MomentIndex.from_arrays(unprefixed("index", arrays)),
            Network.from_arrays(unprefixed("network", arrays), FEATURES),
            arrays["event_minutes"],
        )

    def to_arrays(self) -> Arrays:
        geoie = {
            name: a for name, a in self.geoie.to_arrays().items() if not name.startswith("tree")
        }
        return {
            **prefixed("geoie", geoie),
            **prefixed("index", self.counts.to_arrays()),
            **prefixed("network", self.network.to_arrays(FEATURES)),
            "event_minutes": self.event_minutes,
        }

    @staticmethod
    def check_arrays(arrays: Arrays, world: World, tree: SpatialTree) -> None:
        FittedGeoIE.check_arrays(_with_tree(arrays, tree), world)
        MomentIndex.check_arrays(unprefixed("index", arrays), world)
        minutes = {"event_minutes": Array("int16", ("events",), indexes="minutes")}
        schema.check(arrays, minutes, events=len(world.events.times), minutes=MINUTES_PER_WEEK)

    def updated(self, change: Change) -> FittedMoments:
        """Count all moves afresh. The vectors and the network stay as they are."""
        world, geoie = change.world, updated(self.geoie, change)
        minutes = self._updated_minutes(change)
        return FittedMoments(geoie, public_index(world, geoie.tree, minutes), self.network, minutes)

    def _updated_minutes(self, change: Change) -> np.ndarray:
        """Time zones are slow to look up, so the events of untouched users keep their minutes."""
        events, catalogue = change.world.events, change.world.catalogue
        if change.untouched_users is None or change.moves_pois:
            return local_minutes(events, catalogue)
        splice = csr.Splice.of(change.before.events.starts, change.untouched_users, events.starts)
        patch = local_minutes(events.where(~splice.is_old), catalogue)
        return splice.column(self.event_minutes, patch)


def _with_tree(arrays: Arrays, tree: SpatialTree) -> Arrays:
    return unprefixed("geoie", arrays) | prefixed("tree", tree._asdict())
