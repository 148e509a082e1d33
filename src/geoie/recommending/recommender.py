"""The fitted state of a model, and the steps that take a query to its answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from geoie.core.explaining import Explainer
from geoie.core.query import Query
from geoie.core.request import REACH_KM, Request
from geoie.core.scorer import MomentAnswerer, PopularityScorer, Scorer
from geoie.core.top_k import NO_POI, TopK
from geoie.errors import GeoIEError
from geoie.recommending.explanations import Explained, explained
from geoie.recommending.paths import POPULAR, TRAVELLER, paths_of
from geoie.recommending.requests import build_request
from geoie.recommending.results import Lists
from geoie.recommending.world import World
from geoie.runtime.threads import slices, thread_limit
from geoie.storage.arrays import Arrays

ROWS_AT_ONCE = 1 << 18
MAX_ROWS = 100_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Recommender:
    """One version of a fitted model. It never changes, so a query can never see two versions."""

    name: str
    world: World
    arrays: Arrays
    facts: dict[str, Any]
    scorer: Scorer
    moment_scorer: (
        MomentAnswerer | None
    )  # for requests with a time, or with a position and no radius
    serves_new_users: bool

    @property
    def uses_time(self) -> bool:
        """Whether a query's `at` changes the scores."""
        return self.moment_scorer is not None and len(self.world.events.times) > 0

    def answer(self, query: Query, threads: int | None, rows: slice | None = None) -> Lists:
        """Return the lists of all people in the query, or of only some `rows` of them."""
        request = self._request(query, rows)
        users: Any = query.users
        if users is None:
            users = self.world.users if query.visited is None else [None]
        if rows is not None:
            users = users[rows]
        k = min(query.k, len(self.world.catalogue))
        if request.histories.size * k > MAX_ROWS:
            raise GeoIEError(
                f"That is over {MAX_ROWS:,} rows in one table. Lower k, or take them in pieces "
                "from model.stream(geoie.Query(...))."
            )
        paths = paths_of(request)
        with thread_limit(threads):
            top = self._top_k(request, paths, k)
        return Lists(self.world, users, top, paths, request.position, _why_empty(query, top))

    def stream(self, query: Query, threads: int | None) -> Iterator[Lists]:
        """Yield the query's lists in pieces of bounded size. There is at least one piece."""
        people = len(self.world.users) if query.visited is None else 1
        people = people if query.users is None else len(query.users)
        size = max(ROWS_AT_ONCE // min(query.k, len(self.world.catalogue)), 1)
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
        explanation = scorer.explain(request, row, min(query.k, len(self.world.catalogue)))
        return explained(self.world, request.histories.pois, row, explanation)

    def _request(self, query: Query, rows: slice | None = None) -> Request:
        if query.visited and not self.serves_new_users:
            raise GeoIEError(
                f"The model {self.name} serves only the visits that it was trained on. "
                "For a list of visited POIs use ranker or geoie."
            )
        if query.at is not None and not len(self.world.events.times):
            raise GeoIEError(
                "This model cannot use `at`: the visits that it learned from have no times."
            )
        if query.at is not None and self.moment_scorer is None:
            raise GeoIEError(
                f"This {self.name} model cannot use `at`. Train the default model, ranker, with "
                "this release."
            )
        weighs_nearness = self.moment_scorer is not None and self.moment_scorer.weighs_nearness
        return build_request(self.world, query, weighs_nearness, rows)

    def _top_k(self, request: Request, paths: np.ndarray, k: int) -> TopK:
        """Retrieve and score, with one call of a scorer for the people on each path."""
        distinct = set(paths.tolist())
        if len(distinct) == 1:
            scorer, request = self._route(request, distinct.pop())
            return scorer.top_k(request, k)
        top = TopK.empty(len(paths), k)
        for path in distinct:
            rows = np.flatnonzero(paths == path)
            top.put(rows, self._top_k(request.take(rows), paths[rows], k))
        return top

    def _route(self, request: Request, path: int) -> tuple[Scorer, Request]:
        """Return the scorer for people on this path, and the request as it should see it."""
        if self.moment_scorer is not None and request.is_moment:
            return self.moment_scorer, request
        if path == POPULAR:
            return PopularityScorer(self.world.public.visitors), request
        return self.scorer, request._replace(travelling=True) if path == TRAVELLER else request


def _why_empty(query: Query, top: TopK) -> str | None:
    """Return a note for an answer that lists nothing near a position."""
    if query.near is None or not top.pois.size or top.pois[:, 0].max() != NO_POI:
        return None
    km = query.within_km or REACH_KM
    return f"Nothing to list: the model has no POI within {km:g} km of there that the query allows."
