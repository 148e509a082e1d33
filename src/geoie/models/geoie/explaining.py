"""What a GeoIE model can say of itself: why a POI is listed, and where visitors flow."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from geoie.core.query import Query
from geoie.data.histories import NOBODY, Histories
from geoie.errors import GeoIEError
from geoie.geo.sphere import distance_km
from geoie.recommending.model import Model

if TYPE_CHECKING:
    from geoie.models.geoie.fitted import Fitted


class Explaining(Model):
    """A model with GeoIE's vectors in it."""

    @property
    def fitted(self) -> "Fitted":
        raise NotImplementedError

    @cached_property
    def abroad(self) -> "Fitted":
        return self.fitted.abroad(self.world)

    def decay(self, km: ArrayLike) -> np.ndarray:
        """The learned f at these distances."""
        return self.fitted.decay(km)

    def pair_influence(self, sources: ArrayLike, targets: ArrayLike) -> np.ndarray:
        """Equation 1, (g_i · h_j) · f(d_ij), for rows of the catalogue. They broadcast."""
        return self._influence(self.fitted, sources, targets)

    def _influence(self, fitted: "Fitted", sources: ArrayLike, targets: ArrayLike) -> np.ndarray:
        model, points = fitted.parameters, self.world.catalogue.points
        i, j = np.asarray(sources), np.asarray(targets)
        affinity = np.einsum("...d,...d", model.influence[i], model.susceptibility[j])
        return affinity * fitted.decay(distance_km(points[i], points[j]))

    def explain(
        self, poi: Any, user: Any = None, visited: Any = None, near: Any = None
    ) -> pl.DataFrame:
        """One POI's score as shares that sum to it: of each past visit, taste and popularity.

        Give the list's `near` as well: a traveller's scores differ from their scores at home.
        """
        if user is None and visited is None:
            raise GeoIEError("Say for whom: give a user, or visited POIs.")
        query = Query.parse(users=None if user is None else [user], visited=visited, near=near)
        history, catalogue = self.world.histories_for(query), self.world.catalogue
        target = catalogue.row(str(poi))
        travelling = self.world.poi_filter.narrowed(query, catalogue).travellers(history)[0]
        fitted = self.abroad if travelling else self.fitted
        details = catalogue.table[history.pois]
        visits = details.select(
            pl.lit("visit").alias("part"),
            "poi",
            distance_km=distance_km(catalogue.points[history.pois], catalogue.points[target]),
            share=fitted.weights(history) * self._influence(fitted, history.pois, target),
        ).hstack(details.drop("poi"))
        others = self._other_shares(fitted, history, target)
        if len(history.pois) and not travelling:
            others |= self.adjustments(history, target, sum([*visits["share"], *others.values()]))
        rest = pl.DataFrame({"part": list(others), "share": list(others.values())})
        visits = visits.sort("share", "poi", descending=[True, False])
        return pl.concat([visits, rest], how="diagonal")

    def adjustments(self, history: Histories, poi: int, plain: float) -> dict[str, float]:
        """What a model adds to GeoIE's `plain` score, by name."""
        return {}

    def _other_shares(self, fitted: "Fitted", history: Histories, poi: int) -> dict[str, float]:
        if not len(history.pois):
            return {"taste": 0.0, "popularity": float(self.world.visitors[poi])}
        model, user = fitted.parameters, history.users[0]
        tasteless = user == NOBODY or not len(model.taste)
        taste = 0.0 if tasteless else float((model.taste[user] * model.preference[poi]).sum())
        return {"taste": taste, "popularity": float(model.popularity[poi])}

    def influence(self, by: str = "poi") -> pl.DataFrame:
        """The lengths of g and h for each POI, or their means by category, strongest first."""
        model, table = self.fitted.parameters, self.world.catalogue.table
        norms = table.select(
            "poi",
            influence=np.linalg.norm(model.influence, axis=1),
            susceptibility=np.linalg.norm(model.susceptibility, axis=1),
            visitors=self.world.visitors.astype(np.int64),
        ).hstack(table.drop("poi"))
        norms = norms.filter(~self.world.closed)
        if by == "category":
            if not self.world.catalogue.category_names:
                raise GeoIEError("The model's POIs have no categories. Train with that column.")
            seen = norms.filter(pl.col("visitors") > 0).drop_nulls("category")
            norms = seen.group_by("category").agg(
                pl.len().alias("pois"), pl.mean("influence", "susceptibility")
            )
        elif by != "poi":
            raise GeoIEError(f"Influence is by 'poi' or by 'category', not {by!r}.")
        return norms.sort("influence", by, descending=[True, False])

    def flows(self, poi: Any, k: int = 10) -> pl.DataFrame:
        """The k POIs to which this one sends visitors most, and the k it receives them from."""
        model, catalogue = self.fitted.parameters, self.world.catalogue
        row, k = catalogue.row(str(poi)), Query.parse(k=k).k
        km = distance_km(catalogue.points, catalogue.points[row])
        others = np.flatnonzero(~self.world.closed & (np.arange(len(catalogue)) != row))
        affinities = {
            "sends": np.einsum("jd,d", model.susceptibility, model.influence[row]),
            "receives": np.einsum("id,d", model.influence, model.susceptibility[row]),
        }
        sides = []
        for direction, affinity in affinities.items():
            strength = affinity * self.decay(km)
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
