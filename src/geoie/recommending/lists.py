"""An answer to a query, and its form as a table."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from geoie.geo.sphere import distance_km
from geoie.recommending.top import NO_POI, Top
from geoie.recommending.world import World

PATHS = ("known-user", "new-user", "fresh-visits", "popular", "traveller", "new-poi")
KNOWN_USER, NEW_USER, FRESH_VISITS, POPULAR, TRAVELLER, NEW_POI = range(len(PATHS))
_PATH_NAMES = pl.Series("path", PATHS)


@dataclass(frozen=True, repr=False)
class Lists:
    world: World
    users: pl.Series | list[str] | list[None]  # None for somebody without an id
    top: Top
    paths: np.ndarray  # one a person: a place in PATHS
    centre: np.ndarray | None

    def columns(self) -> dict[str, np.ndarray]:
        """A row a recommendation. Person, POI and path are places in users, catalogue and PATHS."""
        person, place = np.nonzero(self.top.pois != NO_POI)
        pois = self.top.pois[person, place]
        columns = {
            "person": person,
            "rank": place + 1,
            "poi": pois,
            "score": self.top.scores[person, place],
            "path": np.where(self.world.visitors[pois] > 0, self.paths[person], NEW_POI),
        }
        if self.centre is not None:
            columns["distance_km"] = distance_km(self.world.catalogue.points[pois], self.centre)
        return columns

    def table(self) -> pl.DataFrame:
        columns = self.columns()
        poi, *details = self.world.catalogue.table[columns["poi"]].get_columns()
        if "distance_km" in columns:
            details.append(pl.Series("distance_km", columns["distance_km"]))
        return pl.DataFrame(
            [
                pl.Series("user", self.users, pl.String).gather(columns["person"]),
                pl.Series("rank", columns["rank"]),
                poi,
                pl.Series("score", columns["score"]),
                *details,
                _PATH_NAMES.gather(columns["path"]),
            ]
        )
