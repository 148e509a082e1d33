"""The last step of answering: turning lists into tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from geoie.core.top_k import NO_POI, TopK
from geoie.data.catalogue import COLUMNS, Catalogue
from geoie.geo.sphere import distance_km
from geoie.recommending.paths import NEW_POI, PATHS, PROMOTED
from geoie.recommending.world import World
from geoie.runtime.compiling import kernel

_PATH_NAMES = pl.Series("path", PATHS)
_OWN = ("user", "rank", "score", "distance_km", "path")


@dataclass(frozen=True, repr=False)
class Lists:
    """The answer to a query, as arrays with one row for each person."""

    world: World
    users: pl.Series | list[str] | list[None]  # None for a person without an id
    top: TopK
    paths: np.ndarray  # indices into PATHS
    position: np.ndarray | None
    note: str | None  # why the lists are empty, if the table alone would not say
    offset: int = 0  # the ranks before these
    promoted: np.ndarray | None = None  # a flag for each entry of `top`
    attributes: Sequence[pl.Series] = ()  # further columns of the catalogue to show

    def table(self) -> pl.DataFrame:
        """Return the table of `Model.recommend`, with one row for each recommendation."""
        catalogue = self.world.catalogue
        people, ranks, pois, scores, paths = _flatten(*self.top, self.paths, self.world.visitors)
        if self.promoted is not None:
            paths[self.promoted[self.top.pois != NO_POI]] = PROMOTED
        # Indexing by a UInt32 Series takes a tenth of the time of `gather`, which plans a query.
        poi_rows = pl.Series(pois)
        poi, *details = [column[poi_rows] for column in (*catalogue.columns, *self.attributes)]
        if self.position is not None:
            km = distance_km(catalogue.points[pois], self.position)
            details.append(pl.Series("distance_km", km))
        user = pl.Series("user", self.users, pl.String)
        user = user[pl.Series(people)] if len(user) != 1 else user.new_from_index(0, len(pois))
        rank, score = pl.Series("rank", ranks + self.offset), pl.Series("score", scores)
        return pl.DataFrame([user, rank, poi, score, *details, _PATH_NAMES[pl.Series(paths)]])


def attribute_columns(catalogue: Catalogue, names: Sequence[str]) -> list[pl.Series]:
    """Return the columns that a query asks for. One named like a list's own gets a prefix."""
    columns = [catalogue.column(name) for name in dict.fromkeys(names) if name not in COLUMNS]
    return [each.alias(f"poi_{each.name}") if each.name in _OWN else each for each in columns]


@kernel
def _flatten(
    pois: np.ndarray, scores: np.ndarray, paths: np.ndarray, visitors: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Turn padded lists into the columns person, rank, POI, score and path."""
    people, flat_pois, flat_paths = np.empty((3, pois.size), np.uint32)
    ranks, flat_scores, count = np.empty(pois.size, np.int64), np.empty(pois.size, np.float32), 0
    for person in range(len(pois)):
        for index, poi in enumerate(pois[person]):
            if poi != NO_POI:
                people[count], ranks[count], flat_pois[count] = person, index + 1, poi
                flat_scores[count] = scores[person, index]
                flat_paths[count] = paths[person] if visitors[poi] > 0 else NEW_POI
                count += 1
    return people[:count], ranks[:count], flat_pois[:count], flat_scores[:count], flat_paths[:count]
