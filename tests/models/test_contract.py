"""What every model promises, whatever its method."""

import functools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models.literal import counts, haversine, scores, town, visits_of
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import geoie
from geoie import GeoIEError, Range
from geoie.models import BUILT_IN, model_type
from geoie.recommending.requests import build_request

# These rank a shortlist, so their lists need not be the best by `score` over all POIs.
TWO_STAGE = {"ranker"}
# This is large enough for the ranker to train its second stage.
CITY = geoie.synthetic_city(users=450, pois=300, seed=1, visits_per_user=30)
POIS, VISITED = CITY.catalogue.table, counts(CITY) > 0

pytestmark = [
    pytest.mark.parametrize("name", BUILT_IN),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]


@functools.cache
def fitted(name):
    return with_all_stages(geoie.create(name, min_visitors=0).fit(CITY))


def with_all_stages(model):
    assert model.name not in TWO_STAGE or model.facts["second_stage"] == "used"
    return model


def assert_same(found, expected):
    assert_frame_equal(found, expected, check_exact=True)


def assert_complete(model, visits):
    """Asked for everything, it lists each unvisited POI once, with a finite score."""
    listed = model.recommend(k=len(visits.catalogue) + 5)
    users, pois = np.nonzero(counts(visits) == 0)
    expected = zip(visits.users.gather(users), visits.catalogue.ids.gather(pois), strict=True)
    assert sorted(listed.select("user", "poi").rows()) == sorted(expected)
    assert listed["score"].is_finite().all()


def test_lists(name):
    listed = fitted(name).recommend(k=7)
    assert listed.columns[:4] == ["user", "rank", "poi", "score"]
    assert listed["user"].to_list() == [user for user in CITY.users for _ in range(7)]
    assert listed["rank"].to_list() == [*range(1, 8)] * len(CITY.users)
    assert (np.diff(listed["score"].to_numpy().reshape(-1, 7)) <= 0).all()
    assert listed.join(CITY.to_frame(), on=["user", "poi"]).is_empty()


@pytest.mark.parametrize("options", [{}, {"near": (35, -40)}, {"category": "Cafe"}])
def test_a_longer_list_begins_with_the_shorter_one(name, options):
    longest = fitted(name).recommend(k=250, **options)
    assert (longest.select(pl.col("score").diff().over("user"))["score"] <= 0).all()
    for k in (1, 10, 70, 100):
        assert_same(fitted(name).recommend(k=k, **options), longest.filter(pl.col("rank") <= k))


def test_given_candidates_score_as_they_do_in_a_list(name):
    model, query = fitted(name), geoie.Query(users=CITY.users[7])
    top = model.answer(query).top
    scores = model.recommender.scorer.score(build_request(model.world, query), top.pois[0, ::-1])
    assert_allclose(scores[:, ::-1], top.scores, rtol=1e-4)


def test_beats_chance_on_hidden_visits(name):
    hidden = (CITY.user * 7 + CITY.poi) % 5 == 0
    listed = geoie.create(name).fit(CITY.where(~hidden)).recommend(k=10)
    truth = CITY.where(hidden).to_frame().unique(["user", "poi"])
    assert len(listed.join(truth, on=["user", "poi"])) > 2 * len(truth) * 10 / len(POIS)


def test_a_list_does_not_depend_on_who_else_asks(name):
    users = CITY.users.gather([90, 3, 41]).to_list()
    everybody, few = fitted(name).recommend(), fitted(name).recommend(users)
    assert few["user"].unique(maintain_order=True).to_list() == users
    assert_allclose(
        few.sort("user", "rank")["score"],
        everybody.filter(pl.col("user").is_in(users))["score"],
        rtol=1e-4,
        atol=1e-6,
    )


def test_save_and_load(name, tmp_path):
    model = fitted(name)
    model.save(tmp_path / "model.geoie")
    loaded = geoie.load(tmp_path / "model.geoie")
    assert (type(loaded), loaded.settings, loaded.facts) == (
        type(model),
        model.settings,
        model.facts,
    )
    assert_same(loaded.recommend(), model.recommend())
    loaded.save(tmp_path / "again.geoie")
    assert_same(geoie.load(tmp_path / "again.geoie").recommend(), model.recommend())


