"""The users who are likeliest to visit a POI for the first time.

It is a log-linear model over the users, which needs no fitted parameters of a recommender. One part
says how readily a user tries new places, and the other how well this POI fits their history. The
weights were fitted together on the validation visits of five public data sets.
"""

import numpy as np
import polars as pl

from geoie.data.local_time import DAY
from geoie.geo.sphere import distance_km
from geoie.recommending.world import World

# A POI's crowd counts fully only once it has many more visitors than this.
FEW_VISITORS = 5


class AudienceFinder:
    def __init__(self, world: World) -> None:
        self.world, self.log_rates = world, _log_rates(world)
        histories = world.public.histories
        weights = np.sqrt(histories.counts) / (1 + _days_ago(world, histories.last_times) / 60)
        weights /= np.bincount(histories.rows, weights)[histories.rows]
        self.shares = histories.matrix(len(world.catalogue), weights.astype(np.float32))

    def table(self, poi: int, k: int) -> pl.DataFrame:
        """Return the table of `Model.audience`."""
        world = self.world
        scores = np.exp(self.log_rates + self._log_fit(poi)) * (world.histories.lengths > 0)
        scores[world.visitors_of(poi)] = 0
        scores[world.disliked.rows[world.disliked.pois == poi]] = 0
        best = np.argsort(-scores, kind="stable")[: min(k, np.count_nonzero(scores))]
        ranks, chances = np.arange(1, len(best) + 1), scores[best] / scores.sum()
        return pl.DataFrame({"user": world.users[best], "rank": ranks, "score": chances})

    def _log_fit(self, poi: int) -> np.ndarray:
        """Average five relations to the POI over each user's history, and combine their lifts."""
        world, catalogue = self.world.public, self.world.catalogue
        km, categories = distance_km(catalogue.points, catalogue.points[poi]), catalogue.categories
        shared = world.histories.take(world.visitors_of(poi)).visitors(len(catalogue))
        relations = [
            *(1 / (1 + (km / scale) ** 2) for scale in (0.2, 1.5, 15)),
            categories.likeness(categories.codes[poi])[categories.codes],
            shared / (world.visitors + FEW_VISITORS),
        ]
        means = self.shares @ np.stack(relations, axis=1, dtype=np.float32)
        lifts = means / (means.mean(axis=0) + 1e-9)
        street, district, city, kind, crowd = np.log(lifts + [0.2, 0.2, 0.003, 0.2, 0.2]).T  # noqa: RUF005
        # As the POI gains visitors, its crowd takes the place of its district.
        evidence = world.visitors[poi] / (world.visitors[poi] + FEW_VISITORS)
        by_place = 0.53 * street + 0.43 * (1 - evidence) * district + 0.13 * city
        return by_place + 0.31 * kind + 0.84 * evidence * crowd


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
