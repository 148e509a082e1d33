"""The trees' training examples: users' shortlists, labelled by the POIs that they went on to."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from geoie.core.metrics import hits
from geoie.core.request import TRAVEL_KM, Request
from geoie.core.top_k import NO_POI
from geoie.data.histories import Histories
from geoie.geo.sphere import distance_km
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.scorer import GeoIEScorer
from geoie.models.geoie.training.backend import Backend
from geoie.models.ranker.candidates import FROM_GEOIE, PEOPLE_AT_ONCE, CandidateGenerator
from geoie.models.ranker.folds import Fold
from geoie.models.ranker.visitor_index import VisitorIndex
from geoie.runtime.threads import slices

VALIDATION_ONE_IN = 6
# The share of negatives that a training list keeps. A softmax ranks the same without the rest.
KEPT_NEGATIVES = 0.4
TRIP_RADIUS_KM, TRIPS_PER_BLOCK = 25.0, 3


class Examples(NamedTuple):
    """Lists of candidates, one after another. Each list holds at least one positive."""

    features: np.ndarray  # (candidates, features)
    labels: np.ndarray  # for each candidate: whether the user went there
    sizes: np.ndarray  # for each list
    for_validation: np.ndarray  # for each list: whether it is kept from the trees, to judge them
    travelling: np.ndarray  # for each list: whether it is a traveller's

    @classmethod
    def concatenate(cls, parts: Iterable["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def where(self, lists: np.ndarray) -> "Examples":
        """Return the flagged lists."""
        rows = np.repeat(lists, self.sizes)
        return Examples(self.features[rows], self.labels[rows], *[c[lists] for c in self[2:]])


@dataclass(frozen=True)
class ExampleBuilder:
    """Builds the examples of a block of users. It can be pickled, and so sent to a cluster."""

    generator: CandidateGenerator
    histories: Histories  # each user's own, with their private POIs, as in a request
    held_out: Histories
    seed: int

    def __call__(self, users: np.ndarray) -> list[Examples]:
        world, rng = self.generator.world, np.random.default_rng([self.seed, users[0]])
        request = Request(self.histories.take(users), world.default_filter)
        return [self._examples(each, rng) for each in (request, *self._trips(request, rng))]

    def _examples(self, request: Request, rng: np.random.Generator) -> Examples:
        users = request.histories.users.astype(np.int64)
        by_geoie = self.generator.geoie_scorer.top_k(request, FROM_GEOIE)
        pois, features = self.generator.shortlist(request, by_geoie)
        labels = hits(pois, self.held_out.take(users))
        # A hash of the user, so that nobody is on both sides in different folds.
        for_validation = (users * 0x9E3779B1 >> 16) % VALIDATION_ONE_IN == 0
        sampled, useful = rng.random(pois.shape) < KEPT_NEGATIVES, labels.sum(axis=1) > 0
        kept = (pois != NO_POI) & useful[:, None] & (labels | for_validation[:, None] | sampled)
        per_list = kept.sum(axis=1), for_validation, np.full(len(users), request.travelling)
        return Examples(features[kept], labels[kept], *[column[useful] for column in per_list])

    def _trips(self, request: Request, rng: np.random.Generator) -> Iterator[Request]:
        """Yield a traveller's request for a few users who went on to a POI far from all theirs."""
        points, histories, starts = (
            request.poi_filter.points,
            request.histories,
            self.held_out.starts,
        )
        entries = rng.integers(starts[histories.users], starts[histories.users + 1])
        destinations = points[self.held_out.pois[entries]]
        km = distance_km(points[histories.pois], destinations[histories.rows])
        far = np.minimum.reduceat(km, histories.starts[:-1]) > TRAVEL_KM
        for row in np.flatnonzero(far)[:TRIPS_PER_BLOCK]:
            area = request.poi_filter._replace(centre=destinations[row], radius=TRIP_RADIUS_KM)
            history = histories.slice_rows(slice(row, row + 1))
            yield Request(history, area, destinations[row], travelling=True)


def examples_of(
    fold: Fold, geoie: FittedGeoIE, max_lists: int, seed: int, backend: Backend
) -> list[Examples]:
    """Build examples for a sample of the fold's users. `geoie` was trained on the fold's past."""
    past, histories = fold.past.public, fold.past.histories
    users = np.flatnonzero((fold.held_out.lengths > 0) & (histories.lengths > 0))
    users = np.random.default_rng(seed).permutation(users)[:max_lists]
    users = histories.in_spatial_order(users, geoie.tree.positions)
    generator = CandidateGenerator(GeoIEScorer(past, geoie), VisitorIndex.of(past, geoie))
    blocks = [users[rows] for rows in slices(len(users), PEOPLE_AT_ONCE)]
    return list(
        chain(*backend.map(ExampleBuilder(generator, histories, fold.held_out, seed), blocks))
    )
