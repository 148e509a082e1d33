"""The rules step, which follows scoring: novelty, then promoted ranks and caps, then the offset.

A list is built from its first rank onwards, and nothing depends on its length. So pages join up.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from geoie.core.query import Filters
from geoie.core.request import Request
from geoie.core.rules import Rules
from geoie.core.top_k import NO_POI, TopK, heap_clear, heap_pop_all, heap_push
from geoie.data.histories import Histories
from geoie.geo.simd_distance import chord_between
from geoie.geo.sphere import chord_km
from geoie.recommending.selection import Selection
from geoie.recommending.world import World
from geoie.runtime.compiling import kernel, subroutine
from geoie.runtime.threads import slices

# Novelty reorders this many of the best POIs, by ln(rank) + novelty · ln(1 +
# visitors).
NOVELTY_POOL = 100
# One list promotes at most this many POIs.
MAX_PROMOTED = 20
# Under a cap the first retrieval is at least this deep, and each later one this many times deeper.
FIRST_DEPTH, DEEPER = 48, 4
ENTRIES_AT_ONCE = 1 << 20
_NOWHERE = np.zeros(0)
Retrieve = Callable[[Request, int], TopK]


class Arrangement(NamedTuple):
    """A value of 0 turns each of these off."""

    cap: int = 0
    novelty: float = 0.0
    promoted_share: float = 0.0
    promoted_km: float = 0.0

    @classmethod
    def of(cls, query: Filters, rules: Rules) -> Self:
        """Take the query's cap and novelty, or where it has none those of the rules."""
        cap = rules.max_per_category if query.max_per_category is None else query.max_per_category
        novelty = rules.novelty if query.novelty is None else query.novelty
        promoted = (rules.promote.share, rules.promote.within_km) if rules.promote else ()
        return cls(cap or 0, novelty or 0.0, *promoted)


def arranged(
    retrieve: Retrieve,
    request: Request,
    k: int,
    how: Arrangement,
    world: World,
    selection: Selection,
) -> tuple[TopK, np.ndarray | None]:
    """Return each person's first k POIs, and flags for the promoted ones if there can be any."""
    if not any(how):
        return retrieve(request, k), None
    size, counts = len(world.catalogue), selection.category_counts
    longest = min(k, counts[0] + np.minimum(counts[1:], how.cap or size).sum())
    people = request.histories.size
    top, marks = TopK.empty(people, k), np.zeros((people, k), np.bool_)

    def fill(rows: np.ndarray, depth: int) -> None:
        for part in (rows[each] for each in slices(len(rows), ENTRIES_AT_ONCE // depth + 1)):
            block = request if len(part) == people else request.take(part)
            ranked, promoted = retrieve(block, depth), _promoted(retrieve, block, how, selection)
            catalogue = world.catalogue.category_codes, len(counts), world.public.visitors
            lists, marks[part], short = _arrange(ranked, promoted, *catalogue, how, k, longest)
            top.put(part, lists)
            if depth < size and short.any():
                fill(part[short], min(depth * DEEPER, size))

    first = max(k, FIRST_DEPTH * bool(how.cap), NOVELTY_POOL * bool(how.novelty))
    fill(np.arange(people), min(first, size))
    return top, marks


def _promoted(retrieve: Retrieve, request: Request, how: Arrangement, selection: Selection) -> TopK:
    """Return each person's best promoted POIs, with NO_POI in place of those too far away."""
    if selection.promoted is None or not how.promoted_share:
        return TopK.empty(request.histories.size, 0)
    poi_filter = request.poi_filter._replace(selected=selection.promoted)
    top = retrieve(
        request._replace(poi_filter=poi_filter, brief=True),
        min(MAX_PROMOTED, len(poi_filter.status)),
    )
    position = _NOWHERE if request.position is None else request.position
    reach = float(chord_km(how.promoted_km))
    _drop_distant(top.pois, request.histories, position, poi_filter.points, reach)
    return top


@kernel
def _drop_distant(
    pois: np.ndarray, histories: Histories, position: np.ndarray, points: np.ndarray, reach: float
) -> None:
    """A POI must be within `reach` of the position or, without one, of one of the person's POIs."""
    for row in range(len(pois)):
        visited = histories.pois[histories.starts[row] : histories.starts[row + 1]]
        for index, poi in enumerate(pois[row]):
            if len(position):
                near = chord_between(points[poi], position) <= reach
            else:
                near = not len(visited)
                for each in visited:
                    near = near or chord_between(points[poi], points[each]) <= reach
            pois[row, index] = poi if near else NO_POI


@kernel
def _arrange(
    ranked: TopK,
    promoted: TopK,
    categories: np.ndarray,
    category_count: int,
    visitors: np.ndarray,
    how: Arrangement,
    k: int,
    longest: int,
) -> tuple[TopK, np.ndarray, np.ndarray]:
    """Return the lists, their promoted ranks, and which lists a deeper `ranked` could lengthen."""
    people, depth = ranked.pois.shape
    top = TopK(np.full((people, k), NO_POI, np.int32), np.full((people, k), -np.inf, np.float32))
    marks, short = np.zeros((people, k), np.bool_), np.zeros(people, np.bool_)
    used, heap = np.zeros(category_count, np.int64), np.empty(min(depth, NOVELTY_POOL), np.int64)
    order, keys = np.empty(depth, np.int32), np.empty(len(heap), np.float32)
    for row in range(people):
        pois, featured, listed = ranked.pois[row], promoted.pois[row], top.pois[row]
        _order_by_novelty(pois, visitors, how.novelty, heap, order, keys)
        length = next_ranked = next_promoted = 0
        while length < k:
            share = how.promoted_share + 1e-9
            is_slot = int((length + 1) * share) > int(length * share) and next_promoted < len(
                featured
            )
            if is_slot:
                poi, score = featured[next_promoted], promoted.scores[row, next_promoted]
                next_promoted += 1
            elif next_ranked < depth:
                poi, score = pois[order[next_ranked]], ranked.scores[row, order[next_ranked]]
                next_ranked += 1
            else:
                break
            if poi == NO_POI or (categories[poi] and 0 < how.cap <= used[categories[poi]]):
                continue
            if _holds(featured, poi) and _holds(listed[:length], poi):
                continue
            listed[length], top.scores[row, length], marks[row, length] = poi, score, is_slot
            used[categories[poi]] += 1
            length += 1
        short[row] = length < longest and pois[depth - 1] != NO_POI
        for poi in listed[:length]:
            used[categories[poi]] = 0
    return top, marks, short


@subroutine
def _order_by_novelty(
    pois: np.ndarray,
    visitors: np.ndarray,
    novelty: float,
    heap: np.ndarray,
    order: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Write the order in which to take `pois`. Ranks stand in for scores, which have no one
    scale."""
    for index in range(len(order)):
        order[index] = index
    if novelty:
        heap_clear(heap)
        for index in range(len(heap)):
            popularity = np.inf if pois[index] == NO_POI else np.log1p(visitors[pois[index]])
            heap_push(heap, index, -np.log(1 + index) - novelty * popularity)
        heap_pop_all(heap, order, keys)


@subroutine
def _holds(pois: np.ndarray, poi: int) -> bool:
    found = False
    for each in pois:
        found |= each == poi
    return found
