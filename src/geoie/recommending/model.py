"""`Model`: the class that users call, and that the author of a new model subclasses."""

import copy
import logging
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
import polars as pl

from geoie.core.moments import Moment
from geoie.core.query import Id, IdList, Query, VisitList, parse_ids
from geoie.core.rules import RulesSource
from geoie.core.scorer import ExhaustiveMomentScorer, ExhaustiveScorer, MomentAnswerer, Scorer
from geoie.core.settings import Settings
from geoie.data.histories import Histories
from geoie.data.local_time import local_minutes
from geoie.data.visits import Visits
from geoie.errors import GeoIEError
from geoie.recommending import saving
from geoie.recommending.merging import Counts
from geoie.recommending.recommender import Recommender
from geoie.recommending.requests import parse_query
from geoie.recommending.results import Lists
from geoie.recommending.updating import Change, apply_update, decide, read_update, reopened
from geoie.recommending.world import World
from geoie.runtime.files import check_writable
from geoie.runtime.forking import refuse_after_fork
from geoie.runtime.threads import single_threaded_blas, thread_limit
from geoie.storage.arrays import Arrays
from geoie.storage.model_file import checksum_of

log = logging.getLogger("geoie")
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
    # The cached properties that closing a POI or changing the rules leaves as they are.
    derived_from_arrays: ClassVar[tuple[str, ...]] = ()

    settings: Any
    arrays: Arrays  # what `learn` returned
    facts: dict[str, Any]  # what training chose or measured, as JSON values
    full_world: World  # with visits to private POIs, which must serve only those who made them

    def __init__(self, *, seed: int = 0, threads: int | None = None, **settings: Any) -> None:
        if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
            raise GeoIEError(f"The seed must be a whole number from 0 to {2**32 - 1}.")
        self.seed, self.threads = int(seed), threads
        self.settings = self.settings_type.parse(settings, self.name)
        self.arrays, self.facts = {}, {}
        self._world: World | None = None
        self._recommender: Recommender | None = None
        self._provenance, self._derived = saving.Provenance(), dict[str, Any]()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join([f'seed={self.seed}', str(self.settings)])})"

    # What a subclass writes. These run on a private copy whose `world` and `arrays` never change,
    # and whose `world` has no visits to private POIs.

    def learn(self, visits: Visits) -> Arrays:
        """Train, and return the arrays that `score` needs. `self.world` is already set."""
        raise NotImplementedError

    def score(self, histories: Histories) -> np.ndarray:
        """Return a matrix of people by all POIs, higher being better. No history is empty."""
        raise NotImplementedError

    def score_moment(self, moment: Moment) -> np.ndarray:
        """Return one person's score for every POI at a time. Write this to make use of `at`."""
        raise NotImplementedError

    def make_scorer(self) -> Scorer:
        """Return the object that answers requests. Override it to avoid scoring every POI."""
        return ExhaustiveScorer(self.score, self.world.visitors, self.full_world.private)

    def make_moment_scorer(self) -> MomentAnswerer | None:
        """Return the scorer of requests with a time or a standing position, if there is one."""
        if type(self).score_moment is Model.score_moment:
            return None
        events, catalogue = self.full_world.events, self.full_world.catalogue
        return ExhaustiveMomentScorer(self.score_moment, events, local_minutes(events, catalogue))

    def updated_arrays(self, change: Change) -> Arrays:
        """Return the arrays for `change.world`, whose users and POIs have new row numbers.

        Learn only from `change.world.public`.
        """
        if self.arrays:
            raise GeoIEError(
                f"The model {self.name} can only close and reopen POIs. To add or remove "
                "anything, train it again, or use ranker or geoie. To keep an older file's "
                "deletions, give it to fit as carry_from."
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

    def fit(
        self,
        visits: Any,
        *,
        rules: RulesSource | None = None,
        carry_from: saving.Paths = (),
        fresh: bool = False,
    ) -> Self:
        """Train on the visits. If training fails, the model stays as it was.

        A model that is fitted again keeps its deletions, closed POIs and standing rules.

        Args:
            visits: The result of `geoie.read`, or any file or frame that it reads.
            rules: New standing rules for every list: a TOML file, or a dict with the same keys.
            carry_from: A model file whose deletions, closed POIs and rules apply to this model too.
            fresh: Whether to drop this model's own deletions, closed POIs and rules.

        Returns:
            This model.

        Example:
            >>> model = geoie.create("rp3beta").fit(geoie.synthetic_city())
        """
        refuse_after_fork("fit")
        if not isinstance(visits, Visits):
            from geoie.data.reading import read

            visits = read(visits)
        return self.fit_with(World.of(visits).with_rules(rules), carry_from=carry_from, fresh=fresh)

    def recommend(
        self,
        users: IdList | None = None,
        k: int = 10,
        *,
        visited: VisitList | None = None,
        at: datetime | str | None = None,
        near: Sequence[float] | None = None,
        within_km: float | None = None,
        category: IdList | None = None,
        exclude_category: IdList | None = None,
        where: Mapping[str, Any] | None = None,
        exclude: IdList | None = None,
        skip: Any = None,
        candidates: IdList | None = None,
        include_visited: bool = False,
        max_per_category: int | None = None,
        novelty: float | None = None,
        offset: int = 0,
        columns: IdList | None = None,
        unknown: Literal["error", "ignore"] = "error",
    ) -> pl.DataFrame:
        """List the best POIs for some users, for a new person, or for every user.

        Args:
            users: Whose lists to give. With neither this nor `visited`, every user gets one.
            k: The length of each list.
            visited: A new person's visits, or the latest visits of the one user named, oldest
                first. Each is a POI's id, or `{"poi": id, "time": time}`.
            at: When they want to go: a datetime, an ISO 8601 time or "now". POIs that are
                closed then are left out, and `ranker` scores for that time.
            near: The latitude and longitude where they are. Nearer POIs rank higher.
            within_km: Search the area within this distance of `near`, with no favour to its centre.
            category: Only POIs of any of these categories are listed. A * stands for any text.
            exclude_category: POIs of any of these categories are left out.
            where: Maps columns of the POI table to a value, a list of values, or a range such as
                `{"min": 1, "max": 2}`.
            exclude: POIs to leave out.
            skip: A frame or file with the columns user and poi: what to leave out for whom.
            candidates: The only POIs to consider. The other filters still apply to them.
            include_visited: Whether POIs that the person has visited may be listed.
            max_per_category: The most POIs of one main category in a list, or 0 for no limit.
            novelty: From 0 to 1: how far less visited POIs move up.
            offset: The number of ranks before this page.
            columns: Further columns of the POI table to return.
            unknown: With "ignore", an unknown user has no history, and unknown POIs and categories
                are dropped.

        Returns:
            A table of user, rank, poi, score, the POI's details and path.

        Example:
            >>> model.recommend(visited=["p0003", "p0009"], category="Cafe", k=2)["category"][0]
            'Cafe'
        """
        given = {name: value for name, value in locals().items() if value is not None}
        del given["self"]
        return _table(self.answer(parse_query(given)))

    def similar(
        self,
        poi: Id,
        k: int = 10,
        *,
        at: datetime | str | None = None,
        near: Sequence[float] | None = None,
        within_km: float | None = None,
        category: IdList | None = None,
        exclude_category: IdList | None = None,
        where: Mapping[str, Any] | None = None,
        exclude: IdList | None = None,
        candidates: IdList | None = None,
        max_per_category: int | None = None,
        novelty: float | None = None,
        offset: int = 0,
        columns: IdList | None = None,
        unknown: Literal["error", "ignore"] = "error",
    ) -> pl.DataFrame:
        """List the POIs that are most like this one: the same kind, the same crowd, and close by.

        The keywords are those of `recommend`, but `at` only leaves out the POIs that are closed.

        Returns:
            A table of poi, rank, score, the POI's details and its distance from `poi` or `near`.

        Example:
            >>> model.similar("p0007", k=3, category="Cafe")["rank"].to_list()
            [1, 2, 3]
        """
        given = {name: value for name, value in locals().items() if name not in ("self", "poi")}
        return self.recommender.similar(Query.parse(visited=[poi], **given))

    def audience(self, poi: Id, k: int = 100) -> pl.DataFrame:
        """List the k users who are likeliest to visit a POI for the first time.

        The result says where people go, so guard it as you would their histories.

        Returns:
            A table of user, rank and score. A score estimates the chance that this user is the
            POI's next new visitor among the model's users.

        Example:
            >>> model.audience("p0007", k=50).columns
            ['user', 'rank', 'score']
        """
        return self.recommender.audience(str(poi), Query.parse(k=k).k)

    def answer(self, query: Query, rows: slice | None = None) -> Lists:
        """Return a query's lists as arrays, for all of its people or only some `rows` of them."""
        return self.recommender.answer(query, self.threads, rows)

    def stream(self, query: Query) -> Iterator[pl.DataFrame]:
        """Yield the table of `recommend` in pieces of bounded size, all from one model version.

        Example:
            >>> sum(len(piece) for piece in model.stream(geoie.Query(k=5)))
            5000
        """
        return map(_table, self.recommender.stream(query, self.threads))

    def explain(
        self,
        poi: Id,
        user: Id | None = None,
        visited: VisitList | None = None,
        near: Sequence[float] | None = None,
        **query: Any,
    ) -> pl.DataFrame:
        """Split a POI's score into shares that sum to it. It needs `ranker` or a GeoIE model.

        Args:
            poi: The POI to explain.
            user, visited, near: The person and the position, as they were given to `recommend`.
            **query: Any other arguments that were given to `recommend`.

        Returns:
            A table with a `part`, its `share` and its `reason` in words in each row.

        Example:
            >>> best = ranker.recommend("u001").row(0, named=True)
            >>> shares = ranker.explain(best["poi"], user="u001")["share"]
            >>> abs(shares.sum() - best["score"]) < 1e-4
            True
        """
        query |= {"visited": visited, "near": near}
        return self.recommender.explain(_query_of_one(user, query), str(poi)).table

    def why(self, poi: Id, user: Id | None = None, **query: Any) -> str:
        """Give the strongest reasons of `explain` as one sentence, addressed to the person.

        It takes the arguments of `explain`.

        Example:
            >>> sentence = ranker.why("p0007", user="u001", at="2025-01-03T20:00")
        """
        return self.recommender.explain(_query_of_one(user, query), str(poi)).sentence

    def update(
        self,
        visits: Any = None,
        *,
        pois: Any = None,
        close: IdList = (),
        reopen: IdList = (),
        forget: IdList = (),
        rules: RulesSource | None = None,
        counts: Counts | None = None,
        unknown: Literal["error", "ignore"] = "error",
    ) -> dict[str, int]:
        """Add visits and POIs, close or reopen POIs, and forget users, without training again.

        Repeating an update changes nothing. Queries on other threads get either the old model's
        answer or the new one's.

        Args:
            visits: New visits, from `geoie.read` or as any source that it reads. A source may be
                empty, and needs no positions for known POIs. Visits already added are ignored.
            pois: New or corrected POIs, from `geoie.read_pois` or as any source that it reads.
            close: POIs to keep out of all lists.
            reopen: Closed POIs to list again.
            forget: Users to remove. Their visits up to now can never be added again.
            rules: Standing rules in place of the model's, as in `fit`. An empty dict removes them.
            counts: For visits without times: "add" if all are new, or "total" if they are running
                totals. By default they are added, unless they look like running totals.
            unknown: With "ignore", closures and deletions are recorded for unknown ids too.

        Returns:
            Counts of what changed and of the visits that were ignored, and the POIs now closed.

        Example:
            >>> model.update(close="p0012", forget="u007")["forgotten_users"]
            1
        """
        refuse_after_fork("update")
        if counts not in (None, "add", "total") or unknown not in ("error", "ignore"):
            raise GeoIEError("counts must be 'add' or 'total', and unknown 'error' or 'ignore'.")
        close, reopen, forget = (parse_ids(each) for each in (close, reopen, forget))
        with _update_lock:
            world = self.recommender.world
            visits, pois = read_update(world, visits, pois)
            decisions = decide(world, visits, pois, close, reopen, forget, unknown == "error")
            change = apply_update(world, decisions, visits, reopened(world, pois, reopen), counts)
            change = replace(change, world=change.world.with_rules(rules))
            # A floor that is in force stays so, even if deletions leave only a few users.
            if world.min_visitors < self.settings.min_visitors:
                change = replace(change, world=change.world.with_floor(self.settings.min_visitors))
            self._apply(change)
            self._provenance.updated = True
        if pois is not None and (note := change.world.opening_hours_note()):
            log.warning("%s", note)
        summary = change.summary()
        if any(change.ignored.values()):
            log.warning(
                "Ignored %(ignored_known_visits)d visits that the model already has, and "
                "%(ignored_deleted_visits)d by forgotten users.",
                summary,
            )
        return summary

    def save(self, path: str | PathLike[str], *, fresh: bool = False) -> None:
        """Write one file that `geoie.load` opens. If this fails, an older file stays whole.

        It replaces only a model file. The new file keeps the old one's deletions and, if this
        model was newly fitted, its closed POIs.

        Args:
            path: The file to write.
            fresh: Whether to disregard the old file's deletions and closed POIs.

        Example:
            >>> model.save("city.geoie")
        """
        refuse_after_fork("save")
        target, model = check_writable(path), copy.copy(self)  # one version, whatever updates do
        own = model.recommender.world.decisions
        with saving.lock(target) if checksum_of(target) else nullcontext():
            kept = own if fresh else own.merged(self._provenance.decisions_to_keep(target))
            if kept != own:
                model._apply(apply_update(model.world, kept))
                log.warning("Kept from the old %s: %s.", path, kept.describe())
            checksum = saving.write(target, model.recommender, self.seed, self.settings)
        if kept == own:
            self._provenance.checksums[target] = checksum

    def clone(self, **changes: Any) -> Self:
        """Return an unfitted model like this one, with changes to its seed, threads or settings."""
        same = {"seed": self.seed, "threads": self.threads, **self.settings.model_dump()}
        return type(self)(**same | changes)

    # What loading and the cluster use.

    def fit_with(
        self,
        world: World,
        learn: Callable[[Self], Arrays] | None = None,
        carry_from: saving.Paths = (),
        fresh: bool = False,
    ) -> Self:
        """Fit to a world. `learn` replaces the call of `learn` on the private copy of the model."""
        provenance = saving.Provenance()
        decisions = provenance.carry_from(carry_from)
        if self._recommender and not fresh:
            decisions = decisions.merged(self._recommender.world.decisions)
        if world.decisions.rules:
            decisions = decisions._replace(rules=None)
        if any(decisions):
            log.info("Carrying over from the earlier model: %s.", decisions.describe())
        decisions = world.decisions.merged(decisions)
        world = apply_update(world, decisions).world.with_floor(self.settings.min_visitors)
        if note := world.opening_hours_note():
            log.warning("%s", note)
        self._check_can_learn(world)
        world.selector.check_rules(strict=False)
        if note := world.privacy_note(self.settings.min_visitors):
            log.info("%s", note)
        learner = self.bound_to(world, {}, {})
        # Divergence is reported once below, so NumPy need not warn of each overflow on the way.
        with thread_limit(self.threads), single_threaded_blas(), np.errstate(all="ignore"):
            arrays = learn(learner) if learn else learner.learn(world.public.to_visits())
        for name, array in arrays.items():
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                raise GeoIEError(
                    f"Training {self.name} diverged ({name} is not finite). "
                    "Lower the learning rate or raise the penalty."
                )
        self._set_state(world, arrays, learner.facts)
        self._provenance = provenance
        return self

    def restore(self, saved: saving.Saved, path: Path, floor_changed: bool) -> Self:
        """Take on the contents of a model file, and apply this model's privacy floor to them."""
        manifest, world, arrays = saved
        self.bound_to(world, arrays, manifest.facts).check_arrays()
        self._set_state(world, arrays, manifest.facts)
        if floor_changed:
            self._apply(Change(world, world.with_floor(self.settings.min_visitors)))
        self._provenance = saving.Provenance({path: manifest.checksum}, loaded_from=path)
        return self

    def bound_to(self, world: World, arrays: Arrays, facts: dict[str, Any]) -> Self:
        """Return a private copy that holds this data, on which a subclass's methods can run."""
        bound = self.clone()
        bound._world, bound.full_world, bound.arrays, bound.facts = (
            world.public,
            world,
            arrays,
            facts,
        )
        return bound

    def _check_can_learn(self, world: World) -> None:
        if not len(world.histories.pois):
            raise GeoIEError("There are no visits to learn from.")
        if self.needs_times and not len(world.events.times):
            raise GeoIEError(f"The model {self.name} needs times, and these visits have none.")
        if not len(world.public.histories.pois):
            raise GeoIEError(
                f"Every visited POI is a home or has fewer than {world.min_visitors} visitors, so "
                "there is nothing to learn from. Use more visits, or set min_visitors lower."
            )

    def _apply(self, change: Change) -> None:
        """Move to the world after a change, with new arrays if they depend on what changed."""
        state = self.recommender
        arrays = state.arrays
        # A model that cannot update is still safe under a new floor, through `ExhaustiveScorer`.
        can_update = type(self).updated_arrays is not Model.updated_arrays
        if change.affects_learning or (can_update and change.affects_privacy):
            with thread_limit(self.threads), single_threaded_blas():
                arrays = self.bound_to(state.world, arrays, state.facts).updated_arrays(change)
        unchanged = change.keeps_the_data and arrays is state.arrays
        self._set_state(change.world, arrays, state.facts, self._derived if unchanged else {})

    def _set_state(
        self, world: World, arrays: Arrays, facts: dict[str, Any], derived: Mapping[str, Any] = {}
    ) -> None:
        """Replace the fitted state in one step. `derived` has cached properties that still hold."""
        world.selector.check_rules(strict=False)
        bound = self.bound_to(world, arrays, facts)
        vars(bound).update(derived)
        scorers = bound.make_scorer(), bound.make_moment_scorer()
        fresh = self.bound_to(world, arrays, facts)
        fresh._world, fresh._provenance = world, self._provenance
        fresh._derived = {n: v for n, v in vars(bound).items() if n in self.derived_from_arrays}
        fresh._recommender = Recommender(
            self.name, world, arrays, facts, *scorers, self.serves_new_users
        )
        self.__dict__ = fresh.__dict__  # this also drops a subclass's cached properties


def _query_of_one(user: Id | None, keywords: dict[str, Any]) -> Query:
    return parse_query(keywords | ({} if user is None else {"users": [user]}))


def _table(lists: Lists) -> pl.DataFrame:
    if lists.note:
        log.warning("%s", lists.note)
    return lists.table()
