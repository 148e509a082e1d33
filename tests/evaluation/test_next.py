"""The task "next", against a plain walk through the log."""

import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import geoie

CITY = geoie.synthetic_city(users=150, pois=200, visits_per_user=60)
ROWS = CITY.to_frame().with_row_index()


class Retrace(geoie.Model):
    """Lists the person's POIs from the latest back. It notes each moment that it is asked about."""

    name = "retrace"
    asked = []  # noqa: RUF012

    def learn(self, visits):
        return {}

    def score_moment(self, moment):
        self.asked.append(moment)
        scores = np.zeros(len(self.world.catalogue))
        scores[moment.check_ins.pois] = 1 + np.arange(len(moment.check_ins.pois))
        return scores


@pytest.mark.parametrize("trails", [False, True])
def test_the_figures_equal_those_of_a_walk_through_the_log(trails):
    Retrace.asked.clear()
    results = geoie.evaluate(CITY, Retrace(min_visitors=0), task="next", trails=trails)
    start = ROWS["time"].quantile(0.9 if trails else 0.85, "higher")
    training = results.task.training
    assert len(training) == pytest.approx(len(CITY) * (0.8 if trails else 0.85), abs=3)
    ranks, first_visits = [], 0
    for (user,), own in ROWS.group_by("user"):
        pois, times = own["poi"].to_list(), own["time"].to_list()
        for at in range(1, len(own)):
            near = [
                0 < n < len(own) and times[n] - times[n - 1] <= timedelta(1) for n in (at, at + 1)
            ]
            known = user in training.users and pois[at] in training.catalogue.ids
            if times[at] < start or times[at] == times[at - 1]:
                continue
            if trails and not (near == [True, False] and known):
                continue
            earlier = [p for p in dict.fromkeys(pois[:at][::-1]) if p in training.catalogue.ids]
            if pois[at] not in pois[:at]:
                first_visits += 1
            else:
                ranks.append(earlier.index(pois[at]) + 1 if pois[at] in earlier else np.inf)
    table, ranks = results.table.filter(model="retrace"), np.array(ranks)
    assert table["count"].to_list()[:3] == [len(ranks) + first_visits, len(ranks), first_visits]
    ours = table.filter(cases="returns").row(0, named=True)
    assert ours["acc@5"] == pytest.approx((ranks <= 5).mean())
    assert ours["mrr@20"] == pytest.approx(((ranks <= 20) / ranks).mean())
    assert ours["ndcg@10"] == pytest.approx(((ranks <= 10) / np.log2(ranks + 1)).mean())
    assert all((each.check_ins.times < each.time).all() for each in Retrace.asked)


def test_chosen_cutoffs_agree_with_the_usual_ones_and_latex_marks_each_slice(tmp_path):
    usual, chosen = (
        geoie.evaluate(CITY, "popular", task="next", trails=True, cutoffs=cutoffs)
        for cutoffs in (None, [5, 10, 50])
    )
    shared = ["cases", "model", "acc@5", "ndcg@10"]
    assert chosen.table[shared].equals(usual.table[shared])
    assert (chosen.table["acc@50"] >= usual.table["acc@20"]).all()
    assert chosen.table["mrr@50"].sum() > usual.table["mrr@20"].sum()
    chosen.save(tmp_path / "next.tex")
    lines = (tmp_path / "next.tex").read_text().splitlines()
    header, *rows = [line.split(" & ") for line in lines if " & " in line]
    best = chosen.table.select(pl.col("acc@5") == pl.col("acc@5").max().over("cases"))
    assert ["textbf" in row[header.index("acc@5")] for row in rows] == best["acc@5"].to_list()


def test_a_split_that_comes_with_the_data_is_used():
    part = np.where(CITY.time > np.quantile(CITY.time, 0.97), 2, 0).astype(np.int8)
    results = geoie.evaluate(replace(CITY, part=part), "popular", task="next")
    assert results.counts["training_visits"] == (part == 0).sum()
    assert 0.9 * (part == 2).sum() < results.counts["cases"] <= (part == 2).sum()


def test_the_command_ranks_the_default_model_first_and_can_be_repeated(cli, tmp_path):
    ROWS.drop("index").write_csv(visits := tmp_path / "visits.csv")
    saved = tmp_path / "next.json"
    shown = cli("evaluate", visits, "--task", "next", "--trails", "-o", saved).stdout
    assert "first visits" in shown
    table = pl.DataFrame(json.loads(saved.read_text())["table"])
    assert table.filter(cases="all")["model"].to_list()[0] == "ranker"
    assert {"counting", "habit", "markov"} < set(table["model"])
    again = geoie.evaluation.repeat(geoie.read(visits), saved)
    assert again.table["ndcg@10"].to_list() == table["ndcg@10"].to_list()


def test_what_cannot_be_scored_is_refused():
    with pytest.raises(geoie.GeoIEError, match="needs visits with times"):
        geoie.evaluate(replace(CITY, time=None), task="next")
    with pytest.raises(geoie.GeoIEError, match="Trails belong to the task 'next'"):
        geoie.evaluate(CITY, trails=True)
    with pytest.raises(geoie.GeoIEError, match="not 'nxt'"):
        geoie.evaluate(CITY, task="nxt")
    with pytest.raises(geoie.GeoIEError, match="Only the task 'first' scores"):
        geoie.evaluate(CITY, task="next", lists={"theirs": "theirs.csv"})


def test_any_metric_can_be_tested():
    results = geoie.evaluate(CITY, "popular", task="next")
    means = dict(results.table.filter(cases="all")["model", "acc@1"].rows())
    for better, worse, difference in results.tests("acc@1")[
        "model", "against", "difference"
    ].rows():
        assert difference == pytest.approx(means[better] - means[worse])
    with pytest.raises(geoie.GeoIEError, match="Unknown metric"):
        results.tests("recall@10")
