"""The last step of answering: turning lists and explanations into tables."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from geoie.core.scorer import Explanation
from geoie.core.top_k import NO_POI, TopK
from geoie.data.catalogue import Catalogue
from geoie.geo.sphere import distance_km
from geoie.recommending.paths import NEW_POI, PATHS
from geoie.recommending.world import World
from geoie.runtime.compiling import kernel

_PATH_NAMES = pl.Series("path", PATHS)


@dataclass(frozen=True, repr=False)
class Lists:
    """The answer to a query, as arrays with one row for each person."""

    world: World
    users: pl.Series | list[str] | list[None]  # None for a person without an id
    top: TopK
    paths: np.ndarray  # indices into PATHS
    position: np.ndarray | None
    note: str | None  # why the lists are empty, if the table alone would not say

    def table(self) -> pl.DataFrame:
        """Return the table of `Model.recommend`, with one row for each recommendation."""
        catalogue = self.world.catalogue
        people, ranks, pois, scores, paths = _flatten(*self.top, self.paths, self.world.visitors)
        # Indexing by a UInt32 Series takes a tenth of the time of `gather`, which plans a query.
        poi_rows = pl.Series(pois)
        poi, *details = [column[poi_rows] for column in catalogue.columns]
        if self.position is not None:
            km = distance_km(catalogue.points[pois], self.position)
            details.append(pl.Series("distance_km", km))
        user = pl.Series("user", self.users, pl.String)
        user = user[pl.Series(people)] if len(user) != 1 else user.new_from_index(0, len(pois))
        rank, score = pl.Series("rank", ranks), pl.Series("score", scores)
        return pl.DataFrame([user, rank, poi, score, *details, _PATH_NAMES[pl.Series(paths)]])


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


def explanation_table(
    catalogue: Catalogue, visited: np.ndarray, poi: int, explanation: Explanation
) -> pl.DataFrame:
    """Return the table of `Model.explain`: the visits, largest share first, then other parts."""
    # This is built from Series alone, which need no thread pool and so work in a forked process.
    order, others = np.argsort(-explanation.visits, kind="stable"), explanation.others
    rows = pl.Series([*visited[order].tolist(), *[None] * len(others)], dtype=pl.UInt32)
    ids, *details = [column[rows] for column in catalogue.columns]
    km = distance_km(catalogue.points[visited[order]], catalogue.points[poi])
    return pl.DataFrame(
        [
            pl.Series("part", ["visit"] * len(visited) + list(others)),
            ids,
            pl.Series("distance_km", km.tolist() + [None] * len(others), pl.Float64),
            pl.Series("share", np.append(explanation.visits[order], list(others.values()))),
            *details,
        ]
    )
