"""Files that the first release wrote must open whole and give the lists that they gave then."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from safetensors.numpy import load_file

import geoie

FOLDER = Path(__file__).parent / "format1"
LISTS = pl.read_parquet(FOLDER / "lists.parquet")
FILES = LISTS["file"].unique().sort().to_list()


def assert_lists_as_released(model, label):
    users, pois = model.world.users.head(30), model.world.catalogue.ids
    lists = [model.recommend(users.to_list())]
    if model.serves_new_users:
        lists.append(model.recommend(visited=pois.gather([1, 5, 9]).to_list()))
    assert_frame_equal(
        pl.concat(lists).select("user", "poi", "score"),
        LISTS.filter(file=label).drop("file"),
        rel_tol=1e-4,
        abs_tol=1e-5,
    )


@pytest.mark.parametrize("label", FILES)
def test_the_lists_are_those_of_the_release(label, tmp_path):
    model = geoie.load(FOLDER / f"{label}.geoie", min_visitors=0)  # as the release had no floor
    assert_lists_as_released(model, label)
    model.save(tmp_path / "again.geoie")
    assert_lists_as_released(geoie.load(tmp_path / "again.geoie"), label)


@pytest.mark.parametrize("label", FILES)
def test_no_stored_array_is_lost(label, tmp_path):
    model = geoie.load(FOLDER / f"{label}.geoie", min_visitors=0)
    model.save(tmp_path / "new.geoie")
    old, new = load_file(FOLDER / f"{label}.geoie"), load_file(tmp_path / "new.geoie")
    old |= dict(enumerate(old.pop("model.crowd.traits", np.zeros((0, 0))).T))
    assert np.array_equal(old.pop("world.closed"), model.world.closed)
    derived = ("model.parameters.spots", "model.parameters.curve")
    for name, array in old.items():
        assert name in derived or any(np.array_equal(array, each) for each in new.values()), name


def test_the_updated_ranker_keeps_its_trees_its_closure_and_only_real_times():
    model = geoie.load(FOLDER / "ranker-updated.geoie")
    assert model.explain("opening", "u001")["part"][-1] == "ranker"
    assert model.world.closed.sum() == 1
    assert "u300" not in model.world.users
    np.testing.assert_equal(model.world.events.to_histories(), model.world.histories)
    times = np.concatenate([model.world.histories.first_times, model.world.histories.last_times])
    assert np.isin(model.world.events.times, times).all()
    model.update(forget="u002")
    assert len(model.recommend("u001")) == 10
