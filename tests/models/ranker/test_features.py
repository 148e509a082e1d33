"""Every feature of the ranker against a dense NumPy statement of its definition."""

from dataclasses import replace

import numpy as np
import pytest

import geoie
from geoie.core.request import Request
from geoie.geo.sphere import distance_km
from geoie.models.geoie.scorer import GeoIEScorer
from geoie.models.ranker.candidates import CandidateGenerator
from geoie.models.ranker.feature_names import FEATURES, TREE_DEFINITIONS
from geoie.models.ranker.settings import NETWORK_LIMITS, TREE_LIMITS
from geoie.models.ranker.visitor_index import VisitorIndex

DAY = 86_400e6


class Dense:
    """The world as users-by-POIs matrices. Days count from the end of the log."""

    def __init__(self, model):
        self.world, self.geoie, histories = model.world, model.geoie, model.world.histories
        size = len(model.world.catalogue)

        def matrix(values):
            return histories.matrix(size, np.asarray(values, float)).toarray()

        self.visited, self.counts = matrix(np.ones(len(histories.pois))), matrix(histories.counts)
        end = histories.last_times.max()
        self.first, self.last = (matrix((times - end) / DAY) for times in histories[4:])
        self.visitors, self.lengths = self.visited.sum(axis=0), self.visited.sum(axis=1)
        points = model.world.catalogue.points
        self.km = distance_km(points[:, None], points)
        days = self.first[self.visited > 0].astype(np.float32)
        self.quantiles = np.quantile(days, (np.arange(256) + 0.5) / 256)
        self.codes, self.timed = model.world.catalogue.category_codes, histories.timed

    def mean_over_visitors(self, values):
        totals = (values * self.visited).sum(axis=0)
        return (totals + 2 * totals.sum() / self.visited.sum()) / (self.visitors + 2)

    def poi_statistics(self, today):
        tree, h = self.geoie.tree, self.geoie.parameters.susceptibility
        local_popularity, local_spacing = np.zeros((2, len(h)))
        for leaf in np.flatnonzero(tree.children == 0):
            pois = tree.order[tree.begins[leaf] : tree.ends[leaf]]
            local_popularity[pois] = self.visitors[pois] / (1 + self.visitors[pois].mean())
            local_spacing[pois] = tree.radii[leaf] / np.sqrt(len(pois))
        samples = [
            np.flatnonzero(row)[np.arange(32) * int(row.sum()) // 32] for row in self.visited
        ]
        within = [(1 / (1 + (self.km / km) ** 2))[samples].mean(axis=1) for km in (1, 20)]

        def quantile_of(days):
            return np.searchsorted(self.quantiles, days.astype(np.float32)) / 256

        quantile = quantile_of(self.first)
        same_category = self.codes[:, None] == self.codes
        latest = np.where(self.visited, self.first, -np.inf).max(axis=0)
        return {
            "visitors": self.visitors,
            "poi_repeats": self.mean_over_visitors(np.log(self.counts.clip(1))),
            "visitor_history_length": self.mean_over_visitors(np.log(self.lengths)[:, None]),
            "local_popularity": local_popularity,
            "local_spacing": local_spacing,
            "visitor_density_1km": self.mean_over_visitors(within[0]),
            "visitor_density_20km": self.mean_over_visitors(within[1]),
            "susceptibility_first": np.abs(h[:, 0]),
            "susceptibility_rest": np.linalg.norm(h[:, 1:], axis=1),
            "category_share": same_category @ self.visitors / self.visitors.sum(),
            "mean_arrival": self.mean_over_visitors(quantile),
            "trend": self.mean_over_visitors(quantile**6),
            "trend_short": self.mean_over_visitors(quantile**24),
            "trend_of_returns": self.mean_over_visitors(quantile_of(self.last) ** 6),
            "age": 1 - quantile_of(self.first.min(axis=0)),
            "first_arrival": self.first.min(axis=0) - today,
            "last_arrival": np.maximum(latest, self.quantiles[0]) - today,
        }

    def similarities(self, user, anchors, weights):
        shared = self.visited[:, anchors] * (np.arange(len(self.visited)) != user)[:, None]
        idf, gaps = (
            self.visitors[anchors] ** -0.3,
            self.first[:, anchors] - self.first[user, anchors],
        )
        overlap, lengths = shared.sum(axis=1), self.lengths
        cosine, idf_cosine = (
            overlap / np.sqrt(lengths * len(anchors)),
            shared @ idf / np.sqrt(lengths),
        )
        return {
            "cosine": cosine,
            "cosine_2": cosine**2,
            "cosine_4": cosine**4,
            "idf_cosine_2": idf_cosine**2,
            "idf_cosine_4": idf_cosine**4,
            "random_walk": shared @ self.visitors[anchors] ** -0.75 * lengths**-0.75,
            "weighted_cosine_2": (shared @ (idf * weights)) ** 2 / lengths,
            "containment_2": (overlap / (lengths + 5)) ** 2,
            "same_day": self.timed
            * (shared / (1 + (10 * gaps) ** 2) @ idf) ** 2
            / np.sqrt(lengths),
            "same_month": self.timed * (shared / (1 + (gaps / 20) ** 2) @ idf) ** 2 / lengths,
            "any_overlap": np.sign(overlap),
        }

    def time_features(self, user, anchors, weights, today, similar):
        def window(days, width):
            return 1 / (1 + ((days - today) / width) ** 2)

        others = (np.arange(len(self.visited)) != user)[:, None]
        after, before = (self.first > today) * others, self.first <= today
        sides = {
            "after": (after, self.quantiles > today),
            "before": (before, self.quantiles <= today),
        }
        found = {
            f"arrivals_{name}_{side}": (self.visited * chosen * window(self.first, width)).sum(
                axis=0
            )
            / (0.5 + window(self.quantiles, width) @ busy)
            for name, width in (("days", 3), ("month", 30))
            for side, (chosen, busy) in sides.items()
        }
        month, idf_cosine = self.visited * window(self.first, 30), similar["idf_cosine_2"]
        found["similar_arrivals"] = idf_cosine @ month / idf_cosine.sum()
        found["companion_arrivals"] = similar["same_day"] @ (month * after)
        credit, found["next_discovery"] = np.zeros((2, len(self.visitors)))
        credit[anchors] = weights * self.visitors[anchors] ** -0.75
        for other in np.flatnonzero(others):
            pois = sorted(np.flatnonzero(self.visited[other]), key=self.first[other].__getitem__)
            for a, b in zip(pois, pois[1:], strict=False):  # noqa: RUF007
                if self.first[other, b] - self.first[other, a] < 1:
                    found["next_discovery"][[a, b]] += credit[[b, a]]
        return {name: values * self.timed for name, values in found.items()}

    def features(self, user):
        history = self.world.histories.take(np.array([user]))
        anchors, weights = history.pois, self.geoie.weights(history).astype(float)
        weights /= weights.sum()
        today = self.last[user, anchors].max()
        similar = self.similarities(user, anchors, weights)
        found = self.poi_statistics(today) | self.time_features(
            user, anchors, weights, today, similar
        )
        found |= {
            name: each @ self.visited / (each.sum() + 1e-12) for name, each in similar.items()
        }

        scores = self.geoie.score(history, np.arange(len(self.visitors))[None])[0]
        km, visitors = self.km[anchors], self.visitors + 3
        shared = np.delete(self.visited[:, anchors], user, 0).T @ np.delete(self.visited, user, 0)
        item_cosine = shared / np.sqrt(visitors[anchors, None] * visitors)
        forward = shared / visitors[anchors, None]
        g, h = self.geoie.parameters.influence[anchors, 1:], self.geoie.parameters.targets[:, 1:]
        cosine = g @ h.T / (np.outer(*(np.linalg.norm(each, axis=1) for each in (g, h))) + 1e-6)
        radii = {"50m": 0.05, "300m": 0.3, "1km": 1, "5km": 5, "30km": 30}
        found |= {
            f"density_{name}": weights @ (1 / (1 + (km / r) ** 2)) for name, r in radii.items()
        }
        same_category = weights @ (self.codes[anchors, None] == self.codes)
        return found | {
            "one": 1,
            "geoie_score": scores,
            "geoie_margin": scores - np.sort(np.delete(scores, anchors))[-10:].mean(),
            "history_length": len(anchors),
            "mean_log_repeats": np.log(history.counts).mean(),
            "mean_log_visitors": np.log1p(self.visitors[anchors]).mean(),
            "idle_days": -today,
            "span_days": today - self.first[user, anchors].min(),
            "later_activity": (self.quantiles > today).sum(),
            "max_cosine": (similar["cosine"][:, None] * self.visited).max(axis=0),
            "cosine_2_per_visitor": found["cosine_2"] / visitors,
            "idf_cosine_2_per_visitor": found["idf_cosine_2"] / np.sqrt(visitors),
            "item_cosine": weights @ item_cosine,
            "item_cosine_3": weights @ item_cosine**3,
            "item_cosine_max": item_cosine.max(axis=0),
            "item_forward_max": forward.max(axis=0),
            "item_backward_max": shared.max(axis=0) / visitors,
            "item_forward_near": weights @ (forward / np.sqrt(km + 0.1)),
            "nearest_km": km.min(axis=0),
            "main_poi_km": km[weights.argmax()] if self.timed else None,  # or else weights tie
            "mean_log_km": weights @ np.log2(km + 0.05),
            "density_lift_1km": found["density_1km"] / found["visitor_density_1km"],
            "density_lift_20km": found["density_30km"] / found["visitor_density_20km"],
            "same_category": same_category,
            "category_lift": same_category / found["category_share"],
            "affinity": weights @ g @ h.T,
            "vector_cosine": weights @ cosine,
            "vector_cosine_4": weights @ cosine.clip(0) ** 4,
            "vector_cosine_max": cosine.clip(0).max(axis=0),
            "vector_cosine_near": weights @ (cosine.clip(0) ** 2 / (km + 0.5)),
        }


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("limits", [NETWORK_LIMITS._replace(visitors=150), TREE_LIMITS])
def test_every_feature_equals_its_definition(timed, limits):
    city = geoie.synthetic_city(users=150, pois=200, visits_per_user=30)
    model = geoie.GeoIE(passes=4, min_visitors=0).fit(city if timed else replace(city, time=None))
    world, dense = model.world, Dense(model)
    generator = CandidateGenerator(
        GeoIEScorer(world, model.geoie), VisitorIndex.of(world, model.geoie, limits), limits
    )
    users = np.flatnonzero(world.histories.lengths <= 64)[:6]
    request = Request(world.histories.take(users), world.default_filter)
    shortlists = generator.shortlist(request)
    for user, pois, features in zip(users, *shortlists, strict=True):
        pois, features, expected = pois[pois >= 0], features[pois >= 0], dense.features(user)
        assert len(set(pois)) == len(pois) > limits.from_geoie
        assert expected.keys() == set(FEATURES)
        for name, ours in zip(FEATURES, features.T, strict=False):
            if expected[name] is not None and (limits.visit_times or name not in TREE_DEFINITIONS):
                theirs = np.broadcast_to(expected[name], len(world.catalogue))[pois]
                np.testing.assert_allclose(ours, theirs, 2e-3, 2e-5, err_msg=name)
