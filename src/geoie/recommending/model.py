"""`Model`: the class that users call, and that the author of a new model subclasses."""

import threading
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from typing import Any, ClassVar, Literal, Self

import numpy as np
import polars as pl

from geoie.core.query import Id, IdList, Query, parse_ids
from geoie.core.scorer import ExhaustiveScorer, Scorer
from geoie.core.settings import Settings
from geoie.data.catalogue import Catalogue
from geoie.data.histories import Histories
from geoie.data.visits import Visits
from geoie.errors import GeoIEError
from geoie.recommending import saving
from geoie.recommending.recommender import Recommender
from geoie.recommending.results import Lists
from geoie.recommending.updating import Change, apply_update
from geoie.recommending.world import World
from geoie.runtime.threads import single_threaded_blas, thread_limit
from geoie.storage.arrays import Arrays

# Two updates of one model at the same time would lose one of them.
_update_lock = threading.Lock()


class Model:
    """A recommender that can be fitted, queried, updated and saved.

    Get one from `geoie.create` or `geoie.load`. To add a model, subclass this, set `name` and write
    `learn` and `score`; docs/adding-a-model.md has an example.

    Args:
        seed: The same visits and seed give the same model.
        threads: The most cores that one call uses. The default is all of them.
        **settings: The fields of the model's `settings_type`.

    Example:
        >>> model = geoie.create("popular").fit(geoie.synthetic_city())
        >>> model.recommend(users=["u001"], k=3)["rank"].to_list()
        [1, 2, 3]
    """

    name: ClassVar[str]
    settings_type: ClassVar[type[Settings]] = Settings
    needs_times: ClassVar[bool] = False
    serves_new_users: ClassVar[bool] = True

    settings: Any
    arrays: Arrays  # what `learn` returned
    facts: dict[str, Any]  # what training chose or measured, as JSON values

    def __init__(self, *, seed: int = 0, threads: int | None = None, **settings: Any) -> None:
        if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
            raise GeoIEError(f"The seed must be a whole number from 0 to {2**32 - 1}.")
        self.seed, self.threads = int(seed), threads
        self.settings = self.settings_type.parse(settings, self.name)
        self.arrays, self.facts = {}, {}
        self._world: World | None = None
        self._recommender: Recommender | None = None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join([f'seed={self.seed}', str(self.settings)])})"

    # What a subclass writes. These run on a private copy whose `world` and `arrays` never change.

    def learn(self, visits: Visits) -> Arrays:
        """Train, and return the arrays that `score` needs. `self.world` is already set."""
        raise NotImplementedError

    def score(self, histories: Histories) -> np.ndarray:
        """Return a matrix of people by all POIs, higher being better. No history is empty."""
        raise NotImplementedError

    def make_scorer(self) -> Scorer:
        """Return the object that answers requests. Override it to avoid scoring every POI."""
        return ExhaustiveScorer(self.score, len(self.world.catalogue))

    def updated_arrays(self, change: Change) -> Arrays:
        """Return the arrays for `change.world`, whose users and POIs have new row numbers."""
        if self.arrays:
            raise GeoIEError(
                f"The model {self.name} can only close and reopen POIs. To add or remove "
                "anything, train it again, or use ranker or geoie."
            )
        return {}

    def check_arrays(self) -> None:
        """Raise ValueError if arrays from a file do not match the model's schema."""

    # What users call.

    @property
    def world(self) -> World:
        """The users, POIs and visits that the model holds."""
        return self._world or self.recommender.world

    @property
    def recommender(self) -> Recommender:
        """The current fitted state. `fit` and `update` replace it, and nothing changes it."""
        if self._recommender is None:
            raise GeoIEError("The model is not fitted. Call fit(visits), or use geoie.load(path).")
        return self._recommender

    def fit(self, visits: Visits) -> Self:
        """Train on the visits. If training fails, the model stays as it was.

        Args:
            visits: The result of `geoie.read`.

        Returns:
            This model.

        Example:
            >>> model = geoie.create("rp3beta").fit(geoie.synthetic_city())
        """
        if not isinstance(visits, Visits):
            raise GeoIEError("fit takes what geoie.read returns: call fit(geoie.read(source)).")
        return self.fit_with(World.of(visits), lambda learner: learner.learn(visits))

    def recommend(
        self,
        users: IdList | None = None,
        k: int = 10,
        *,
        visited: IdList | None = None,
        near: Sequence[float] | None = None,
        within_km: float | None = None,
        category: IdList | None = None,
        exclude: IdList | None = None,
        include_visited: bool = False,
        unknown: Literal["error", "ignore"] = "error",
    ) -> pl.DataFrame:
        """List the best POIs for some users, for a new person, or for every user.

        Args:
            users: Whose lists to give. With neither this nor `visited`, every user gets one.
            k: The length of each list.
            visited: A new person's POIs, or the latest visits of the one user named.
            near: A latitude and a longitude. Only POIs near this point are listed.
            within_km: The radius around `near`.
            category: Only POIs of any of these categories are listed.
            exclude: POIs to leave out.
            include_visited: Whether POIs that the person has visited may be listed.
            unknown: With "ignore", an unknown user has no history and unknown POIs are dropped.

        Returns:
            A table of user, rank, poi, score, the POI's details and path.

        Example:
            >>> model.recommend(visited=["p0003", "p0009"], category="Cafe", k=2)["category"][0]
            'Cafe'
        """
        query = Query.parse(
            users=users,
            k=k,
            visited=visited,
            near=near,
            within_km=within_km,
            category=category,
            exclude=exclude,
            include_visited=include_visited,
            unknown=unknown,
        )
        return self.answer(query).table()

    def answer(self, query: Query, rows: slice | None = None) -> Lists:
        """Return a query's lists as arrays, for all of its people or only some `rows` of them."""
        return self.recommender.answer(query, self.threads, rows)

    def stream(self, query: Query) -> Iterator[pl.DataFrame]:
        """Yield the table of `recommend` in pieces of bounded size, all from one model version.

        Example:
            >>> sum(len(piece) for piece in model.stream(geoie.Query(k=5)))
            5000
        """
        return self.recommender.stream(query, self.threads)

    def explain(
        self,
        poi: Id,
        user: Id | None = None,
        visited: IdList | None = None,
        near: Sequence[float] | None = None,
        **query: Any,
    ) -> pl.DataFrame:
        """Split a POI's score into shares that sum to it. It needs `ranker` or a GeoIE model.

        Args:
            poi: The POI to explain.
            user, visited, near: The person and the position, as they were given to `recommend`.
            **query: Any other arguments that were given to `recommend`.

        Returns:
            A table with a `part` and its `share` in each row: every past visit, then the rest.

        Example:
            >>> best = ranker.recommend("u001").row(0, named=True)
            >>> shares = ranker.explain(best["poi"], user="u001")["share"]
            >>> abs(shares.sum() - best["score"]) < 1e-4
            True
        """
        if user is not None:
            query["users"] = [user]
        return self.recommender.explain(Query.parse(visited=visited, near=near, **query), str(poi))

    def update(
        self,
        visits: Visits | None = None,
        *,
        pois: Catalogue | None = None,
        close: IdList = (),
        reopen: IdList = (),
        forget: IdList = (),
    ) -> dict[str, int]:
        """Add visits and POIs, close or reopen POIs, and forget users, without training again.

        Repeating an update changes nothing. Queries on other threads get either the old model's
        answer or the new one's.

        Args:
            visits: New visits, from `geoie.read`.
            pois: New or corrected POIs, from `geoie.read_pois`.
            close: POIs to keep out of all lists.
            reopen: Closed POIs to list again.
            forget: Users to remove.

        Returns:
            Counts of what changed.

        Example:
            >>> model.update(close="p0012", forget="u007")["forgotten_users"]
            1
        """
        ids = [parse_ids(each) for each in (close, reopen, forget)]
        with _update_lock:
            before = self.recommender
            change, arrays = apply_update(before.world, visits, pois, *ids), before.arrays
            if change.affects_learning(before.world):
                with thread_limit(self.threads), single_threaded_blas():
                    arrays = self.bound_to(before.world, arrays, before.facts).updated_arrays(
                        change
                    )
            self.set_state(change.world, arrays, before.facts)
        return change.summary(before.world)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file that `geoie.load` opens. If this fails, an older file stays whole.

        Example:
            >>> model.save("city.geoie")
        """
        saving.save(path, self.recommender, self.seed, self.settings)

    def clone(self, **changes: Any) -> Self:
        """Return an unfitted model like this one, with changes to its seed, threads or settings."""
        same = {"seed": self.seed, "threads": self.threads, **self.settings.model_dump()}
        return type(self)(**same | changes)

    # What loading and the cluster use.

    def fit_with(self, world: World, learn: Callable[[Self], Arrays]) -> Self:
        """Fit by calling `learn` on a private copy of this model that holds `world`."""
        if not len(world.histories.pois):
            raise GeoIEError("There are no visits to learn from.")
        if self.needs_times and not len(world.events.times):
            raise GeoIEError(f"The model {self.name} needs times, and these visits have none.")
        learner = self.bound_to(world, {}, {})
        # Divergence is reported once below, so NumPy need not warn of each overflow on the way.
        with thread_limit(self.threads), single_threaded_blas(), np.errstate(all="ignore"):
            arrays = learn(learner)
        for name, array in arrays.items():
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                raise GeoIEError(
                    f"Training {self.name} diverged ({name} is not finite). "
                    "Lower the learning rate or raise the penalty."
                )
        return self.set_state(world, arrays, learner.facts)

    def bound_to(self, world: World, arrays: Arrays, facts: dict[str, Any]) -> Self:
        """Return a private copy that holds this data, on which a subclass's methods can run."""
        copy = self.clone()
        copy._world, copy.arrays, copy.facts = world, arrays, facts
        return copy

    def set_state(self, world: World, arrays: Arrays, facts: dict[str, Any]) -> Self:
        """Replace the fitted state in one step."""
        scorer = self.bound_to(world, arrays, facts).make_scorer()
        fresh = self.bound_to(world, arrays, facts)
        fresh._recommender = Recommender(
            self.name, world, arrays, facts, scorer, self.serves_new_users
        )
        self.__dict__ = fresh.__dict__  # this also drops a subclass's cached properties
        return self
