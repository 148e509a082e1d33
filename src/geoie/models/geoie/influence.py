"""Reports on the learned vectors: which POIs send visitors on, and where to."""

import numpy as np
import polars as pl

from geoie.core.filters import LISTED
from geoie.errors import GeoIEError
from geoie.geo.sphere import distance_km
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.recommending.world import World


def influence_table(world: World, fitted: FittedGeoIE, by: str) -> pl.DataFrame:
    """Return the table of `InfluenceModel.influence`."""
    model, table = fitted.parameters, world.catalogue.table
    norms = table.select(
        "poi",
        influence=np.linalg.norm(model.influence, axis=1),
        susceptibility=np.linalg.norm(model.susceptibility, axis=1),
        visitors=world.visitors.astype(np.int64),
    ).hstack(table.drop("poi"))
    norms = norms.filter(world.default_filter.status == LISTED)
    if by == "category":
        if not world.catalogue.category_names:
            raise GeoIEError("The model's POIs have no categories. Train with that column.")
        visited = norms.filter(pl.col("visitors") > 0).drop_nulls("category")
        norms = visited.group_by("category").agg(
            pl.len().alias("pois"), pl.mean("influence", "susceptibility")
        )
    elif by != "poi":
        raise GeoIEError(f"Influence is by 'poi' or by 'category', not {by!r}.")
    return norms.sort("influence", by, descending=[True, False])


def vectors_table(world: World, fitted: FittedGeoIE, dimensions: int) -> pl.DataFrame:
    """Return the table of `InfluenceModel.vectors`, without the padding that kernels need."""
    model, listed = fitted.parameters, world.default_filter.status == LISTED
    return pl.DataFrame(
        [
            world.catalogue.ids.filter(listed),
            pl.Series("influence", model.influence[listed, :dimensions]),
            pl.Series("susceptibility", model.susceptibility[listed, :dimensions]),
        ]
    )


def flows_table(world: World, fitted: FittedGeoIE, poi: str, k: int) -> pl.DataFrame:
    """Return the table of `InfluenceModel.flows`."""
    model, catalogue = fitted.parameters, world.catalogue
    row = catalogue.row(poi)
    km = distance_km(catalogue.points, catalogue.points[row])
    others = np.flatnonzero(
        (world.default_filter.status == LISTED) & (np.arange(len(catalogue)) != row)
    )
    affinities = {
        "sends": np.einsum("jd,d", model.susceptibility, model.influence[row]),
        "receives": np.einsum("id,d", model.influence, model.susceptibility[row]),
    }
    sides = []
    for direction, affinity in affinities.items():
        strength = affinity * fitted.decay(km)
        best = others[pl.Series(strength[others]).arg_sort(descending=True).head(k).to_numpy()]
        details = catalogue.table[best]
        side = details.select(
            pl.lit(direction).alias("direction"),
            pl.int_range(1, pl.len() + 1).alias("rank"),
            "poi",
            strength=strength[best],
            distance_km=km[best],
        )
        sides.append(side.hstack(details.drop("poi")))
    return pl.concat(sides)
