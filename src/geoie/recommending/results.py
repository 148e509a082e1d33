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
        indices, ranks, scores = _flatten(*self.top, self.paths, self.world.visitors, self.offset)
        size, (_, pois, paths) = len(ranks), indices
        if self.promoted is not None:
            paths[self.promoted[self.top.pois != NO_POI]] = PROMOTED
        # Indexing by a UInt32 Series takes a tenth of the time of `gather`, which plans a query.
        # Slicing one Series is likewise much quicker than making three.
        joined = pl.Series(indices.ravel())
        people, poi_rows, path_rows = [joined.slice(n * size, size) for n in range(3)]
        poi, *details = [column[poi_rows] for column in (*catalogue.columns, *self.attributes)]
        if self.position is not None:
            km = distance_km(catalogue.points[pois], self.position)
            details.append(pl.Series("distance_km", km))
        table = pl.Series("user", self.users, pl.String)[people].to_frame()
        rank, score = pl.Series("rank", ranks), pl.Series("score", scores)
        return table.hstack([rank, poi, score, *details, _PATH_NAMES[path_rows]], in_place=True)


def attribute_columns(catalogue: Catalogue, names: Sequence[str]) -> list[pl.Series]:
    """Return the columns that a query asks for. One named like a list's own gets a prefix."""
    columns = [catalogue.column(name) for name in dict.fromkeys(names) if name not in COLUMNS]
    return [each.alias(f"poi_{each.name}") if each.name in _OWN else each for each in columns]


@kernel
def _flatten(
    pois: np.ndarray, scores: np.ndarray, paths: np.ndarray, visitors: np.ndarray, offset: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Turn padded lists into columns: a matrix of person, POI and path, then ranks and scores."""
    size, count = np.count_nonzero(pois != NO_POI), 0
    indices = np.empty((3, size), np.uint32)
    ranks, flat_scores = np.empty(size, np.int64), np.empty(size, np.float32)
    for person in range(len(pois)):
        for index, poi in enumerate(pois[person]):
            if poi != NO_POI:
                indices[0, count], indices[1, count] = person, poi
                indices[2, count] = paths[person] if visitors[poi] > 0 else NEW_POI
                ranks[count], flat_scores[count] = offset + index + 1, scores[person, index]
                count += 1
    return indices, ranks, flat_scores
