import json
import pickle
from dataclasses import replace
from inspect import signature

import numpy as np
import polars as pl
import pytest
from evaluation.logs import lists, published

import geoie
from geoie.data.visits import TEST
from geoie.evaluation import Protocol, Task, repeat
from geoie.evaluation.splits import split_visits
from geoie.study.experiment import reproduce

CITY = geoie.synthetic_city(150, 200)
SECONDS = ("fit_seconds", "score_seconds")


class Constant(geoie.Model):
    name = "constant-for-evaluation"

    def learn(self, visits):
        return {}

    def score(self, histories):
        return np.zeros((histories.size, len(self.world.catalogue)))


class Guess(Constant):
    name = "guess-for-evaluation"

    def score(self, histories):
        noise = np.random.default_rng(self.seed).random(len(self.world.catalogue))
        return super().score(histories) + noise


@pytest.mark.parametrize("favourites", [slice(0, 40), slice(-40, None)])
def test_constant_scores_are_at_chance_wherever_the_answers_stand_among_the_ids(favourites):
    pois = [f"p{number:03}" for number in range(400)]
    known = {"everywhere": pois, "u": ["home"]}
    table = geoie.evaluate(published(known, {"u": pois[favourites]}), Constant()).table
    assert table["precision@20"].item() == pytest.approx(40 / 400, abs=0.1)


def test_changing_the_test_visits_changes_no_list():
    rows = CITY.to_frame().select("user", "poi", "time", part=split_visits(CITY, Protocol()).part)
    renamed = pl.when(pl.col("part") == TEST).then("a" + pl.col("poi")).otherwise("poi")
    pois = CITY.catalogue.table
    pois = pl.concat([pois, pois.with_columns(poi="a" + pl.col("poi"))])

    def listed(rows, pois):
        result = geoie.evaluate(geoie.Visits.from_clean(rows, pois), ["popular", Guess()])
        ids = result.task.catalogue.ids.to_numpy()
        return {
            (label, user): list(ids[row])
            for label, (run,) in result.runs.items()
            for user, row in zip(result.task.users, run.lists, strict=True)
        }

    before = listed(rows, CITY.catalogue.table)
    after = listed(rows.with_columns(poi=renamed), pois)
    assert len(before) > 200
    assert before.items() <= after.items()


@pytest.mark.parametrize("call", [geoie.evaluate, geoie.tune, reproduce])
def test_each_call_takes_every_field_of_the_protocol_with_its_default(call):
    defaults = {name: each.default for name, each in signature(call).parameters.items()}
    assert Protocol.from_arguments(defaults) == Protocol()


def test_seeds_are_averaged_and_their_spread_reported():
    alone = [geoie.evaluate(CITY, Guess(), seeds=[n]).table["ndcg@10"].item() for n in range(3)]
    row = geoie.evaluate(CITY, Guess(), seeds=3).table.row(0, named=True)
    assert row["ndcg@10"] == pytest.approx(np.mean(alone))
    assert row["ndcg@10_seed_sd"] == pytest.approx(np.std(alone, ddof=1))


def test_jobs_and_results_survive_pickling_and_the_callers_model_stays_unfitted():
    def far_away(work, jobs):
        work, jobs = pickle.loads(pickle.dumps((work, jobs)))
        return pickle.loads(pickle.dumps([work(job) for job in jobs]))

    model = geoie.create("rp3beta")
    here, there = (
        geoie.evaluate(CITY, [model, "popular"], seeds=2, map_jobs=way) for way in (map, far_away)
    )
    assert here.table.drop(SECONDS).equals(there.table.drop(SECONDS))
    assert not model.arrays


def test_a_model_that_needs_times_is_refused_before_any_is_fitted():
    with pytest.raises(geoie.GeoIEError, match="needs times"):
        geoie.evaluate(replace(CITY, time=None), ["popular", "geo-teaser"], map_jobs=None)


def test_a_saved_result_repeats_but_only_on_the_same_visits(tmp_path):
    models = {"mine": geoie.create("rp3beta", beta=0.7), "guess": Guess()}
    first = geoie.evaluate(CITY, models, seeds=[3, 4], date="2024-10-01", min_visitors=3)
    first.save(tmp_path / "run.json")
    again = repeat(CITY, tmp_path / "run.json")
    assert again.table.drop(SECONDS).equals(first.table.drop(SECONDS))
    with pytest.raises(geoie.GeoIEError, match="other visits"):
        repeat(geoie.synthetic_city(150, 200, seed=1), tmp_path / "run.json")


