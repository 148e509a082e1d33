"""Closing a POI reuses what the model has derived, and must still change every answer."""

import numpy as np
import pytest

import geoie


@pytest.mark.parametrize("name", ["ranker", "geoie"])
def test_a_closure_answers_as_the_saved_file_does_and_counts_nothing_again(name, tmp_path):
    model = geoie.create(name, passes=3).fit(geoie.synthetic_city(500, 500))
    queries = [{}, {"near": (35, -40)}, {"category": "Cafe"}, {"visited": []}]
    closed = [model.recommend(**query)["poi"][0] for query in queries]
    visitors = model.world.public.visitors
    model.update(close=closed, rules={"exclude_category": "Bar"})
    assert model.world.public.visitors is visitors
    model.save(tmp_path / "model")
    for query in queries:
        lists = model.recommend(**query)
        assert lists.equals(geoie.load(tmp_path / "model").recommend(**query))
        assert not np.isin(lists["poi"], closed).any()
        assert "Bar" not in lists["category"]
