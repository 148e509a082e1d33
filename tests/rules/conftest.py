import functools

import numpy as np
import polars as pl
import pytest

import geoie

HOURS = [None, "24/7", "Mo-Fr 09:00-17:00", "18:00-02:00", "ask inside"]
PARENTS = {"Cafe": "Eating", "Restaurant": "Eating", "Bar": "Nightlife", "Theatre": "Nightlife"}


@pytest.fixture(scope="session")
def city():
    return geoie.synthetic_city(users=450, pois=400, visits_per_user=30)


@pytest.fixture(scope="session")
def places(city):
    """The synthetic city's POIs with paths of categories and further columns, and an opening."""
    table, rng = city.catalogue.table, np.random.default_rng(0)
    table = pl.concat([table, table.head(1).with_columns(poi=pl.lit("opening"))])
    parent = pl.col("category").replace_strict(PARENTS, default=None)
    return table.with_columns(
        category=pl.concat_str(parent, "category", separator=" > ", ignore_nulls=True),
        price=pl.Series(rng.integers(5, size=len(table))).replace(0, None),
        outdoor=rng.random(len(table)) < 0.4,
        owner=pl.Series(rng.choice(["Zoë", "Bo", "=1+1"], len(table))),
        opening_hours=pl.Series(HOURS)[rng.integers(len(HOURS), size=len(table))],
    )


@pytest.fixture(scope="session")
def visits(city, places):
    return geoie.read(city.to_frame()["user", "poi", "time"], places)


@pytest.fixture(scope="session")
def fitted(visits):
    """Returns a shared fitted model by its name. Tests must not update it."""
    return functools.cache(lambda name: geoie.create(name).fit(visits))


@pytest.fixture
def copy_of(fitted, tmp_path):
    def copy(name):
        fitted(name).save(tmp_path / "copy.geoie", fresh=True)
        return geoie.load(tmp_path / "copy.geoie")

    return copy