def test_only_the_papers_study_splits_by_user_and_its_saved_result_keeps_that(tmp_path):
    assert geoie.evaluate(CITY, "popular").task.protocol.split == "date"
    assert geoie.tune(CITY, "rp3beta", trials=1).protocol.split == "date"
    study = reproduce(CITY, ["popular"], trials=1).evaluation
    study.save(tmp_path / "run.json")
    again = repeat(CITY, tmp_path / "run.json")
    assert again.task.protocol.split == study.task.protocol.split == "time"
    assert again.table.drop(SECONDS).equals(study.table.drop(SECONDS))


def test_outputs_keep_labels_as_text_and_hold_no_ids(tmp_path):
    result = geoie.evaluate(CITY, {"=1+1": "popular", r"[x]\input{a}_%": Guess()})
    texts = {}
    for suffix in ("json", "csv", "tex"):
        result.save(tmp_path / f"run.{suffix}")
        texts[suffix] = (tmp_path / f"run.{suffix}").read_text()
    assert "\n'=1+1," in texts["csv"]
    assert r"{[}x]\textbackslash{}input\{a\}\_\% & " in texts["tex"]
    assert json.loads(texts["json"])["manifest"]["data"] == CITY.digest()
    assert not any(user in text for user in CITY.users for text in (*texts.values(), str(result)))


def test_external_lists_are_ordered_by_rank_or_score_and_keep_their_misses(caplog):
    visits = published({"007": "a", "7": "ab"}, {"007": "b", "7": "c"})
    ranked = lists({"007": "?ab"}).reverse()
    scored = ranked.select("user", "poi", score=-pl.col("rank"))
    table = geoie.evaluate(visits, [], lists={"rank": ranked, "score": scored}).table
    assert table["ndcg@3"].to_list() == [0.25, 0.25]
    assert table["recall@2"].to_list() == [0, 0]
    assert "1 scored users have no list; 1 entries are unknown POIs; 1 entries" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,poi,rank\nu,b,1\nu,b,2\n", "repeats"),
        ("user,poi,rank\nu,b,1\nu,a,1\n", "repeats"),
        ("user,poi,rank\nu,b,first\n", "not a number"),
        ("user,item\nu,b\n", "need the columns"),
        ("user,poi,rank\n0,1,1\n", "ids of the visits"),
        ("", "Cannot read"),
    ],
)
def test_bad_external_lists_are_refused(tmp_path, text, message):
    (tmp_path / "lists.csv").write_text(text)
    with pytest.raises(geoie.GeoIEError, match=message):
        geoie.evaluate(published({"u": "a"}, {"u": "b"}), [], lists={"x": tmp_path / "lists.csv"})


def test_lists_made_from_the_exported_visits_score_as_the_model_does(cli, tmp_path):
    visits, known, listed = (tmp_path / name for name in ("all.csv", "known.csv", "lists.csv"))
    CITY.to_frame().write_csv(visits)
    cli("evaluate", visits, "--split", "date", "--export-training", known)
    model = geoie.create("rp3beta", beta=0.1).fit(geoie.read(known))
    model.recommend(k=20).write_csv(listed)
    done = cli(
        *("evaluate", visits, "--split", "date", "--model", "rp3beta", "--model", "popular"),
        *("--set", "rp3beta.beta=0.1", "--lists", listed, "--json", "-o", tmp_path / "run.tex"),
    )
    ndcg = {row["model"]: row["ndcg@20"] for row in json.loads(done.stdout)["table"]}
    assert ndcg[str(listed)] == ndcg["rp3beta"] > ndcg["popular"]
    assert r"\toprule" in (tmp_path / "run.tex").read_text()


def test_a_setting_must_name_its_model_when_there_are_several(cli):
    done = cli(
        "evaluate", "v.csv", "--model", "ease", "--model", "ials", "--set", "ridge=1", ok=False
    )
    assert "MODEL.ridge" in done.stderr


def test_the_published_split_gives_the_known_score_of_popular(real_data):
    visits = geoie.read(real_data / "foursquare")
    assert Task.of(visits, Protocol()).protocol.split == "published"
    # Measured by a separate implementation, which breaks ties differently.
    assert geoie.evaluate(visits, "popular").table["ndcg@10"].item() == pytest.approx(0.0315, 0.01)
