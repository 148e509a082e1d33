from itertools import permutations

import numpy as np
import pytest

from geoie.core.explaining import shapley_values
from geoie.models.ranker.feature_names import FEATURES
from geoie.models.ranker.reasons import GROUPS


def test_values_are_mean_gains_over_all_orders():
    rng, groups = np.random.default_rng(0), {"a": [0, 3], "b": [1], "c": [2], "d": [4]}
    row, background = rng.normal(size=6), rng.normal(size=(9, 6))
    background[:, 5] = row[5]

    def predict(x):
        return x[:, 0] * x[:, 1] * x[:, 5] + np.maximum(x[:, 2], x[:, 3]) * x[:, 0]

    gains = dict.fromkeys(groups, 0.0)
    for order in permutations(groups):
        mixed = background.copy()
        for name in order:
            before = predict(mixed).mean()
            mixed[:, groups[name]] = row[groups[name]]
            gains[name] += (predict(mixed).mean() - before) / 24
    assert shapley_values(predict, row, background, groups) == pytest.approx(gains)


def test_every_feature_of_a_poi_has_exactly_one_reason():
    grouped = [FEATURES[column] for columns in GROUPS.values() for column in columns]
    of_the_person = ["one", "history_length", "mean_log_repeats", "mean_log_visitors"]
    of_the_person += ["idle_days", "span_days", "later_activity"]
    assert sorted([*grouped, *of_the_person]) == sorted(FEATURES)
