import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models.geoie import equations

import geoie
from geoie.core.request import Request
from geoie.core.top_k import TopK, select_top_k
from geoie.data.catalogue import Catalogue
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.history_weights import HistoryWeights
from geoie.models.geoie.retrieval.search import POIS_SCORED
from geoie.recommending.requests import build_request
from geoie.recommending.world import World


def make(seed, variant, taste, spread, count=300, lead=0.0, leaf_size=8):
    rng = np.random.default_rng(seed)
    places, decay = equations.random_places(rng, count, spread), equations.DECAYS[variant]
    model = equations.random_model(rng, places, decay, 4, taste, lead=lead)
    table = {"poi": [f"{poi:04}" for poi in range(count)], "lat": places[:, 0], "lon": places[:, 1]}
    catalogue = Catalogue(pl.DataFrame({**table, "category": rng.choice(["a", "b"], count)}))
    fitted = FittedGeoIE(
        model, decay, HistoryWeights(), SpatialTree.of(catalogue.points, leaf_size)
    )
    return fitted, catalogue, places, equations.random_histories(rng, count, [1, 5, 17, 280])


@pytest.mark.parametrize("variant", equations.DECAYS)
@pytest.mark.parametrize("taste", [False, True])
@pytest.mark.parametrize("spread", [0.0005, 0.05, 20])
def test_scores_agree_with_the_equations(variant, taste, spread):
    fitted, _, places, histories = make(0, variant, taste, spread)
    pois = np.arange(len(places))
    for user, ours in enumerate(fitted.score(histories, pois[None])):
        history = histories.pois[histories.rows == user]
        equal = np.full(len(history), 1 / len(history))
        literal = equations.scores(
            fitted.parameters, places, fitted.decay, user, history, equal, pois
        )
        np.testing.assert_allclose(ours, literal, atol=1e-4, rtol=1e-5)


@given(
    seed=st.integers(0, 10**6),
    variant=st.sampled_from(list(equations.DECAYS)),
    taste=st.booleans(),
    spread=st.sampled_from([0.0005, 0.05, 20]),
    lead=st.sampled_from([0.0, 1.0, -2.0]),
    leaf_size=st.sampled_from([2, 8, 64]),
    k=st.sampled_from([1, 2, 10, 77, 300]),
    within_km=st.sampled_from([None, 0.1, 8, 9000]),
    category=st.sampled_from([None, "a"]),
    include_visited=st.booleans(),
)
def test_pruning_changes_no_list(
    seed, variant, taste, spread, lead, leaf_size, k, within_km, **more
):
    fitted, catalogue, places, histories = make(seed, variant, taste, spread, 300, lead, leaf_size)
    near = None if within_km is None else tuple(places[seed % 300])
    query = geoie.Query(near=near, within_km=within_km, exclude=["0007", "0150"], **more)
    world = World.of_tables(pl.Series(list("abcd")), catalogue, histories, None)
    poi_filter, unpruned = build_request(world, query).poi_filter, TopK.empty(4, k)
    select_top_k(fitted.score(histories, np.arange(300)[None]), histories, poi_filter, unpruned)
    np.testing.assert_equal(fitted.top_k(histories, k, poi_filter), unpruned)


def test_a_trained_model_scores_a_small_part_of_a_large_city():
    model = geoie.GeoIE(passes=4, min_visitors=0).fit(geoie.synthetic_city(users=3000, pois=8000))
    histories, work = model.world.histories, np.zeros(3, np.int64)
    fitted, poi_filter = model.geoie, model.world.default_filter
    pruned = fitted.searcher.top_k(histories, fitted.weights(histories), 10, poi_filter, work)
    assert work[POIS_SCORED] < 0.05 * 3000 * 8000
    some = histories.slice_rows(slice(0, 200))
    exhaustive = geoie.Model.make_scorer(model).top_k(Request(some, poi_filter), 10)
    np.testing.assert_equal(pruned.slice_rows(slice(0, 200)), exhaustive)


def test_a_history_is_weighted_by_repeats_recency_and_length():
    histories = equations.random_histories(np.random.default_rng(0), 50, [12])
    times = histories.last_times
    age = (times.max() - times) / np.ptp(times)
    literal = (1 + 0.5 * np.log(histories.counts)) * np.exp(-2 * age)
    literal *= (12 / 30) ** 0.25 / literal.sum()
    np.testing.assert_allclose(HistoryWeights(0.5, 2.0, 0.25).of(histories), literal, rtol=1e-5)
