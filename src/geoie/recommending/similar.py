"""Places like a given one: those with the same visitors, of the same kind, and not far away.

For a seed a and another POI b at km apart, the score is

    ln(cosine + PRIOR · (1 + visitors of b)^POPULARITY / (km + 0.3)) + KIND · likeness

`cosine` is that between their visitors, and `likeness` is `CategoryIndex.likeness`. It needs
no model's parameters, and a POI without visits gets its answer from the last two terms.
"""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from geoie.core.filters import PoiFilter, allows
from geoie.core.request import Request
from geoie.core.top_k import TopK, heap_clear, heap_pop_all, heap_push
from geoie.data.catalogue import Catalogue
from geoie.data.categories import CategoryIndex
from geoie.data.histories import Histories
from geoie.geo.simd_distance import chord_between
from geoie.geo.tree import SpatialTree
from geoie.recommending.world import World
from geoie.runtime.caching import LruCache
from geoie.runtime.compiling import inline, kernel

# These were chosen on validation visits. SHRINK is added to the visitors of b in the cosine.
PRIOR, POPULARITY, KIND, SHRINK = 0.02, 0.5, 3.0, 20.0
# The visitors of a busier POI are sampled down to this.
MAX_VISITORS = 500
# A name says less about the kind than a category does, and its word must end several names.
KIND_BY_NAME, MIN_NAMESAKES = 2.0, 5


class _Seed(NamedTuple):
    poi: int
    cosines: np.ndarray  # for each POI
    shared: np.ndarray  # the POIs whose cosine is not 0
    bonuses: np.ndarray  # for each code of the `CategoryIndex`
    codes: np.ndarray
    priors: np.ndarray  # for each POI, before the distance divides it
    points: np.ndarray


class SimilarScorer:
    """A scorer for requests whose one history holds the seed alone."""

    def __init__(self, world: World) -> None:
        self.world, self.tree = world.public, world.catalogue.tree
        self.kinds = _kinds(world.catalogue)
        self.priors = PRIOR * (1 + self.world.visitors) ** POPULARITY
        self.highest_prior, self._bonuses = float(self.priors.max()), LruCache[np.ndarray](256)

    def top_k(self, request: Request, k: int) -> TopK:
        top, seed = TopK.empty(1, k), self._seed(request)
        _search(seed, self.tree, self.highest_prior, request.histories, request.poi_filter, top)
        return top

    def score(self, request: Request, candidates: np.ndarray) -> np.ndarray:
        return _scores(self._seed(request), candidates)[None]

    def _seed(self, request: Request) -> _Seed:
        world, poi = self.world, int(request.histories.pois[0])
        code = int(self.kinds.codes[poi])
        weight = KIND if world.catalogue.category_names else KIND_BY_NAME
        bonuses = self._bonuses.get(code, lambda: weight * self.kinds.likeness(code))
        visitors = world.visitors_of(poi)
        sample = visitors[:: len(visitors) // MAX_VISITORS + 1]
        scale = np.sqrt(len(visitors)) / max(len(sample), 1)
        cosines, shared = _cosines(sample, scale, world.histories, world.visitors, SHRINK)
        return _Seed(
            poi, cosines, shared, bonuses, self.kinds.codes, self.priors, world.catalogue.points
        )


def _kinds(catalogue: Catalogue) -> CategoryIndex:
    """Without categories, take a common last word of a name, such as "Deli", as the POI's kind."""
    if catalogue.category_names or "name" not in catalogue.table:
        return catalogue.categories
    names = (re.sub(r"\(.*|\s[-@].*", "", name or "") for name in catalogue.column("name"))
    words = ["".join(re.findall(r"[^\W\d]{3,}", name.casefold())[-1:]) for name in names]
    common = [word for word, count in Counter(words).items() if word and count >= MIN_NAMESAKES]
    codes = {word: code for code, word in enumerate(common, 1)}
    return CategoryIndex(np.array([codes.get(w, 0) for w in words], np.int32), [(), *zip(common)])


@kernel
def _cosines(
    users: np.ndarray, scale: float, histories: Histories, visitors: np.ndarray, shrink: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each POI's cosine with the one that `users` visited, and where it is not 0."""
    cosines, shared = np.zeros(len(visitors), np.float32), []
    for user in users:
        for poi in histories.pois[histories.starts[user] : histories.starts[user + 1]]:
            if not cosines[poi]:
                shared.append(poi)
            cosines[poi] += scale / np.sqrt(visitors[poi] + shrink)
    return cosines, np.array(shared)


@inline
def _score(seed: _Seed, poi: int) -> float:
    km = chord_between(seed.points[poi], seed.points[seed.poi])
    return np.log(seed.cosines[poi] + seed.priors[poi] / (km + 0.3)) + seed.bonuses[seed.codes[poi]]


@kernel
def _scores(seed: _Seed, pois: np.ndarray) -> np.ndarray:
    return np.array([np.float32(_score(seed, poi)) for poi in pois])


@kernel
def _search(
    seed: _Seed,
    tree: SpatialTree,
    highest_prior: float,
    history: Histories,
    poi_filter: PoiFilter,
    top: TopK,
) -> None:
    """Score the POIs that share a visitor, and then those near enough to beat the k-th best."""
    heap, threshold = np.empty(top.pois.shape[1], np.int64), -np.inf
    heap_clear(heap)
    for poi in seed.shared:
        if poi != seed.poi and allows(poi_filter, 0, history.pois, poi):
            threshold = heap_push(heap, poi, _score(seed, poi))
    stack, origin, best_bonus = [0], seed.points[seed.poi], seed.bonuses.max()
    while stack:
        node = stack.pop()
        km = max(chord_between(tree.centres[node], origin) - tree.radii[node] - 0.01, 0)
        if np.log(highest_prior / (km + 0.3)) + best_bonus < threshold:
            continue
        if tree.children[node]:
            near, far = tree.children[node], tree.children[node] + 1
            if chord_between(tree.centres[far], origin) < chord_between(tree.centres[near], origin):
                near, far = far, near
            stack.append(far)
            stack.append(near)
            continue
        for poi in tree.order[tree.begins[node] : tree.ends[node]]:
            if (
                poi != seed.poi
                and not seed.cosines[poi]
                and allows(poi_filter, 0, history.pois, poi)
            ):
                threshold = heap_push(heap, poi, _score(seed, poi))
    heap_pop_all(heap, top.pois[0], top.scores[0])
