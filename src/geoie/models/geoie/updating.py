"""Carrying a trained GeoIE over to the users and POIs of an updated world.

The vectors are not trained further. On validation visits, a few more steps undid the averaging and
lost more than they gained, while fresh histories and popularity kept most of a refit's accuracy.
"""

from dataclasses import replace

import numpy as np

from geoie.models.geoie.cold_start import impute_vectors
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.parameters import popularity_bias
from geoie.recommending.updating import Change
from geoie.runtime.simd import aligned_zeros


def updated(fitted: FittedGeoIE, change: Change) -> FittedGeoIE:
    """Renumber the vectors, impute those of new POIs and drop the taste of forgotten users."""
    old, world, catalogue = fitted.parameters, change.world.public, change.world.catalogue
    model = old._replace(
        taste=_take_rows(old.taste, change.old_users[: None if old.preference.size else 0]),
        popularity=popularity_bias(world.visitors, fitted.popularity_power),
        split_points=catalogue.split_points,
    )
    # The learned vectors of a POI that has turned private would point to its few visitors' POIs.
    turned_private = change.world.private & ~change.before.private[change.old_pois]
    missing = (change.old_pois < 0) | turned_private
    if missing.any() or len(catalogue) != len(old.targets):
        rows = np.where(missing, -1, change.old_pois)
        model = model._replace(
            influence=_take_rows(old.influence, rows), targets=_take_rows(old.targets, rows)
        )
        impute_vectors(model, catalogue, ~missing & (world.visitors > 0), missing)
    moved = not np.array_equal(catalogue.split_points, old.split_points)
    return replace(fitted, parameters=model, tree=catalogue.tree if moved else fitted.tree)


def _take_rows(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `table[rows]`, with zeros where a row number is negative."""
    taken = aligned_zeros(len(rows), table.shape[1])
    if len(table):
        np.take(table, rows, axis=0, out=taken, mode="clip")
    taken[rows < 0] = 0
    return taken
