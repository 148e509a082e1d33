"""The fitted state of a model, and the steps that take a query to its answer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from geoie.core.explaining import Explainer
from geoie.core.query import Query
from geoie.core.request import REACH_KM, Request
from geoie.core.rules import NO_RULES
from geoie.core.scorer import CandidateScorer, MomentAnswerer, PopularityScorer, Scorer
from geoie.core.top_k import NO_POI, TopK
from geoie.errors import GeoIEError
from geoie.recommending.arranging import Arrangement, arranged
from geoie.recommending.audience import AudienceFinder
from geoie.recommending.explanations import Explained, explained
from geoie.recommending.paths import POPULAR, TRAVELLER, paths_of
from geoie.recommending.requests import build_request, candidate_rows, people_of
from geoie.recommending.results import Lists, attribute_columns
from geoie.recommending.similar import SimilarScorer
from geoie.recommending.world import World
from geoie.runtime.threads import slices, thread_limit
from geoie.storage.arrays import Arrays

ROWS_AT_ONCE = 1 << 18
MAX_ROWS = 100_000_000
# It takes a request, k, and the only POIs to consider or None for all.
Retrieve = Callable[[Request, int, np.ndarray | None], TopK]


@dataclass(frozen=True, eq=False, repr=False)
class Recommender:
    """One version of a fitted model. It never changes, so a query can never see two versions."""

    name: str
    world: World
    arrays: Arrays
    facts: dict[str, Any]
    scorer: Scorer
    moment_scorer: MomentAnswerer | None
    serves_new_users: bool

    @property
    def uses_time(self) -> bool:
        """Whether a query's `at` changes the scores."""
        return self.moment_scorer is not None and len(self.world.events.times) > 0

    def answer(self, query: Query, threads: int | None, rows: slice | None = None) -> Lists:
        """Return the lists of all people in the query, or of only some `rows` of them."""
        request, users = self._request(query, rows), people_of(self.world, query, rows)
        if request.histories.size * self._depth(query) > MAX_ROWS:
            raise GeoIEError(
                f"That is over {MAX_ROWS:,} rows in one table. Lower k, or take them in pieces "
                "from model.stream(geoie.Query(...))."
            )
        how = Arrangement.of(query, self.world.rules)
        with thread_limit(threads):
            return self._lists(query, request, self._by_path, how, users)

    def similar(self, query: Query) -> pl.DataFrame:
        """List the POIs that are most like the one in `query.visited`.

        Of the standing rules only the filters apply, as a cap would defeat the purpose.
        """
        assert query.visited
        poi = self._public_row(query.visited[0].poi)
        if query.at is not None and not self.world.catalogue.has_opening_hours:
            raise GeoIEError(
                "Here `at` only leaves out closed POIs, and these have no opening_hours."
            )
        request = build_request(self.world, query, uses_time=False)
        how = Arrangement.of(query, NO_RULES)

        def by_likeness(request: Request, k: int, candidates: np.ndarray | None) -> TopK:
            return _among(self._similar_scorer, candidates).top_k(request, k)

        lists = self._lists(query, request, by_likeness, how, [None])
        if lists.position is None:
            lists = replace(lists, position=self.world.catalogue.points[poi])
        _, rank, ids, *details, _ = lists.table().get_columns()
        return pl.DataFrame([ids, rank, *details])

    def audience(self, poi: str, k: int) -> pl.DataFrame:
        return self._audience_finder.table(self._public_row(poi), k)

    def stream(self, query: Query, threads: int | None) -> Iterator[Lists]:
        """Yield the query's lists in pieces of bounded size. There is at least one piece."""
        people = len(self.world.users) if query.visited is None else 1
        people = people if query.users is None else len(query.users)
        size = max(ROWS_AT_ONCE // self._depth(query), 1)
        for rows in slices(people, size) or [slice(0, 0)]:
            yield self.answer(query, threads, rows)

    def explain(self, query: Query, poi: str) -> Explained:
        """Split the score that `poi` has for the one person in the query."""
        if len(query.users or ()) != 1 and query.visited is None:
            raise GeoIEError("Say for whom: give one user, or visited POIs.")
        request, row = self._request(query), self.world.catalogue.row(poi)
        scorer, request = self._route(request, paths_of(request)[0])
        if not (isinstance(self.scorer, Explainer) and isinstance(scorer, Explainer)):
            raise GeoIEError(
                f"The model {self.name} serves lists only. For reasons, train ranker or geoie."
            )
        explanation = scorer.explain(request, row)
        if "ranker" in explanation.others and row in (top := self.answer(query, None).top).pois:
            # Past its shortlist, a two-stage model lists a POI with the first stage's score.
            total = explanation.visits.sum() + sum(explanation.others.values())
            explanation.others["ranker"] += float(top.scores[top.pois == row][0] - total)
        described = explained(self.world, request.histories.pois, row, explanation)
        if self.world.closed[row]:
            return described._replace(sentence="This place has closed.")
        if row in request.histories.pois and not request.is_moment:
            return described._replace(sentence="You have been here before.")
        return described

    def _request(self, query: Query, rows: slice | None = None) -> Request:
        if query.visited and not self.serves_new_users:
            raise GeoIEError(
                f"The model {self.name} serves only the visits that it was trained on. "
                "For a list of visited POIs use ranker or geoie."
            )
        if query.at is not None and not (self.uses_time or self.world.catalogue.has_opening_hours):
            if not len(self.world.events.times):
                raise GeoIEError(
                    "This model cannot use `at`: the visits that it learned from have no times."
                )
            raise GeoIEError(
                f"This {self.name} model cannot use `at`. Train a new ranker, which is the default "
                "model."
            )
        weighs_nearness = self.moment_scorer is not None and self.moment_scorer.weighs_nearness
        return build_request(self.world, query, weighs_nearness, rows, self.uses_time)

    def _depth(self, query: Query) -> int:
        return min(query.offset + query.k, len(self.world.catalogue))

    def _lists(
        self, query: Query, request: Request, retrieve: Retrieve, how: Arrangement, users: Any
    ) -> Lists:
        """Retrieve and score, apply the rules, and cut out the query's page."""
        world, page = self.world, np.s_[:, query.offset :]
        attributes = attribute_columns(world.catalogue, query.columns or ())
        candidates = None if query.candidates is None else candidate_rows(world, query)
        selection = world.selector.select(query, query.unknown == "error")
        top, promoted = arranged(
            lambda block, k: retrieve(block, k, candidates),
            request,
            self._depth(query),
            how,
            world,
            selection,
        )
        note = _why_empty(query, top)
        if query.offset:
            top = TopK(top.pois[page].copy(), top.scores[page].copy())
            promoted = None if promoted is None else promoted[page]
        paths, position = paths_of(request), request.position
        return Lists(world, users, top, paths, position, note, query.offset, promoted, attributes)

    def _public_row(self, poi: str) -> int:
        row = self.world.catalogue.row(poi)
        if self.world.homes[row]:
            raise GeoIEError("That POI is a home, and the answer would tell where it is.")
        return row

    @cached_property
    def _similar_scorer(self) -> SimilarScorer:
        return SimilarScorer(self.world)

    @cached_property
    def _audience_finder(self) -> AudienceFinder:
        return AudienceFinder(self.world)

    def _by_path(self, request: Request, k: int, candidates: np.ndarray | None) -> TopK:
        """Retrieve and score, with one call of a scorer for the people on each path."""
        paths = paths_of(request)
        distinct = set(paths.tolist())
        if len(distinct) == 1:
            scorer, request = self._route(request, distinct.pop())
            return _among(scorer, candidates).top_k(request, k)
        top = TopK.empty(len(paths), k)
        for path in distinct:
            rows = np.flatnonzero(paths == path)
            top.put(rows, self._by_path(request.take(rows), k, candidates))
        return top

    def _route(self, request: Request, path: int) -> tuple[Scorer, Request]:
        """Return the scorer for people on this path, and the request as it should see it."""
        if self.moment_scorer is not None and request.is_moment:
            return self.moment_scorer, request
        if path == POPULAR:
            return PopularityScorer(self.world.public.visitors), request
        return self.scorer, request._replace(travelling=True) if path == TRAVELLER else request


def _among(scorer: Scorer, candidates: np.ndarray | None) -> Scorer:
    return scorer if candidates is None else CandidateScorer(scorer, candidates)


def _why_empty(query: Query, top: TopK) -> str | None:
    """Return a note for an answer that lists nothing for anybody."""
    if not top.pois.size or top.pois[:, 0].max() != NO_POI:
        return None
    if query.near is None:
        return "Nothing to list: the model has no POI that the query and the standing rules allow."
    km = query.within_km or REACH_KM
    return f"Nothing to list: the model has no POI within {km:g} km of there that the query allows."
