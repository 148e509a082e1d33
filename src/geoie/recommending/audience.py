"""The users who are likeliest to visit a POI for the first time.

It is a log-linear model over the users, which needs no fitted parameters of a recommender. One part
says how readily a user tries new places, and the other how well this POI fits their history. The
weights were fitted together on the validation visits of five public data sets.
"""

import numpy as np
import polars as pl

from geoie.core.request import TRAVEL_KM
from geoie.data.histories import Histories
from geoie.data.local_time import DAY
from geoie.geo.simd_distance import chord_between
from geoie.recommending.world import World
from geoie.runtime.compiling import kernel

# Shared visitors count fully only once a POI has many more visitors than this.
FEW_VISITORS = 5
# A history has five relations to a POI: nearness at these scales, kind and shared visitors.
STREET_KM, DISTRICT_KM, CITY_KM = 0.2, 1.5, 15.0
KIND = 3


class AudienceFinder:
    """Only users who have been within TRAVEL_KM of a POI, or where its visitors go, are compared.

    All others fit it equally, so the cost of a query does not grow with the rest of the world.
    """

    def __init__(self, world: World) -> None:
        self.world, histories, categories = (
            world,
            world.public.histories,
            world.catalogue.categories,
        )
        self.rates = np.exp(_log_rates(world)) * (world.histories.lengths > 0)
        self.by_rate, self.total_rate = np.argsort(-self.rates, kind="stable"), self.rates.sum()
        shares = np.sqrt(histories.counts) / (1 + _days_ago(world, histories.last_times) / 60)
        self.shares = shares / np.bincount(histories.rows, shares)[histories.rows]
        self.category_shares = np.bincount(categories.codes[histories.pois], self.shares)

    def table(self, poi: int, k: int) -> pl.DataFrame:
        """Return the table of `Model.audience`."""
        world = self.world
        local, lifts = self._lifts(poi)
        barred = np.union1d(world.visitors_of(poi), world.disliked.rows[world.disliked.pois == poi])
        seen = np.union1d(local, barred)
        others = np.setdiff1d(self.by_rate[: k + len(seen)], seen, assume_unique=True)[:k]
        fits = self._fit(poi, np.vstack([lifts, np.eye(5)[KIND]]))
        scores = self.rates[local] * fits[:-1] * ~np.isin(local, barred)
        total = scores.sum() + fits[-1] * (self.total_rate - self.rates[seen].sum())
        users, scores = np.append(local, others), np.append(scores, self.rates[others] * fits[-1])
        best = np.argsort(-scores, kind="stable")[: min(k, np.count_nonzero(scores))]
        ranks, chances = np.arange(1, len(best) + 1), scores[best] / total
        return pl.DataFrame({"user": world.users[users[best]], "rank": ranks, "score": chances})

    def _lifts(self, poi: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the local users, and their five relations over the mean of all users."""
        world, catalogue = self.world.public, self.world.catalogue
        points, categories = catalogue.points, catalogue.categories
        near, its_users = (
            catalogue.tree.within(points, points[poi], TRAVEL_KM),
            world.visitors_of(poi),
        )
        related = np.append(near, np.unique(world.histories.take(its_users).pois))
        local = _distinct_visitors(*world.by_poi, related, len(world.users))
        likeness = categories.likeness(categories.codes[poi])
        facts = points, categories.codes, likeness, world.visitors
        means = _relations(world.histories, self.shares, local, poi, its_users, *facts)
        totals = means.sum(axis=0)
        totals[KIND] = self.category_shares @ likeness[: len(self.category_shares)]
        return local, means / (totals / len(world.users) + 1e-9)

    def _fit(self, poi: int, lifts: np.ndarray) -> np.ndarray:
        street, district, city, kind, shared = np.log(lifts + [0.2, 0.2, 0.003, 0.2, 0.2]).T  # noqa: RUF005
        # As the POI gains visitors, shared visitors take the place of its district.
        visitors = self.world.public.visitors[poi]
        evidence = visitors / (visitors + FEW_VISITORS)
        by_place = 0.53 * street + 0.43 * (1 - evidence) * district + 0.13 * city
        return np.exp(by_place + 0.31 * kind + 0.84 * evidence * shared)


@kernel
def _distinct_visitors(
    starts: np.ndarray, users: np.ndarray, pois: np.ndarray, user_count: int
) -> np.ndarray:
    has_visited = np.zeros(user_count, np.bool_)
    for poi in pois:
        for user in users[starts[poi] : starts[poi + 1]]:
            has_visited[user] = True
    return np.flatnonzero(has_visited)


@kernel
def _relations(
    histories: Histories,
    shares: np.ndarray,
    users: np.ndarray,
    poi: int,
    its_users: np.ndarray,
    points: np.ndarray,
    codes: np.ndarray,
    likeness: np.ndarray,
    visitors: np.ndarray,
) -> np.ndarray:
    """Average the five relations to `poi` over each user's history. `its_users` visited it."""
    shared, means = np.zeros(len(points), np.float32), np.zeros((len(users), 5))
    for user in its_users:
        for other in histories.pois[histories.starts[user] : histories.starts[user + 1]]:
            shared[other] += 1
    for row, user in enumerate(users):
        for entry in range(histories.starts[user], histories.starts[user + 1]):
            other, share = histories.pois[entry], shares[entry]
            square = chord_between(points[other], points[poi]) ** 2
            for column, km in enumerate((STREET_KM, DISTRICT_KM, CITY_KM)):
                means[row, column] += share * km**2 / (km**2 + square)
            means[row, KIND] += share * likeness[codes[other]]
            means[row, KIND + 1] += share * shared[other] / (visitors[other] + FEW_VISITORS)
    return means


def _log_rates(world: World) -> np.ndarray:
    """Return the log of each user's rate of first visits, but for a constant."""
    histories, size = world.histories, len(world.users)
    days, age, idle = _days_ago(world, histories.first_times), np.zeros(size), np.full(size, 1e4)
    np.maximum.at(age, histories.rows, days)
    np.minimum.at(idle, histories.rows, _days_ago(world, histories.last_times))
    lately = np.bincount(histories.rows, 1 / (1 + (days / 30) ** 2), size)
    by_count = 0.65 * np.log(histories.lengths + 0.5) + 0.2 * np.log(lately + 0.1)
    return by_count - 0.45 * np.log1p(age) - 0.17 * np.log1p(idle)


def _days_ago(world: World, times: np.ndarray) -> np.ndarray:
    return np.maximum(world.latest_time - times, 0) / DAY
