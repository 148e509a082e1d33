"""Looking up a model's POIs and users."""

import gzip
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from geoie.core.query import Query
from geoie.models.geoie import InfluenceModel
from geoie.recommending.model import Model
from geoie.recommending.requests import build_request
from geoie.service.basemap import basemap_json

MAX_ON_MAP = 250_000
_EFFECTS = ("influence", "susceptibility")


class PoiSearch:
    """Looks up POIs and users in one version of a model. Its tables are built on first use."""

    def __init__(self, model: Model) -> None:
        self._model, self._world = model, model.world

    @cached_property
    def _pois(self) -> pl.DataFrame:
        """The catalogue's rows, with what the model has learned of each."""
        world = self._world
        pois = world.catalogue.table.with_columns(
            withheld=world.withheld, visitors=world.visitors.astype(np.int32), closed=world.closed
        )
        if not isinstance(self._model, InfluenceModel):
            return pois
        effects = self._model.influence().select("poi", *_EFFECTS)
        return pois.join(effects, on="poi", how="left", maintain_order="left")

    def details(self, poi: str) -> dict[str, Any]:
        details = self._pois.row(self._world.catalogue.row(poi), named=True)
        del details["withheld"]
        return details

    def flows(self, poi: str, k: int) -> dict[str, list[dict[str, Any]]]:
        flows: dict[str, list[dict[str, Any]]] = {"sends": [], "receives": []}
        for flow in InfluenceModel.require(self._model).flows(poi, k=k).to_dicts():
            flows[flow.pop("direction")].append(flow)
        return flows

    @cached_property
    def _search_texts(self) -> pl.Series:
        names = pl.col("^(poi|name|category)$")
        # The map and the explanations call a POI without a name "Place 402".
        nameless = pl.col("name").is_null() if "name" in self._pois else pl.lit(True)
        generic = pl.when(nameless).then(pl.lit("place"))
        text = pl.concat_str(names, generic, separator=" ", ignore_nulls=True)
        return self._pois.select(_folded(text)).to_series()

    def pois(self, text: str, k: int) -> list[dict[str, Any]]:
        """Find POIs whose id, name or category hold every word. Withheld POIs are never found.

        An exact id comes first, also as in "Place 402". Then come open POIs, by visitors.
        """
        found = ~self._pois["withheld"]
        for word in set(pl.select(_folded(pl.lit(text))).item().split()):
            found &= self._search_texts.str.contains(word, literal=True)
            if not found.any():
                break
        text, poi = text.strip(), pl.col("poi")
        order = [poi == text, poi == text.rpartition(" ")[2], ~pl.col("closed"), "visitors"]
        best = self._pois.filter(found).sort(order, descending=True, maintain_order=True)
        return best.head(k).drop("withheld").to_dicts()

    def users(self, prefix: str, k: int, skip: int) -> list[dict[str, Any]]:
        rows = self._world.users.str.starts_with(prefix).arg_true().slice(skip, k).to_numpy()
        found = {
            "user": self._world.users.gather(rows),
            "pois": self._world.histories.lengths[rows],
        }
        return pl.DataFrame(found).to_dicts()

    def history(self, query: Query) -> list[dict[str, Any]]:
        history = build_request(self._world, query).histories
        visits = self._world.catalogue.table[history.pois].with_columns(count=history.counts)
        return visits.sort("count", descending=True, maintain_order=True).to_dicts()

    @property
    def _listed(self) -> pl.DataFrame:
        return self._pois.filter(closed=False, withheld=False).drop("closed", "withheld")

    @cached_property
    def basemap(self) -> bytes:
        """For the map: coastlines and cities, as gzipped JSON."""
        return basemap_json(*self._listed["lat", "lon"].to_numpy().T)

    @cached_property
    def points(self) -> bytes:
        """For the map: the open POIs, most visited first, as gzipped JSON with a list a column."""
        shown = self._listed.sort("visitors", descending=True, maintain_order=True).head(MAX_ON_MAP)
        shown = shown.with_columns(
            pl.col("lat", "lon").round(6),
            pl.col(f"^({'|'.join(_EFFECTS)})$").cast(pl.Float64).round_sig_figs(5),
        )
        return gzip.compress(shown.select(pl.all().implode()).write_ndjson().encode(), 1)


def _folded(text: pl.Expr) -> pl.Expr:
    """Remove case, accents and apostrophes, so that "joes cafe" finds "Joe's Café"."""
    return text.str.normalize("NFKD").str.replace_all(r"[\p{Mn}'‘’ʼ`]", "").str.to_lowercase()
