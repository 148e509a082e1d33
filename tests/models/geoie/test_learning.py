import numpy as np
import polars as pl
import pytest

import geoie
from geoie.data.synthetic import FLOWS
from geoie.geo.sphere import distance_km


@pytest.fixture(scope="module")
def city():
    return geoie.synthetic_city(users=400, pois=400)


@pytest.fixture(scope="module")
def model(city):
    return geoie.GeoIE(taste=True).fit(city)


def test_it_recovers_the_direction_of_planted_influence():
    model = geoie.GeoIE().fit(geoie.synthetic_city(users=3000, pois=600))
    table, points = model.world.catalogue.table, model.world.catalogue.points
    for sender, receiver in FLOWS.items():
        senders, receivers = (
            np.flatnonzero(table["category"] == kind) for kind in (sender, receiver)
        )
        nearest = receivers[distance_km(points[senders, None], points[receivers]).argmin(axis=1)]
        forth, back = model.pair_influence(senders, nearest), model.pair_influence(nearest, senders)
        assert forth.mean() > back.mean(), sender


@pytest.mark.parametrize("name", ["geoie", "geoie-paper"])
@pytest.mark.parametrize("variant", ["pl-pre", "pl", "exp", "hb", "none"])
def test_every_decay_stays_positive_and_never_rises(city, name, variant):
    short, longer = (geoie.create(name, decay=variant, passes=n).fit(city) for n in (2, 9))
    values = longer.decay(np.geomspace(0.001, 100, 50))
    assert (values > 0).all()
    assert (np.diff(values) <= 0).all()
    assert (short.geoie.decay == longer.geoie.decay) == (variant == "pl-pre")


def test_symmetric_and_fixed_vectors(city):
    tied, fixed = (geoie.GeoIE(vectors=kind, passes=3).fit(city) for kind in ("symmetric", "fixed"))
    np.testing.assert_allclose(tied.geoie.parameters.influence, tied.geoie.parameters.targets)
    km = distance_km(city.catalogue.points[:5], city.catalogue.points[9])
    np.testing.assert_allclose(fixed.pair_influence(np.arange(5), 9), fixed.decay(km), rtol=1e-6)


@pytest.mark.parametrize("first", [1.0, 300.0])
def test_the_penalty_settles_from_either_side(city, first, monkeypatch):
    monkeypatch.setattr("geoie.models.geoie.training.tuning.INITIAL_PENALTY", first)
    assert 4 < geoie.GeoIE(passes=22).fit(city).facts["penalty"] < 75


def test_a_user_with_50000_pois():
    pois = np.arange(50_100)
    frame = pl.DataFrame(
        {"poi": pois.astype(str), "lat": 10 + pois % 230 / 1e3, "lon": 5 + pois / 2e5}
    )
    rows = frame.with_columns(
        user=pl.when(pl.Series(pois < 50_000)).then(pl.lit("bot")).otherwise(pl.lit("me"))
    )
    lists = geoie.GeoIE(passes=2).fit(geoie.read(rows)).recommend("bot")
    assert len(lists) == 10
    assert lists["poi"].cast(int).min() >= 50_000


@pytest.mark.parametrize(
    "person",
    [
        {"user": "u007"},
        {"visited": ["p001", "p002", "p002"]},
        {"user": "u007", "visited": ["p003"]},
    ],
)
@pytest.mark.parametrize("area", [{}, {"near": (-20, 100), "within_km": 20_000}])
def test_an_explanation_sums_to_the_score(model, person, area):
    listed = model.recommend(person.get("user"), visited=person.get("visited"), **area)
    best = listed.row(0, named=True)
    shares = model.explain(best["poi"], **person, **area)
    assert shares["share"].sum() == pytest.approx(best["score"], abs=1e-4)
    assert (shares.filter(part="taste")["share"].item() != 0) == ("user" in person)
    assert shares.filter(part="visit")["distance_km"].min() >= 0
