"""Files that the first release wrote must open whole and give the lists that they gave then."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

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
    model = geoie.load(FOLDER / f"{label}.geoie")
    assert_lists_as_released(model, label)
    model.save(tmp_path / "again.geoie")
    assert_lists_as_released(geoie.load(tmp_path / "again.geoie"), label)
