"""Examples for plain lists: users' shortlists, labelled by the POIs that they went on to."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geoie.core.metrics import hits
from geoie.core.request import TRAVEL_KM, Request
from geoie.core.top_k import NO_POI
from geoie.data.histories import Histories
from geoie.geo.sphere import distance_km
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.kernels import TILE
from geoie.models.geoie.scorer import GeoIEScorer
from geoie.models.geoie.training.backend import Backend
from geoie.models.network.training import Lists
from geoie.models.ranker.candidates import PEOPLE_AT_ONCE, CandidateGenerator, Candidates
from geoie.models.ranker.feature_names import GEOIE_MARGIN, NETWORK_FEATURES
from geoie.models.ranker.folds import Fold
from geoie.models.ranker.settings import GEOIE_SHARE, NETWORK_LIMITS
from geoie.models.ranker.visitor_index import VisitorIndex
from geoie.runtime.simd import padded
from geoie.runtime.threads import slices

VALIDATION_ONE_IN = 10
# The share of negatives that a training list keeps. A softmax ranks the same without the rest.
KEPT_NEGATIVES = 0.6
# A list with n positives gives each the weight n to the minus this, so heavy users count less.
POSITIVES_POWER = 0.25
TRIP_RADIUS_KM, TRIPS_PER_BLOCK = 25.0, 3


class Examples(NamedTuple):
    """The lists of a block of users. Each list holds at least one positive."""

    training: Lists
    validation: Lists  # whole lists, of users who are kept from training in every fold
    trips: int  # how many of the training lists are travellers'


@dataclass(frozen=True)
class ExampleBuilder:
    """Builds the examples of a block of users. It can be pickled, and so sent to a cluster."""

    generator: CandidateGenerator
    histories: Histories  # each user's own, with their private POIs, as in a request
    held_out: Histories
    seed: int

    def __call__(self, users: np.ndarray) -> Examples:
        world, rng = self.generator.world, np.random.default_rng([self.seed, users[0]])
        request = Request(self.histories.take(users), world.default_filter)
        requests = [request, *self._trips(request, rng)]
        shortlists = zip(*map(self.generator.shortlist, requests), strict=True)
        candidates = Candidates(*map(np.concatenate, shortlists))
        owners = np.concatenate([each.histories.users for each in requests], dtype=np.int64)
        labels = hits(candidates.pois, self.held_out.take(owners))
        for_validation = (owners * 0x9E3779B1 >> 16) % VALIDATION_ONE_IN == 0
        useful = (candidates.pois != NO_POI) & labels.any(axis=1, keepdims=True)
        sampled = labels | (rng.random(labels.shape) < KEPT_NEGATIVES)
        for_training = useful & sampled & ~for_validation[:, None]
        return Examples(
            _lists(candidates, labels, for_training),
            _lists(candidates, labels, useful & for_validation[:, None]),
            int(for_training[len(users) :].any(axis=1).sum()),
        )

    def _trips(self, request: Request, rng: np.random.Generator) -> Iterator[Request]:
        """Yield a traveller's request for a few users who went on to a POI far from all theirs."""
        points, histories = request.poi_filter.points, request.histories
        starts = self.held_out.starts
        entries = rng.integers(starts[histories.users], starts[histories.users + 1])
        destinations = points[self.held_out.pois[entries]]
        km = distance_km(points[histories.pois], destinations[histories.rows])
        far = np.minimum.reduceat(km, histories.starts[:-1]) > TRAVEL_KM
        for row in np.flatnonzero(far)[:TRIPS_PER_BLOCK]:
            area = request.poi_filter._replace(centre=destinations[row], radius=TRIP_RADIUS_KM)
            history = histories.slice_rows(slice(row, row + 1))
            yield Request(history, area, destinations[row], travelling=True)


def _lists(candidates: Candidates, labels: np.ndarray, kept: np.ndarray) -> Lists:
    """Pack the flagged candidates into lists, leaving out the people who have none."""
    width = padded(len(NETWORK_FEATURES))
    features = np.zeros((kept.sum() + TILE, width), np.float32)
    features[:-TILE, : len(NETWORK_FEATURES)] = candidates.features[kept, : len(NETWORK_FEATURES)]
    weights = labels * np.maximum(labels.sum(axis=1, keepdims=True), 1) ** -POSITIVES_POWER
    return Lists(
        np.unique(np.append(0, kept.sum(axis=1).cumsum())),
        features,
        GEOIE_SHARE * features[:-TILE, GEOIE_MARGIN],
        weights[kept].astype(np.float32),
    )


def examples_of(
    fold: Fold, geoie: FittedGeoIE, max_lists: int, seed: int, backend: Backend
) -> list[Examples]:
    """Build examples for a sample of the fold's users. `geoie` was trained on the fold's past."""
    past, histories = fold.past.public, fold.past.histories
    users = np.flatnonzero((fold.held_out.lengths > 0) & (histories.lengths > 0))
    users = np.random.default_rng(seed).permutation(users)[:max_lists]
    users = histories.in_spatial_order(users, geoie.tree.positions)
    index = VisitorIndex.of(past, geoie, NETWORK_LIMITS)
    generator = CandidateGenerator(GeoIEScorer(past, geoie), index, NETWORK_LIMITS)
    blocks = [users[rows] for rows in slices(len(users), PEOPLE_AT_ONCE)]
    return list(backend.map(ExampleBuilder(generator, histories, fold.held_out, seed), blocks))
