import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import geoie
from geoie.core.metrics import mean_ndcg
from geoie.models.ranker import list_network
from geoie.models.ranker.feature_names import FEATURES
from geoie.models.ranker.folds import make_folds
from geoie.models.ranker.forest import Forest
from geoie.recommending.requests import build_request
from geoie.recommending.world import World


@pytest.fixture(scope="module")
def city():
    return geoie.synthetic_city(users=700, pois=700)


@pytest.fixture(scope="module")
def model(city):
    model = geoie.create().fit(city)
    assert model.facts["second_stage"] == "used"
    return model


def test_it_beats_plain_geoie_on_later_visits():
    city = geoie.synthetic_city(users=2500, pois=1500)  # with fewer people, noise decides
    late = city.time > np.quantile(city.time, 0.8)
    earlier, truth = city.where(~late), city.where(late).histories
    ranker, plain = (
        mean_ndcg(geoie.create(name).fit(earlier).answer(geoie.Query()).top.pois, truth)
        for name in ("ranker", "geoie")
    )
    assert ranker > plain


def test_format_1_trees_follow_their_features_when_columns_move():
    forest = geoie.load(
        Path(__file__).parents[2] / "storage/format1/ranker-updated.geoie"
    ).second_stage
    rows = np.random.default_rng(0).random((500, len(FEATURES)), np.float32)
    moved = Forest.from_arrays(forest.to_arrays(FEATURES), ("newer", *FEATURES[::-1]))
    np.testing.assert_equal(moved.predict(np.c_[rows[:, :1], rows[:, ::-1]]), forest.predict(rows))
    with pytest.raises(geoie.GeoIEError, match="unknown feature trend"):
        Forest.from_arrays(forest.to_arrays(FEATURES), [n for n in FEATURES if n != "trend"])


def test_settings_of_the_trees_are_accepted_with_a_warning(caplog):
    assert geoie.create(leaves=31).settings == geoie.create(trees=20).settings
    assert caplog.messages == ["The setting trees has no effect: the ranker trains no trees."]


@pytest.mark.parametrize("timed", [True, False])
def test_no_fold_trains_on_its_own_or_later_held_out_visits(city, timed):
    world = World.of(city if timed else replace(city, time=None))
    folds = list(make_folds(world, 3, seed=0))
    for number, fold in enumerate(folds):
        for _, held_out, _ in folds[number:]:
            assert len(held_out.pois) > 100
            assert (fold.past.histories.find(held_out.rows, held_out.pois) < 0).all()


def test_a_fold_holds_exactly_the_real_visits_before_its_cut(model):
    everything = model.world.events
    for past, held_out, _ in make_folds(model.world, 3, seed=0):
        cuts = np.full(held_out.size, np.iinfo(np.int64).max)
        np.minimum.at(cuts, held_out.rows, held_out.first_times)
        assert len(held_out.pois) > 100
        assert (past.histories.last_times <= cuts[past.histories.rows]).all()
        assert np.isin(past.histories.last_times, everything.times).all()
        assert past.histories.counts.sum() == len(past.events.times)


@pytest.mark.parametrize("person", [{"user": "u007"}, {"visited": ["p001", "p300"]}])
def test_a_poi_has_one_score_under_any_filter_and_in_its_explanation(model, person):
    ask = {"users": person.get("user"), "visited": person.get("visited")}
    best = model.recommend(**ask).row(0, named=True)
    narrow = model.recommend(
        **ask, near=(best["lat"], best["lon"]), within_km=0.5, category=best["category"]
    )
    assert narrow.filter(poi=best["poi"])["score"].item() == pytest.approx(best["score"])
    shares = model.explain(best["poi"], **person)
    assert shares["part"][-1] == "ranker"
    assert shares["share"].sum() == pytest.approx(best["score"], abs=1e-4)


def test_a_new_persons_visits_count_as_made_today(model):
    request = build_request(model.world, geoie.Query(visited=["p001"]))
    assert request.histories.last_times.tolist() == [model.world.events.times.max()]


