"""Influence and flows, against plain walks through the log."""

import gc
import weakref
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from evaluation.logs import log
from polars.testing import assert_frame_equal

import geoie
from geoie.data.local_time import DAY
from geoie.data.synthetic import FLOWS
from geoie.geo.sphere import distance_km
from geoie.models.geoie import flows
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.reports import Reports

CITY = geoie.synthetic_city(400, 300)
CITY = CITY.where(np.diff(CITY.time, prepend=0) != 0)  # visits at one instant have their own test
OLD_FILES = Path(__file__).parents[2] / "storage" / "format1"


@pytest.fixture(scope="module")
def model():
    return geoie.GeoIE().fit(CITY)


@pytest.fixture(scope="module")
def walk(model):
    """Each move between public POIs as (user, source, target, whether the target is new)."""
    public, moves = CITY.where(~model.full_world.private[CITY.poi]).to_frame(), []
    public = public.sort("time")
    for (user,), own in public.group_by("user"):
        seen = set()
        for (source, left), (target, came) in pairwise(own["poi", "time"].rows()):
            seen.add(source)
            if source != target and came - left <= timedelta(hours=3):
                moves.append((user, source, target, target not in seen))
    return public, moves


def test_the_evidence_equals_a_walk_through_the_log(model, walk):
    public, moves = walk
    table = model.influence()
    expected = {
        "visits": Counter(public["poi"]),
        "visitors": Counter(public.unique(["user", "poi"])["poi"]),
        "onward_visits": Counter(source for _, source, _, new in moves if new),
        "arrivals": Counter(target for _, _, target, new in moves if new),
    }
    for name, counts in expected.items():
        assert table[name].to_list() == [counts[poi] for poi in table["poi"]], name
    assert table["directed"].all()
    lengths = np.sqrt((model.geoie.parameters.influence**2).sum(axis=1))
    np.testing.assert_allclose(table.sort("poi")["influence_norm"], lengths, rtol=1e-5)


def test_visits_at_one_instant_have_no_order_and_share_the_credit():
    minutes = {"a": 0, "b": 0, "c": 30, "d": 60}
    rows = [(user, poi, 60 * (1 + minute)) for user in "uvw" for poi, minute in minutes.items()]
    model = geoie.GeoIE().fit(log(rows, ("user", "poi", "time")))
    table = model.influence().sort("poi")
    assert table["onward_visits"].to_list() == [3, 3, 3, 0]
    assert table["arrivals"].to_list() == [0, 0, 3, 3]
    assert model.flows("c").filter("observed")["direction", "poi"].rows() == [("sends", "d")]
    assert not model.flows("a")["observed"].any()


def test_many_visits_speak_for_themselves_and_few_are_shrunk(model, walk):
    time, poi = pl.col("time").dt.epoch(), pl.col("poi")
    goes_on = (time.diff() <= 3 * 3600e6) & poi.is_first_distinct()
    rows = walk[0].with_columns(
        onward=goes_on.shift(-1, fill_value=False).over("user"),
        weight=0.25 ** ((time.max() - time) / (time.max() - time.quantile(0.05))),
    )
    weight = pl.col("weight")
    counted = rows.group_by("poi").agg(counted=weight.filter(pl.col("onward")).sum() / weight.sum())
    table = model.influence().join(counted, "poi", maintain_order="left")
    busy, quiet = table.filter(pl.col("visits") > 200), table.filter(pl.col("visits") < 8)
    assert min(len(busy), len(quiet)) > 3
    np.testing.assert_allclose(busy["influence"], busy["counted"], atol=0.04)
    assert quiet["influence"].std() < 0.7 * quiet["counted"].std()
    assert table["influence"].is_sorted(descending=True)


def test_recent_visits_count_for_more():
    rows = []
    for day in range(100):
        for poi, goes_on in (("fading", day < 50), ("rising", day >= 50)):
            rows += [(f"{poi}{day}", poi, 86_400 * (day + 1))]
            rows += [(f"{poi}{day}", "next", 86_400 * (day + 1) + 60)] * goes_on
    table = geoie.GeoIE().fit(log(rows, ("user", "poi", "time"))).influence()
    assert table["poi", "onward_visits"].rows()[:2] == [("rising", 50), ("fading", 50)]
    assert table["influence"][0] > table["influence"][1] + 0.2


def test_it_finds_the_categories_that_were_planted_to_send_and_receive(model):
    table = model.influence("category")
    assert set(table["category"].head(len(FLOWS))) == set(FLOWS)
    assert set(table.top_k(len(FLOWS), by="susceptibility")["category"]) == set(FLOWS.values())
    cafes = model.influence().filter(category="Cafe")
    assert table.filter(category="Cafe")["influence"].item() == pytest.approx(
        cafes["influence"].mean()
    )


def test_a_private_poi_has_no_figures(model):
    private = model.influence().filter(
        pl.col("poi").is_in(CITY.catalogue.ids.filter(model.full_world.private).implode())
    )
    assert len(private) > 0
    assert (
        private["influence"].null_count() == private["susceptibility"].null_count() == len(private)
    )
    assert private["visits"].sum() == 0