@settings(max_examples=20)
@given(
    user=st.integers(0, len(CITY.users) - 1),
    k=st.sampled_from([1, 10, 400]),
    circle=st.none() | st.tuples(st.integers(0, len(POIS) - 1), st.sampled_from([0.2, 0.8, 3])),
    categories=st.lists(st.sampled_from(CITY.catalogue.category_names), max_size=3),
    excluded=st.lists(st.sampled_from(POIS["poi"].to_list()), max_size=40),
    include_visited=st.booleans(),
)
def test_filters_against_brute_force(name, user, k, circle, categories, excluded, include_visited):
    model, lat, lon = fitted(name), POIS["lat"].to_numpy(), POIS["lon"].to_numpy()
    query = {"category": categories, "exclude": excluded, "include_visited": include_visited}
    allowed = (include_visited | ~VISITED[user]) & ~POIS["poi"].is_in(excluded).to_numpy()
    if categories:
        allowed &= POIS["category"].is_in(categories).to_numpy()
    if circle:
        query |= {"near": (lat[circle[0]], lon[circle[0]]), "within_km": circle[1]}
        allowed &= haversine(*query["near"], lat, lon) <= circle[1]
    listed = model.recommend(CITY.users[user], k, **query)
    rows = [CITY.catalogue.row(poi) for poi in listed["poi"]]
    assert len(set(rows)) == len(rows) == min(k, allowed.sum())
    assert allowed[rows].all()
    if name not in TWO_STAGE:
        own = model.score(CITY.histories.take(np.array([user])))[0]
        assert_allclose(listed["score"], own[rows], rtol=1e-3, atol=1e-5)
        assert_allclose(listed["score"], np.sort(own[allowed])[::-1][:k], rtol=1e-3, atol=1e-5)


def test_k_rows_inside_a_radius_that_holds_none_of_the_best(name):
    model, user = fitted(name), CITY.users[0]
    best = model.recommend(user, k=100)
    lat, lon = POIS["lat"].to_numpy(), POIS["lon"].to_numpy()
    clear = haversine(lat[:, None], lon[:, None], *best["lat", "lon"].to_numpy().T).min(1) - 1e-4
    inside = (haversine(lat[:, None], lon[:, None], lat, lon) < clear[:, None]) & ~VISITED[0]
    centre = inside.sum(1).argmax()
    listed = model.recommend(user, k=2, near=(lat[centre], lon[centre]), within_km=clear[centre])
    assert len(listed) == 2
    assert set(listed["poi"]) <= set(POIS["poi"].filter(inside[centre]))


def test_a_traveller_gets_the_other_town(name):
    places = {f"{city}{n}": (10 + n / 500, 20 * city) for city in (1, 2) for n in range(6)}
    pairs = [(f"u{city}{n}", f"{city}{m}") for city in (1, 2) for n in range(4) for m in (n, n + 1)]
    model = geoie.create(name).fit(visits_of(pairs, places))
    listed = model.recommend("u10", k=4, near=(10, 40), within_km=5)
    assert listed["lon"].to_list() == [40] * 4


def test_a_bare_history_is_served_or_refused(name):
    model, history = fitted(name), POIS["poi"].filter(VISITED[5]).to_list()[:4]
    for query in ({}, {"users": CITY.users[0]}):
        if model.serves_new_users:
            listed = model.recommend(visited=history, **query)
            assert len(listed) == 10
            assert not set(listed["poi"]) & set(history)
            assert_same(model.recommend(visited=history[::-1], **query), listed)
        else:
            with pytest.raises(GeoIEError, match=f"{name} serves only"):
                model.recommend(visited=history, **query)


def test_an_unknown_user_never_gets_another_list(name):
    with pytest.raises(geoie.UnknownIdError, match="stranger"):
        fitted(name).recommend([CITY.users[0], "stranger"])
    listed = fitted(name).recommend(["stranger"], unknown="ignore")
    assert listed["score"].to_list() == sorted(VISITED.sum(0), reverse=True)[:10]
    assert set(listed["path"]) == {"popular"}


def test_the_same_model_whatever_the_row_order_and_threads(name):
    # Large enough for work to be cut into several blocks.
    city = geoie.synthetic_city(
        users=300 + 700 * (name in TWO_STAGE), pois=2200, seed=2, visits_per_user=16
    )
    frame, pois = city.to_frame().select("user", "poi", "time"), city.catalogue.table
    shuffled = (table.sample(fraction=1, shuffle=True, seed=0) for table in (frame, pois))
    one = with_all_stages(geoie.create(name, seed=5, threads=1).fit(geoie.read(frame, pois)))
    many = geoie.create(name, seed=5, threads=3).fit(geoie.read(*shuffled))
    assert one.arrays.keys() == many.arrays.keys()
    assert all(np.array_equal(array, many.arrays[key]) for key, array in one.arrays.items())
    assert_same(many.recommend(), one.recommend())


def test_32_threads_get_the_same_answers(name, tmp_path):
    fitted(name).save(tmp_path / "model.geoie")
    cold = geoie.load(tmp_path / "model.geoie")
    asked = [CITY.users[start : start + 1 + start % 5].to_list() for start in range(32)]
    with ThreadPoolExecutor(32) as pool:
        answers = list(pool.map(cold.recommend, asked))
    for users, answer in zip(asked, answers, strict=True):
        assert_same(answer, fitted(name).recommend(users))


