"""Folding an update into a trained GeoIE.

The vectors are not trained further: on validation visits, a few more steps undid the averaging and
lost more than they learned. Fresh histories and popularity keep nearly all of a refit's accuracy.
"""

import numpy as np

from geoie.geo.simd_distance import to_split_points
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.cold_start import guess_vectors
from geoie.models.geoie.fitted import Fitted
from geoie.models.geoie.parameters import Parameters
from geoie.recommending.updating import Change
from geoie.runtime.simd import aligned_zeros


def renumbered(fitted: Fitted, change: Change) -> Fitted:
    """For the new users and POIs. Nothing is left of a forgotten user's taste."""
    old, world = fitted.parameters, change.world
    spots = to_split_points(world.catalogue.points)
    model = Parameters(
        _take(old.influence, change.old_pois),
        _take(old.targets, change.old_pois),
        _take(old.taste, change.old_users[: None if old.preference.size else 0]),
        _take(old.popularity[:, None], change.old_pois).ravel(),
        spots,
        old.curve,
    )
    guess_vectors(model, world.catalogue, change.old_pois >= 0, change.old_pois < 0)
    tree = (
        fitted.tree if np.array_equal(spots, old.spots) else SpatialTree.of(world.catalogue.points)
    )
    return Fitted(model, fitted.decay, fitted.emphasis, tree)


def _take(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    taken = aligned_zeros(len(rows), table.shape[1])
    if len(table):
        np.take(table, rows, axis=0, out=taken, mode="clip")
    taken[rows < 0] = 0
    return taken
