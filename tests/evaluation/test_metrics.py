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
from geoie.evaluation.cutoffs import CUTOFFS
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


def test_chosen_cutoffs_reach_past_twenty_and_are_saved(tmp_path):
    visits = published({"u": "0", "everywhere": POIS}, {"u": "cx"})
    mine = {"mine": lists({"u": POIS})}
    results = geoie.evaluate(visits, "popular", lists=mine, cutoffs=[25, 2])
    row = results.table.filter(model="mine").row(0, named=True)
    assert (row["recall@2"], row["recall@25"], row["precision@25"]) == (0, 1, 2 / 25)
    assert row["ndcg@25"] == pytest.approx((1 / 2 + 1 / np.log2(25)) / (1 + 1 / np.log2(3)))
    assert "t-tests of ndcg@25" in str(results)
    assert "@10" not in str(results)
    assert results.runs["popular"][0].lists.shape == (1, 25)
    results.save(tmp_path / "run.json")
    again = geoie.evaluation.repeat(visits, tmp_path / "run.json", lists=mine)
    assert again.metrics.equals(results.metrics)


@pytest.mark.parametrize("cutoffs", [[], 0, [5, 2.5], "5,10", [10**6]])
def test_bad_cutoffs_are_refused(cutoffs):
    with pytest.raises(geoie.GeoIEError, match="Cut-offs are whole numbers"):
        geoie.evaluate(published({"u": "a"}, {"u": "b"}), "popular", cutoffs=cutoffs)


def test_latex_marks_the_best_and_stars_it_only_if_it_beats_every_other(tmp_path):
    users = [f"u{number}" for number in range(30)]
    visits = published(dict.fromkeys(users, "0") | {"all": "abc"}, dict.fromkeys(users, "a"))
    # At 1, "first" is right for everybody and the others for nobody. At 2, it ties with "second".
    orders = {"first": "ab", "second": "ba", "never": "bc"}
    given = {label: lists(dict.fromkeys(users, order)) for label, order in orders.items()}
    geoie.evaluate(visits, [], lists=given, cutoffs=[1, 2]).save(tmp_path / "run.tex")
    lines = (tmp_path / "run.tex").read_text().splitlines()
    header, *rows = [line.split(" & ") for line in lines if " & " in line]
    recalls = [[row[header.index(f"recall@{k}")] for row in rows] for k in (1, 2)]
    assert recalls[0] == [r"\textbf{1.0000}$^{*}$", "0.0000", "0.0000"]
    assert recalls[1] == [r"\textbf{1.0000}", r"\textbf{1.0000}", "0.0000"]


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