@pytest.mark.parametrize(("direction", "own", "other"), [("sends", 1, 2), ("receives", 2, 1)])
def test_flows_count_people_and_show_only_counts_over_the_floor(model, walk, direction, own, other):
    hub = Counter(move[own] for move in walk[1]).most_common(1)[0][0]
    people = defaultdict(set)
    for move in walk[1]:
        if move[own] == hub:
            people[move[other]].add(move[0])
    side = model.flows(hub, k=1000).filter(direction=direction)
    counted = {poi: len(users) for poi, users in people.items() if len(users) >= 3}
    assert dict(side.filter("observed")["poi", "people"].rows()) == counted != {}
    assert side.filter(~pl.col("observed"))["people"].is_null().all()
    assert 0.9 < side["strength"].sum() <= 1 + 1e-9
    total = sum(map(len, people.values()))
    assert side["strength"][0] == pytest.approx(max(counted.values()) / total, abs=0.1)
    assert_frame_equal(model.flows(hub, k=3).filter(direction=direction), side.head(3))


def test_a_move_under_the_floor_leaves_no_trace_of_where_it_went(model):
    def sends(target, people):
        world = model.full_world.to_visits().to_frame().select("user", "poi", "time")
        start = world["time"].max() + timedelta(1)
        # Everybody visits all three POIs, and only the order and the gaps differ.
        rows = [
            (f"new{person}", poi, start + timedelta(hours=hour))
            for person in range(people)
            for poi, hour in ((hub, 0), (target, 1), (({one, two} - {target}).pop(), 30))
        ]
        rows = pl.concat([world, pl.DataFrame(rows, world.schema, orient="row")])
        state = geoie.create("popular").fit(geoie.Visits.from_clean(rows, CITY.catalogue.table))
        return Reports(replace(state.recommender, arrays=model.arrays)).flows.table(hub, 1000)

    hub = model.influence()["poi"][0]
    estimated = model.flows(hub, 1000).filter(direction="sends", observed=False)["poi"]
    busy = model.influence().filter(pl.col("visitors") > 10)["poi"]
    one, two = estimated.filter(estimated.is_in(busy.implode())).tail(2)
    assert_frame_equal(sends(one, 2), sends(two, 2))
    assert sends(one, 3).filter(direction="sends", poi=one)["people"].item() == 3


@pytest.mark.parametrize("times", [None, CITY.time // DAY * DAY], ids=["no times", "dates alone"])
def test_without_an_order_nothing_has_a_direction(times):
    model = geoie.GeoIE(min_visitors=0).fit(replace(CITY, time=times, utc_offset=None))
    table, points = model.influence().sort("poi"), CITY.catalogue.points
    assert not table["directed"].any()
    assert table["influence"].equals(table["susceptibility"])
    paired, visitors = np.zeros(len(points), int), defaultdict(set)
    for user in range(len(CITY.users)):
        own = np.unique(CITY.poi[CITY.user == user])
        paired[own] += (distance_km(points[own, None], points[own]) <= 0.5).sum(axis=1) > 1
        for poi in CITY.catalogue.ids.gather(own):
            visitors[poi].add(user)
    assert table["onward_visits"].to_list() == paired.tolist()

    hub = max(visitors, key=lambda poi: len(visitors[poi]))
    sends, receives = model.flows(hub).partition_by("direction", include_key=False)
    assert_frame_equal(sends, receives)
    assert not sends["directed"].any()
    assert sends["people"].to_list() == [len(visitors[hub] & visitors[p]) for p in sends["poi"]]


def test_flows_score_only_the_nearest_pois_and_the_observed_ones(model, monkeypatch):
    scored, original = [], FittedGeoIE.pair_influence
    monkeypatch.setattr(flows, "NEARBY", 20)
    monkeypatch.setattr(
        FittedGeoIE,
        "pair_influence",
        lambda self, *pair: scored.append(np.broadcast(*pair).size) or original(self, *pair),
    )
    table = model.flows("p005", k=1000)
    assert sum(scored) == len(table) <= 2 * 20 + table["observed"].sum()


def test_an_update_is_counted_and_frees_the_old_counts():
    model = geoie.GeoIE().fit(geoie.synthetic_city(60, 50))
    before, old = model.influence()["visits"].sum(), weakref.ref(Reports.of(model.recommender))
    model.update(forget=model.world.users[0])
    gc.collect()
    assert model.influence()["visits"].sum() < before
    assert old() is None


@pytest.mark.parametrize("label", ["ranker", "ranker-untimed", "ranker-updated", "geoie-paper"])
def test_a_file_of_the_first_release_still_answers(label):
    model = geoie.load(OLD_FILES / f"{label}.geoie")
    table = model.influence()
    assert 0 < table["influence"][0] <= 1
    assert model.flows(table["poi"][0], k=3)["strength"].is_between(0, 1).sum() == 6
