"""The fitted state of a model, and the steps that take a query to its answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from geoie.core.query import Query
from geoie.core.request import Request
from geoie.core.scorer import Explainer, PopularityScorer, Scorer
from geoie.core.top_k import TopK
from geoie.errors import GeoIEError
from geoie.recommending.paths import POPULAR, TRAVELLER, paths_of
from geoie.recommending.requests import build_request
from geoie.recommending.results import Lists, explanation_table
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
    serves_new_users: bool

    def answer(self, query: Query, threads: int | None, rows: slice | None = None) -> Lists:
        """Return the lists of all people in the query, or of only some `rows` of them."""
        request = self._request(query)
        users: Any = query.users
        if users is None:
            users = self.world.users if query.visited is None else [None]
        if rows is not None:
            request = request._replace(histories=request.histories.slice_rows(rows))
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
        return Lists(self.world, users, top, paths, request.position)

    def stream(self, query: Query, threads: int | None) -> Iterator[pl.DataFrame]:
        """Yield the query's table in pieces of bounded size. There is at least one piece."""
        people = self._request(query).histories.size
        size = max(ROWS_AT_ONCE // min(query.k, len(self.world.catalogue)), 1)
        for rows in slices(people, size) or [slice(0, 0)]:
            yield self.answer(query, threads, rows).table()

    def explain(self, query: Query, poi: str) -> pl.DataFrame:
        """Split the score that `poi` has for the one person in the query."""
        if not isinstance(self.scorer, Explainer):
            raise GeoIEError(
                f"The model {self.name} serves lists only. For reasons, train ranker or geoie."
            )
        if len(query.users or ()) != 1 and query.visited is None:
            raise GeoIEError("Say for whom: give one user, or visited POIs.")
        request, row = self._request(query), self.world.catalogue.row(poi)
        scorer, request = self._route(request, paths_of(request)[0])
        assert isinstance(scorer, Explainer)
        explanation = scorer.explain(request, row, min(query.k, len(self.world.catalogue)))
        return explanation_table(self.world.catalogue, request.histories.pois, row, explanation)

    def _request(self, query: Query) -> Request:
        if query.visited and not self.serves_new_users:
            raise GeoIEError(
                f"The model {self.name} serves only the visits that it was trained on. "
                "For a list of visited POIs use ranker or geoie."
            )
        return build_request(self.world, query)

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
        if path == POPULAR:
            return PopularityScorer(self.world.public.visitors), request
        return self.scorer, request._replace(travelling=True) if path == TRAVELLER else request
