"""`similar`, `audience` and `vectors`."""

import numpy as np
import polars as pl
import pytest

import geoie
from geoie.geo.sphere import distance_km
from geoie.recommending import similar


@pytest.mark.parametrize("poi", ["p007", "opening"])
def test_similar_follows_its_formula_and_keeps_to_the_kind(fitted, poi):
    model = fitted("popular")
    catalogue, world = model.world.catalogue, model.world.public
    seed, visited = catalogue.row(poi), world.histories.matrix(len(catalogue)).toarray()
    cosines = visited[:, seed] @ visited / np.sqrt(world.visitors + similar.SHRINK)
    cosines /= np.sqrt(max(world.visitors[seed], 1))
    km = distance_km(catalogue.points, catalogue.points[seed])
    prior = similar.PRIOR * (1 + world.visitors) ** similar.POPULARITY / (km + 0.3)
    kinds = [set(each) for each in catalogue.column("categories")]
    likeness = np.array([len(each & kinds[seed]) / len(kinds[seed]) for each in kinds])
    expected = np.delete(np.log(cosines + prior) + similar.KIND * likeness, seed)
    listed = model.similar(poi, 25)
    np.testing.assert_allclose(listed["score"], np.sort(expected)[::-1][:25], 1e-4, 1e-4)
    assert (listed["category"][:10] == catalogue.table["category"][seed]).mean() > 0.5


def test_without_categories_the_names_tell_the_kind(city):
    model = geoie.create("popular").fit(city.to_frame().drop("category"))
    place = city.catalogue.table.filter(category="Bar").row(0, named=True)
    assert model.similar(place["poi"])["name"].str.ends_with("Bar").mean() > 0.5


def test_an_audience_foresees_later_first_visitors(city):
    late = city.time > np.quantile(city.time, 0.7)
    model, rows = geoie.create("popular").fit(city.where(~late)), city.to_frame()
    firsts = rows.with_columns(late=late).group_by("user", "poi").agg(pl.all("late")).filter("late")
    by_activity = rows.filter(~late)["user"].value_counts(sort=True)["user"]
    found = np.zeros(2)
    for (poi,), came in firsts.group_by("poi"):
        before = rows.filter(~late, poi=poi)["user"].implode()
        listed = model.audience(poi, 50)["user"]
        assert not listed.is_in(before).any()
        lists = listed, by_activity.filter(~by_activity.is_in(before))[:50]
        found += [came["user"].is_in(each.implode()).sum() for each in lists]
    assert found[0] > 1.5 * found[1]


def test_a_new_place_has_an_audience_whose_chances_sum_to_one(fitted):
    everybody = fitted("popular").audience("opening", 10**6)
    assert everybody["user"].n_unique() == 450
    assert everybody["score"].is_sorted(descending=True)
    assert everybody["score"].sum() == pytest.approx(1)


def test_private_places_stay_out_of_all_three(city):
    rows = city.to_frame()
    own = rows.filter(user="u007")
    home = own.with_columns(poi=pl.lit("home"), category=pl.lit("Home (private)"))
    model = geoie.GeoIE(passes=2).fit(pl.concat([rows, home, own.with_columns(poi=pl.lit("shed"))]))
    assert not {"home", "shed"} & {*model.similar("p007", 999)["poi"], *model.vectors()["poi"]}
    assert model.similar("shed", 30)["poi"].is_in(own["poi"].implode()).mean() < 0.5
    for ask in (model.similar, model.audience):
        with pytest.raises(geoie.GeoIEError, match="is a home"):
            ask("home")


def test_vectors_give_the_models_own_influence(visits):
    model = geoie.GeoIE(dimensions=10, passes=2).fit(visits)
    vectors, points = model.vectors(), model.world.catalogue.points
    g, h = vectors["influence"].to_numpy(), vectors["susceptibility"].to_numpy()
    assert g.shape == h.shape == (len(points), 10)
    expected = h @ g[3] * model.decay(distance_km(points, points[3]))
    np.testing.assert_allclose(model.pair_influence(3, np.arange(len(h))), expected, 1e-3, 1e-5)
