import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import geoie
from geoie.data.synthetic import FLOWS


@given(st.integers(1, 30), st.integers(1, 400), st.integers(0, 9))
def test_any_size_gives_visits_in_their_one_order(users, pois, seed):
    city = geoie.synthetic_city(users, pois, seed, visits_per_user=5)
    assert (len(city.users), len(city.catalogue)) == (users, pois)
    assert city.histories.lengths.min() >= 1
    rebuilt = geoie.Visits.from_clean(city.to_frame().reverse(), city.catalogue.table.reverse())
    assert rebuilt.digest() == city.digest()


def test_the_seed_decides_the_city():
    first, again, other = (geoie.synthetic_city(20, 50, seed).digest() for seed in (0, 0, 1))
    assert first == again != other


def test_planted_flows_run_one_way():
    steps = geoie.synthetic_city().to_frame()
    same_outing = pl.col("time").shift(-1) - pl.col("time") <= pl.duration(hours=2)
    then = pl.when(same_outing).then(pl.col("category").shift(-1)).over("user")
    steps = steps.with_columns(then=then)
    for sender, receiver in FLOWS.items():
        onward = steps.filter(category=sender, then=receiver).height
        assert onward > 0.6 * steps.filter(category=sender).height
        assert onward > 20 * steps.filter(category=receiver, then=sender).height


def test_an_empty_city_is_refused():
    with pytest.raises(geoie.GeoIEError, match="at least one"):
        geoie.synthetic_city(users=0)
