"""`Model`: the class that users call, and that the author of a new model subclasses."""

import copy
import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime
from os import PathLike
from typing import Any, Literal, Self

import polars as pl

from geoie.core.query import Id, IdList, Query, VisitList, parse_ids
from geoie.core.rules import RulesSource
from geoie.data.visits import Visits
from geoie.errors import GeoIEError
from geoie.recommending import saving
from geoie.recommending.learner import Learner
from geoie.recommending.merging import Counts
from geoie.recommending.requests import parse_query
from geoie.recommending.results import Lists
from geoie.recommending.updating import apply_update, decide, read_update, reopened
from geoie.recommending.world import World
from geoie.runtime.files import check_writable
from geoie.runtime.forking import refuse_after_fork
from geoie.storage.model_file import checksum_of

log = logging.getLogger("geoie")
# Two updates of one model at the same time would lose one of them.
_update_lock = threading.Lock()


class Model(Learner):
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
        """List the POIs that are most like this one: of its kind, with its visitors, and close by.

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


def _query_of_one(user: Id | None, keywords: dict[str, Any]) -> Query:
    return parse_query(keywords | ({} if user is None else {"users": [user]}))


def _table(lists: Lists) -> pl.DataFrame:
    if lists.note:
        log.warning("%s", lists.note)
    return lists.table()
