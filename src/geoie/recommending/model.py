"""The base of every model. A model learns arrays and scores POIs; all else is done here."""

from collections.abc import Iterator, Mapping
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from geoie.core.filters import PoiFilter
from geoie.core.query import Query, parse_ids
from geoie.core.settings import Settings
from geoie.core.top_k import TopK, select_top_k
from geoie.data.catalogue import Catalogue
from geoie.data.histories import NOBODY, Histories
from geoie.data.visits import Visits
from geoie.errors import GeoIEError
from geoie.recommending.results import (
    FRESH_VISITS,
    NEW_USER,
    POPULAR,
    TRAVELLER,
    Lists,
    usual_paths,
)
from geoie.recommending.updating import Change, changed
from geoie.recommending.world import World
from geoie.runtime.threads import parallel_map, single_threaded_blas, slices, thread_limit
from geoie.storage import model_file

Arrays = dict[str, np.ndarray]
SCORES_AT_ONCE = 1 << 22
ROWS_AT_ONCE = 1 << 18
MOST_ROWS = 100_000_000


class Model:
    """Subclasses give a `name` and a type for `settings`, and write `learn` and `score`."""

    name: ClassVar[str]
    settings_type: ClassVar[type[Settings]] = Settings
    needs_times: ClassVar[bool] = False
    serves_new_users: ClassVar[bool] = True
    subclasses: ClassVar[dict[str, type["Model"]]] = {}

    settings: Any
    arrays: Arrays
    facts: dict[str, Any]  # what training settled or measured, as JSON values

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            Model.subclasses[cls.name] = cls

    def __init__(self, *, seed: int = 0, threads: int | None = None, **settings: Any) -> None:
        if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
            raise GeoIEError(f"The seed must be a whole number from 0 to {2**32 - 1}.")
        self.seed, self.threads = int(seed), threads
        self.settings = self.settings_type.parse(settings, self.name)
        self.arrays, self.facts = {}, {}
        self._world: World | None = None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join([f'seed={self.seed}', str(self.settings)])})"

    def learn(self, visits: Visits) -> Arrays:
        """Returns all that `score` needs besides `self.world`, which is already set."""
        raise NotImplementedError

    def score(self, histories: Histories) -> np.ndarray:
        """A small block of people by all POIs, higher being better. No history is empty."""
        raise NotImplementedError

    def top(self, histories: Histories, k: int, poi_filter: PoiFilter) -> TopK:
        """The k best admitted POIs a person. A model may know a faster way."""
        top = TopK.empty(histories.size, k)

        def fill(rows: slice) -> None:
            block = histories.slice_rows(rows)
            scores = np.ascontiguousarray(self.score(block), np.float32)
            select_top_k(scores, block, poi_filter, top.slice_rows(rows))

        size = min(max(SCORES_AT_ONCE // len(self.world.catalogue), 1), 256)
        with single_threaded_blas():
            parallel_map(fill, slices(histories.size, size))
        return top

    def top_for_travellers(self, histories: Histories, k: int, poi_filter: PoiFilter) -> TopK:
        """As `top`, for people who ask near a point far from all their visits."""
        return self.top(histories, k, poi_filter)

    def fold_in(self, change: Change) -> Arrays:
        """The arrays for `change.world`, whose users and POIs are numbered anew."""
        if self.arrays:
            raise GeoIEError(
                f"The model {self.name} can only close and reopen POIs. To add or remove "
                "anything, train it again, or use ranker or geoie."
            )
        return {}

    @property
    def world(self) -> World:
        if self._world is None:
            raise GeoIEError("The model is not fitted. Call fit(visits), or use geoie.load(path).")
        return self._world

    def fit(self, visits: Visits) -> Self:
        """If it fails, the model stays as it was."""
        if not isinstance(visits, Visits):
            raise GeoIEError("fit takes what geoie.read returns: call fit(geoie.read(source)).")
        if not len(visits):
            raise GeoIEError("There are no visits to learn from.")
        if self.needs_times and visits.time is None:
            raise GeoIEError(f"The model {self.name} needs times, and these visits have none.")
        learner = self._fresh(World.of(visits), {}, {})
        # `adopt` names a divergence in one line, so NumPy need not warn of each overflow before.
        with thread_limit(self.threads), single_threaded_blas(), np.errstate(all="ignore"):
            arrays = learner.learn(visits)
        return self.adopt(learner.world, arrays, learner.facts)

    def update(
        self,
        visits: Visits | None = None,
        *,
        pois: Catalogue | None = None,
        close: Any = (),
        reopen: Any = (),
        forget: Any = (),
    ) -> dict[str, int]:
        """Fold in visits and POIs, close or reopen POIs, and forget users, without a refit.

        Returns counts of what changed. Doing the same update again changes nothing.
        """
        before = self.world
        ids = [parse_ids(each) for each in (close, reopen, forget)]
        change = changed(before, visits, pois, *ids)
        arrays = self.arrays
        if not change.keeps_parameters(before):
            with thread_limit(self.threads), single_threaded_blas():
                arrays = self.fold_in(change)
        self.adopt(change.world, arrays, self.facts)
        return change.summary(before)

    def adopt(self, world: World, arrays: Arrays, facts: dict[str, Any]) -> Self:
        """Take on parameters, however they were learned, and drop all that was cached."""
        for name, array in arrays.items():
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                raise GeoIEError(
                    f"Training {self.name} diverged ({name} is not finite). "
                    "Lower the learning rate or raise the penalty."
                )
        self.__dict__ = self._fresh(world, arrays, facts).__dict__
        return self

    def clone(self, **changes: Any) -> Self:
        """Return an unfitted model like this one, with changes to its seed, threads or settings."""
        same = {"seed": self.seed, "threads": self.threads, **self.settings.model_dump()}
        return type(self)(**same | changes)

    def _fresh(self, world: World, arrays: Arrays, facts: dict[str, Any]) -> Self:
        model = self.clone()
        model._world, model.arrays, model.facts = world, arrays, facts
        return model

    def recommend(self, users: Any = None, k: int = 10, **keywords: Any) -> pl.DataFrame:
        """A table of user, rank, poi, score, what is known of the POI, and path.

        The other keywords are those of `Query`: visited, near, within_km, category, exclude,
        include_visited and unknown. With neither users nor visited, it lists for every user.
        """
        return self.answer(Query.parse(users=users, k=k, **keywords)).table()

    def answer(self, query: Query, rows: slice | None = None) -> Lists:
        """The lists as arrays, for all the people in the query or only some `rows` of them."""
        world = self.world
        histories = world.histories_for(query)
        users: Any = query.users
        if users is None:
            users = world.users if query.visited is None else [None]
        if rows is not None:
            histories, users = histories.slice_rows(rows), users[rows]
        k = min(query.k, len(world.catalogue))
        if histories.size * k > MOST_ROWS:
            raise GeoIEError(
                f"That is over {MOST_ROWS:,} rows in one table. Lower k, or take them in pieces "
                "from model.stream(geoie.Query(...))."
            )
        poi_filter = world.poi_filter.narrowed(query, world.catalogue)
        paths = self._paths(histories, query, poi_filter)
        with thread_limit(self.threads):
            top = self._top_by_path(histories, k, poi_filter, paths)
        return Lists(world, users, top, paths, None if query.near is None else poi_filter.centre)

    def stream(self, query: Query) -> Iterator[pl.DataFrame]:
        """The table of `recommend` in pieces of bounded size. There is at least one."""
        people = self.world.histories_for(query).size
        size = max(ROWS_AT_ONCE // min(query.k, len(self.world.catalogue)), 1)
        for rows in slices(people, size) or [slice(0, 0)]:
            yield self.answer(query, rows).table()

    def _paths(self, histories: Histories, query: Query, poi_filter: PoiFilter) -> np.ndarray:
        paths = usual_paths(histories.starts)
        if query.visited:
            if not self.serves_new_users:
                raise GeoIEError(
                    f"The model {self.name} serves only the visits that it was trained on. "
                    "For a list of visited POIs use ranker or geoie."
                )
            if len(histories.pois):
                paths[:] = NEW_USER if histories.users[0] == NOBODY else FRESH_VISITS
        if query.near is not None:
            paths[poi_filter.travellers(histories)] = TRAVELLER
        return paths

    def _top_by_path(
        self, histories: Histories, k: int, poi_filter: PoiFilter, paths: np.ndarray
    ) -> TopK:
        ways = {POPULAR: self._top_popular, TRAVELLER: self.top_for_travellers}
        taken = set(paths.tolist())
        if len(taken) == 1:
            return ways.get(taken.pop(), self.top)(histories, k, poi_filter)
        top = TopK.empty(histories.size, k)
        for path in taken:
            rows = np.flatnonzero(paths == path)
            top.put(rows, ways.get(path, self.top)(histories.take(rows), k, poi_filter))
        return top

    def _top_popular(self, histories: Histories, k: int, poi_filter: PoiFilter) -> TopK:
        one, top = TopK.empty(1, k), TopK.empty(histories.size, k)
        select_top_k(self.world.visitors[None], histories.slice_rows(slice(0, 1)), poi_filter, one)
        top.put(slice(None), one)
        return top

    def save(self, path: str | PathLike[str]) -> None:
        """One file that opens without the data. The old file stays whole if this fails."""
        manifest = {
            "model": self.name,
            "seed": self.seed,
            "settings": self.settings.model_dump(mode="json"),
            "facts": self.facts,
        }
        arrays = model_file.prefixed("world", self.world.to_arrays())
        model_file.write(path, manifest, arrays | model_file.prefixed("model", self.arrays))

    @classmethod
    def restore(cls, manifest: Mapping[str, Any], arrays: Arrays, threads: int | None) -> Self:
        """The inverse of `save`."""
        model = cls(seed=manifest["seed"], threads=threads, **manifest["settings"])
        world = World.from_arrays(model_file.unprefixed("world", arrays))
        return model._fresh(world, model_file.unprefixed("model", arrays), manifest["facts"])