def test_a_poi_past_the_shortlist_is_explained_as_listed(model):
    last = model.recommend("u001", k=300).row(-1, named=True)
    shares = model.explain(last["poi"], "u001", k=300)["share"]
    assert shares.sum() == pytest.approx(last["score"], abs=1e-4)


def test_the_network_learns_from_travellers_and_then_serves_them(city):
    rows = city.to_frame()
    leaving_week = 16 + pl.col("user").str.slice(1).cast(int) % 35
    moves_away = (pl.col("user") < "u400") & (pl.col("time").dt.week() > leaving_week)
    away = rows.filter(moves_away | (pl.col("user") > "u550")).with_columns(
        pl.col("poi") + "x", pl.col("lon") + 60
    )
    home = rows.filter(~moves_away, pl.col("user") <= "u550")
    visits = geoie.read(pl.concat([home, away]))
    model = geoie.create(passes=6, folds=5).fit(visits)
    assert model.facts["traveller_lists"] >= 50
    best = model.recommend("u500", near=(35, 20), within_km=25).row(0, named=True)
    shares = model.explain(best["poi"], "u500", near=(35, 20), within_km=25)
    assert best["path"] == "traveller"
    assert abs(shares.filter(part="ranker")["share"].item()) > 1e-3
    assert shares["share"].sum() == pytest.approx(best["score"], abs=1e-4)


def test_long_lists_are_full(model):
    assert model.recommend("u001", k=400)["poi"].n_unique() == 400


def test_the_same_file_for_any_threads_and_row_order(city, model, tmp_path):
    shuffled = geoie.read(city.to_frame().sample(fraction=1, shuffle=True, seed=1), city.catalogue)
    geoie.create(threads=1).fit(shuffled).save(tmp_path / "one")
    model.save(tmp_path / "all")
    assert (tmp_path / "one").read_bytes() == (tmp_path / "all").read_bytes()
    assert geoie.load(tmp_path / "one").recommend().equals(model.recommend())


@pytest.mark.parametrize("reason", ["too few", "did not improve"])
def test_it_keeps_plain_geoie_and_says_so(city, reason, monkeypatch, caplog):
    if reason == "too few":
        city = city.where(city.user < 60)
    else:
        monkeypatch.setattr(list_network, "SHRINKAGE", -3.0)
    with caplog.at_level(logging.INFO, "geoie"):
        model = geoie.create(passes=4, folds=1).fit(city)
    assert reason in caplog.text
    assert reason in model.facts["second_stage"]
    plain = model.geoie.top_k(model.world.histories, 10, model.world.default_filter)
    np.testing.assert_equal(model.answer(geoie.Query()).top.scores[:60], plain.scores[:60])


def test_an_answer_for_every_case(city):
    first = city.catalogue.table.row(0, named=True)
    new = pl.DataFrame([{**first, "poi": "opening"}])
    abroad = city.catalogue.table.with_columns(pl.col("poi") + "x", pl.col("lon") + 60)
    rows = city.to_frame()
    commuters = rows.filter(pl.col("user") < "u350").with_columns(
        pl.col("poi") + "x", pl.col("lon") + 60
    )
    pois = pl.concat([city.catalogue.table, new, abroad])
    model = geoie.create().fit(geoie.read(pl.concat([rows, commuters]), pois))
    here, there = (first["lat"], first["lon"]), (first["lat"], first["lon"] + 60)
    answers = {
        "known-user": model.recommend("u001"),
        "new-user": model.recommend(visited=["p001", "p002"]),
        "fresh-visits": model.recommend("u001", visited=model.recommend("u001")["poi"][:1]),
        "popular": model.recommend(visited=[], near=here, within_km=5),
        "traveller": model.recommend("u600", near=there, within_km=5),
    }
    for path, lists in answers.items():
        assert lists["path"].to_list() == [path] * 10
    assert answers["known-user"]["poi"][0] not in answers["fresh-visits"]["poi"]
    other_traveller = model.recommend("u601", near=there, within_km=5)
    assert not other_traveller["poi"].equals(answers["traveller"]["poi"])
    close_by = model.recommend("u001", near=here, within_km=0.3, category=first["category"])
    assert close_by.filter(poi="opening")["path"].item() == "new-poi"
