"""An answer to a query, and its form as a table."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from geoie.core.top_k import NO_POI, TopK
from geoie.geo.sphere import distance_km
from geoie.recommending.world import World
from geoie.runtime.compiling import kernel

PATHS = ("known-user", "new-user", "fresh-visits", "popular", "traveller", "new-poi")
KNOWN_USER, NEW_USER, FRESH_VISITS, POPULAR, TRAVELLER, NEW_POI = range(len(PATHS))
SHORT_LIST = 100
_PATH_NAMES = pl.Series("path", PATHS)


@dataclass(frozen=True, repr=False)
class Lists:
    world: World
    users: pl.Series | list[str] | list[None]  # None for somebody without an id
    top: TopK
    paths: np.ndarray  # one a person: a place in PATHS
    centre: np.ndarray | None

    def columns(self) -> dict[str, np.ndarray]:
        """A row a recommendation. Person, POI and path are places in users, catalogue and PATHS."""
        person, rank, pois, score, path = _rows(*self.top, self.paths, self.world.visitors)
        columns = {"person": person, "rank": rank, "poi": pois, "score": score, "path": path}
        if self.centre is not None:
            columns["distance_km"] = distance_km(self.world.catalogue.points[pois], self.centre)
        return columns

    def table(self) -> pl.DataFrame:
        columns = self.columns()
        pois = _places(columns["poi"])
        poi, *details = [column[pois] for column in self.world.catalogue.columns]
        if self.centre is not None:
            details.append(pl.Series("distance_km", columns["distance_km"]))
        if len(self.paths) == 1 and len(columns["poi"]) <= SHORT_LIST:
            person, rank, path = _of_one_list(columns["path"].tobytes())
        else:
            person, rank, path = _outline(columns["person"], columns["rank"], columns["path"])
        user = pl.Series("user", self.users, pl.String)[person]
        return pl.DataFrame([user, rank, poi, pl.Series("score", columns["score"]), *details, path])


def _outline(person: np.ndarray, rank: np.ndarray, path: np.ndarray) -> tuple[pl.Series, ...]:
    return _places(person), pl.Series("rank", rank), _PATH_NAMES[_places(path)]


@lru_cache(256)
def _of_one_list(paths: bytes) -> tuple[pl.Series, ...]:
    """Nearly all single lists have the same outline, and each series takes microseconds."""
    path = np.frombuffer(paths, np.uint32)
    return _outline(np.zeros_like(path), np.arange(1, len(path) + 1), path)


def _places(rows: np.ndarray) -> pl.Series:
    """Indexing by unsigned numbers takes a tenth of the time of `gather`, which plans a query."""
    return pl.Series("", rows)


@kernel
def _rows(
    pois: np.ndarray, scores: np.ndarray, paths: np.ndarray, visitors: np.ndarray
) -> tuple[np.ndarray, ...]:
    people, rows, ways = np.empty((3, pois.size), np.uint32)
    ranks, values, count = np.empty(pois.size, np.int64), np.empty(pois.size, np.float32), 0
    for person in range(len(pois)):
        for place, poi in enumerate(pois[person]):
            if poi != NO_POI:
                people[count], ranks[count], rows[count] = person, place + 1, poi
                values[count] = scores[person, place]
                ways[count] = paths[person] if visitors[poi] > 0 else NEW_POI
                count += 1
    return people[:count], ranks[:count], rows[:count], values[:count], ways[:count]


@kernel
def usual_paths(starts: np.ndarray) -> np.ndarray:
    """For the people of some histories, before a query's own visits and position are weighed."""
    paths = np.empty(len(starts) - 1, np.int8)
    for row in range(len(paths)):
        paths[row] = KNOWN_USER if starts[row] < starts[row + 1] else POPULAR
    return paths