def test_a_second_fit_forgets_the_first(name):
    model = geoie.create(name).fit(town(users=9, pois=30, seed=1))
    model.recommend()
    assert_same(model.fit(town()).recommend(), geoie.create(name).fit(town()).recommend())


def test_odd_ids_survive_saving(name, tmp_path):
    ids = ["007", "7", "NA", "9223372036854775809", "café"]
    pairs = [(user, poi) for n, user in enumerate(ids) for poi in (ids[n], ids[n - 1], ids[n - 2])]
    visits = visits_of(pairs, {poi: (50, n / 100) for n, poi in enumerate(ids)})
    geoie.create(name).fit(visits).save(tmp_path / "model.geoie")
    loaded = geoie.load(tmp_path / "model.geoie")
    assert_complete(loaded, visits)
    assert sorted(loaded.recommend("007", k=10)["poi"]) == ["7", "NA"]


def everybody_goes_twice(*positions):
    places = {f"p{n}": position for n, position in enumerate(positions)}
    pairs = [
        (f"u{n}", f"p{(n + m) % len(places)}") for n in range(2 * len(places)) for m in (0, 1, 0)
    ]
    return visits_of(pairs, places)


STREET = {poi: (50, n / 100) for n, poi in enumerate("abcde")}
ODD_DATA = {
    "one visit, one POI": visits_of([("u", "a")], {"a": (1, 2)}),
    "one visit": visits_of([("u", "a")], STREET),
    "one visit each": visits_of([(poi, poi) for poi in STREET], STREET),
    "one has been everywhere": visits_of([("v", "a"), *[("u", poi) for poi in STREET]], STREET),
    "all have been everywhere": visits_of([(u, poi) for u in "uv" for poi in STREET], STREET),
    "one spot": everybody_goes_twice(*[(12.5, 7.25)] * 5),
    "antipodes": everybody_goes_twice((10, 20), (-10, -160), (0, 0.5), (0, -179.5)),
    "across 180°": everybody_goes_twice((5, 179.999), (5, -179.999), (5, 180), (5.001, -180)),
    "poles": everybody_goes_twice((90, 0), (90, 120), (89.999, -60), (-90, 0)),
    "users and POIs without visits": town().where((town().user % 11 > 0) & (town().poi != 0)),
    "one time": replace(town(), time=np.full(150, 10**15)),
    "before 1970": replace(town(), time=town().time - 2 * 10**15),
    "huge counts": replace(town(), count=np.where(town().poi % 3, 1, 1e6).astype(np.float32)),
    "fractional counts": replace(town(), count=np.full(150, 0.25, np.float32)),
}


@pytest.mark.parametrize("case", ODD_DATA)
def test_tiny_or_odd_data(name, case, tmp_path):
    geoie.create(name).fit(ODD_DATA[case]).save(tmp_path / "model.geoie")
    assert_complete(geoie.load(tmp_path / "model.geoie"), ODD_DATA[case])


def test_without_times_it_trains_or_says_why(name):
    model, untimed = geoie.create(name), replace(town(), time=None)
    if model.needs_times:
        with pytest.raises(GeoIEError, match=f"{name} needs times"):
            model.fit(untimed)
    else:
        assert_complete(model.fit(untimed), untimed)


def test_a_learning_rate_of_1000_gives_a_finite_model_or_a_clear_error(name):
    rates = [key for key in model_type(name).settings_type.model_fields if key.endswith("_rate")]
    try:
        model = geoie.create(name, **dict.fromkeys(rates, 1000)).fit(town())
    except GeoIEError as error:
        assert "rate" in str(error)  # noqa: PT017
    else:
        assert_complete(model, town())
        assert name in TWO_STAGE or np.isfinite(scores(model)).all()


def test_mistakes_are_named(name):
    with pytest.raises(GeoIEError, match="no setting 'colour'"):
        geoie.create(name, colour=1)
    with pytest.raises(GeoIEError, match="not fitted"):
        geoie.create(name).recommend()
    with pytest.raises(GeoIEError, match="no visits"):
        geoie.create(name).fit(CITY.where(CITY.poi < 0))


def test_the_search_space_holds_the_defaults_and_its_ends_train(name):
    defaults = geoie.create(name).settings
    lowest, highest = {}, {}
    for key, values in defaults.search_space.items():
        if isinstance(values, Range):
            assert values.low <= getattr(defaults, key) <= values.high, key
            lowest[key], highest[key] = values.low, values.high
        else:
            assert getattr(defaults, key) in values, key
            lowest[key], highest[key] = values[0], values[-1]
    for ends in (lowest, highest):
        assert_complete(geoie.create(name, **ends).fit(town()), town())
