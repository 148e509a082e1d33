from dataclasses import replace

import ir_measures
import numpy as np
import polars as pl
import pytest
from evaluation.logs import lists, published
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import geoie
from geoie.data.catalogue import Catalogue
from geoie.evaluation.metrics import CUTOFFS
from geoie.evaluation.significance import holm, margin, paired_tests

POIS = "abcdefghijklmnopqrstuvwxyz"


def evaluated(known, test, listed):
    return geoie.evaluate(published(known, test), [], lists={"mine": lists(listed)})


def scores(known, test, listed):
    return evaluated(known, test, listed).table.row(0, named=True)


def some_pois(most):
    return st.lists(st.sampled_from(POIS), min_size=1, max_size=most, unique=True)


@given(st.lists(st.tuples(some_pois(24), some_pois(26)), min_size=1, max_size=4))
def test_metrics_agree_with_ir_measures(people):
    test = {f"u{n}": truth for n, (truth, _) in enumerate(people)}
    listed = {f"u{n}": pois for n, (_, pois) in enumerate(people)}
    ours = scores(dict.fromkeys(test, "0") | {"everywhere": POIS}, test, listed)
    theirs = {"precision": ir_measures.P, "recall": ir_measures.R, "ndcg": ir_measures.nDCG}
    measures = {f"{name}@{k}": measure @ k for name, measure in theirs.items() for k in CUTOFFS}
    expected = ir_measures.calc_aggregate(
        measures.values(),
        {user: dict.fromkeys(pois, 1) for user, pois in test.items()},
        {user: {poi: 99.0 - n for n, poi in enumerate(pois)} for user, pois in listed.items()},
    )
    assert {name: ours[name] for name in measures} == pytest.approx(
        {name: expected[measure] for name, measure in measures.items()}
    )


def test_a_perfect_list_shorter_than_the_truth_has_an_ndcg_of_one():
    assert scores({"u": "a"}, {"u": "xyz"}, {"u": "xy"})["ndcg@2"] == pytest.approx(1)


def test_one_perfect_user_and_one_with_an_empty_list_average_a_half():
    row = scores({"u": "a", "v": "a"}, {"u": "x", "v": "x"}, {"u": "x"})
    assert row["ndcg@10"] == row["recall@10"] == row["precision@1"] == 0.5


def test_coverage_and_popularity_bias():
    row = scores({"u": "ab", "v": "ac", "w": "d"}, {"w": "b"}, {"w": "ab"})
    assert row["coverage"] == 2 / 4
    assert row["popularity_bias"] == (2 + 1) / 2 / 1


def test_slices_by_history_and_by_distance_from_the_usual_area():
    visits = published({"u": "abc", "v": "abdef"}, {"u": "xy", "v": "x"})
    # u has been far away to c, and y lies beside it; but u's usual area is that of a, b and x.
    lat = pl.when(pl.col("poi").is_in(["c", "y"])).then(30.0).otherwise("lat")
    visits = replace(visits, catalogue=Catalogue(visits.catalogue.table.with_columns(lat=lat)))
    found = geoie.evaluate(visits, [], lists={"mine": lists({"u": "y", "v": "x"})}).slices
    assert found.select("slice", "users", "recall@10").rows() == [
        ("1-4 POIs", 1, 0.5),
        ("5-19 POIs", 1, 1.0),
        ("under 2 km", 2, 0.5),
        ("100+ km", 1, 1.0),
    ]


def test_intervals_and_paired_tests_agree_with_scipy():
    rng = np.random.default_rng(0)
    base = rng.random(40)
    values = {name: base + rng.normal(shift, 0.1, 40) for shift, name in enumerate("abc")}
    assert base.mean() + margin(base) == pytest.approx(
        stats.ttest_1samp(base, 0).confidence_interval().high
    )
    tests = paired_tests(values)
    assert tests.select("model", "against").rows() == [("c", "b"), ("c", "a"), ("b", "a")]
    expected = [stats.ttest_rel(values[a], values[b]).pvalue for a, b, *_ in tests.rows()]
    assert np.allclose(tests["p"], expected, rtol=1e-6, atol=0)


def test_holm_by_hand():
    assert holm(np.array([0.04, 0.01, 0.03, 0.005, 0.9])) == pytest.approx(
        [0.09, 0.04, 0.09, 0.025, 0.9]
    )


def test_equal_lists_and_lone_users_differ_insignificantly():
    assert paired_tests({"a": np.ones(5), "b": np.ones(5)})["p_holm"].item() == 1
    assert paired_tests({"a": np.ones(1), "b": np.zeros(1)})["p_holm"].item() == 1
