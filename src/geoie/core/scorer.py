"""The protocols that a fitted model implements, and the scorer of models that score every POI."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from geoie.core.explaining import Explanation
from geoie.core.moments import Moment, each_moment, moments_of
from geoie.core.request import Request
from geoie.core.top_k import TopK, allowed_candidates, select_top_k, top_k_of_candidates
from geoie.data.events import Events
from geoie.data.histories import Histories
from geoie.runtime.threads import parallel_map, single_threaded_blas, slices

SCORES_AT_ONCE = 1 << 22
# A two-stage model holds a row of features for each pair of a person and a candidate.
CANDIDATES_AT_ONCE = 1 << 14


class Scorer(Protocol):
    """The read-only part of a fitted model that answers requests, from any number of threads."""

    def top_k(self, request: Request, k: int) -> TopK:
        """Retrieve and score each person's k best POIs among those that the filter allows.

        Short lists are padded with NO_POI. The result for a larger k must begin with that for a
        smaller.
        """

    def score(self, request: Request, candidates: np.ndarray) -> np.ndarray:
        """Score the given POIs, ignoring the filter. The result is (people, candidates)."""


class MomentAnswerer(Scorer, Protocol):
    """The scorer of requests that have a time."""

    # Whether it also takes a position without a radius as the place where the person stands.
    weighs_nearness: ClassVar[bool]


@dataclass(frozen=True)
class ExhaustiveMomentScorer:
    """Answers requests with a time by scoring all POIs, for one person after another."""

    weighs_nearness: ClassVar[bool] = False
    score_all: Callable[[Moment], np.ndarray]
    events: Events
    event_minutes: np.ndarray

    def top_k(self, request: Request, k: int) -> TopK:
        top = TopK.empty(request.histories.size, k)
        for row, moment in enumerate(self._moments(request)):
            scores = np.ascontiguousarray(self.score_all(moment), np.float32)[None]
            poi_filter = request.poi_filter.take(np.array([row]))
            select_top_k(scores, moment.history, poi_filter, top.slice_rows(slice(row, row + 1)))
        return top

    def score(self, request: Request, candidates: np.ndarray) -> np.ndarray:
        rows = [self.score_all(moment)[candidates] for moment in self._moments(request)]
        return np.array(rows, np.float32).reshape(-1, len(candidates))

    def _moments(self, request: Request) -> Iterator[Moment]:
        return each_moment(moments_of(request, self.events, self.event_minutes))


@dataclass(frozen=True)
class ExhaustiveScorer:
    """Answers requests by scoring all POIs, for one small block of people at a time."""

    score_all: Callable[[Histories], np.ndarray]  # returns a matrix of people by POIs
    visitors: np.ndarray  # for each POI, and 0 for a private one
    private: np.ndarray  # a flag for each POI

    def top_k(self, request: Request, k: int) -> TopK:
        top = TopK.empty(request.histories.size, k)

        def select(rows: slice, block: Histories, scores: np.ndarray) -> None:
            poi_filter = request.poi_filter.take(np.arange(rows.start, rows.stop))
            select_top_k(scores, block, poi_filter, top.slice_rows(rows))

        self._for_each_block(request.histories, select)
        return top

    def score(self, request: Request, candidates: np.ndarray) -> np.ndarray:
        result = np.empty((request.histories.size, len(candidates)), np.float32)

        def pick(rows: slice, block: Histories, scores: np.ndarray) -> None:
            result[rows] = scores[:, candidates]

        self._for_each_block(request.histories, pick)
        return result

    def _for_each_block(
        self, histories: Histories, use: Callable[[slice, Histories, np.ndarray], None]
    ) -> None:
        def score_block(rows: slice) -> None:
            block = histories.slice_rows(rows)
            use(rows, block, self._score_block(block))

        size = min(max(SCORES_AT_ONCE // len(self.private), 1), 256)
        with single_threaded_blas():
            parallel_map(score_block, slices(histories.size, size))

    def _score_block(self, block: Histories) -> np.ndarray:
        """Score without private POIs, whatever the model may have learned about them.

        They leave the histories, and they come last in the scores.
        """
        if not self.private.any():
            return np.ascontiguousarray(self.score_all(block), np.float32)
        public = block.where(~self.private[block.pois])
        scores = np.tile(self.visitors, (block.size, 1))
        if len(rows := np.flatnonzero(public.lengths)):
            scores[rows] = self.score_all(public.take(rows))
        np.copyto(scores, scores.min(axis=1, keepdims=True), where=self.private)
        return scores


@dataclass(frozen=True)
class PopularityScorer:
    """Scores POIs by their distinct visitors. Every history in its requests must be empty."""

    visitors: np.ndarray  # float32 for each POI

    def top_k(self, request: Request, k: int) -> TopK:
        one, top = TopK.empty(1, k), TopK.empty(request.histories.size, k)
        if len(request.poi_filter.barred):
            select_top_k(self.visitors[None], request.histories, request.poi_filter, top)
            return top
        anybody = request.histories.slice_rows(slice(0, 1))
        select_top_k(self.visitors[None], anybody, request.poi_filter, one)
        top.put(slice(None), one)
        return top

    def score(self, request: Request, candidates: np.ndarray) -> np.ndarray:
        return np.tile(self.visitors[candidates], (request.histories.size, 1))

    def explain(self, request: Request, poi: int) -> Explanation:
        return Explanation(np.zeros(0), {"taste": 0.0, "popularity": float(self.visitors[poi])})


@dataclass(frozen=True)
class CandidateScorer:
    """Orders given POIs by another scorer's scores, in place of retrieving any."""

    scorer: Scorer
    pois: np.ndarray  # distinct

    def top_k(self, request: Request, k: int) -> TopK:
        size = CANDIDATES_AT_ONCE // (len(self.pois) + 1) + 1
        return in_blocks(self._top_k_of_block, request, k, size)

    def _top_k_of_block(self, request: Request, k: int) -> TopK:
        pois = allowed_candidates(self.pois, request.histories, request.poi_filter)
        scores = self.score(request, self.pois) if pois.size else np.zeros(pois.shape, np.float32)
        return top_k_of_candidates(pois, np.ascontiguousarray(scores), k)

    def score(self, request: Request, candidates: np.ndarray) -> np.ndarray:
        return self.scorer.score(request, candidates)


def in_blocks(
    top_k: Callable[[Request, int], TopK],
    request: Request,
    k: int,
    size: int,
    order: np.ndarray | None = None,
) -> TopK:
    """Call `top_k` on all threads, for up to `size` people at a time, taken in any given order."""
    people = request.histories.size
    if 0 < people <= size:
        return top_k(request, k)
    top, rows = TopK.empty(people, k), np.arange(people) if order is None else order
    blocks = [rows[each] for each in slices(people, size)]
    parallel_map(lambda block: top.put(block, top_k(request.take(block), k)), blocks)
    return top
