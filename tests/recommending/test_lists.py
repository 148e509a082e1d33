import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from models.literal import counts, haversine, town, visits_of
from numpy.testing import assert_allclose

import geoie
from geoie import GeoIEError, UnknownIdError
from geoie.core.top_k import NO_POI, TopK, select_top_k
from geoie.errors import suggestion
from geoie.recommending.requests import build_request
from geoie.recommending.world import World

TOWN = town()


@pytest.fixture(scope="module")
def model():
    return geoie.create("rp3beta").fit(TOWN)


@given(
    arrays(np.float32, (12, 20), elements=st.floats(allow_nan=False, width=32)), st.integers(1, 20)
)
def test_the_top_k_is_that_of_a_full_sort(scores, k):
    top = TopK.empty(12, k)
    select_top_k(scores, TOWN.histories, World.of(TOWN).default_filter, top)
    for own, visited, pois, listed in zip(scores, counts(TOWN) > 0, *top, strict=True):
        best = np.sort(own[~visited])[::-1][:k]
        assert (pois[len(best) :] == NO_POI).all()
        pois = pois[: len(best)]
        assert len(set(pois)) == len(best)
        assert not visited[pois].any()
        assert own[pois].tolist() == listed[: len(best)].tolist() == best.tolist()


def test_ties_do_not_follow_the_order_of_ids():
    visits = visits_of([("u", "000")], {f"{poi:03}": (1, 1) for poi in range(1000)})
    listed = geoie.create("popular").fit(visits).recommend(k=50)["poi"].cast(int)
    assert np.bincount(listed // 200, minlength=5).min() >= 5


@pytest.mark.parametrize(
    ("near", "within_km", "expected"),
    [
        ((5, 180), 1, {"east", "west"}),
        ((90, -77), 1, {"pole", "by the pole"}),
        ((-5, 0), 20_015.1, {"east", "west", "pole", "by the pole"}),
    ],
)
def test_radii_and_distances_at_the_seams_of_the_map(near, within_km, expected):
    places = {"home": (1, 1), "east": (5, 179.999), "west": (5, -179.998)}
    places |= {"pole": (90, 0), "by the pole": (89.999, 100)}
    model = geoie.create("popular").fit(visits_of([("u", "home")], places))
    listed = model.recommend(near=near, within_km=within_km)
    assert set(listed["poi"]) == expected
    km = haversine(*near, *listed["lat", "lon"].to_numpy().T)
    assert_allclose(listed["distance_km"], km, atol=1e-4)


def test_a_user_whom_a_filter_removed_is_unknown():
    model = geoie.create("popular").fit(TOWN.where(TOWN.user != 3).compact())
    with pytest.raises(UnknownIdError, match=r"'u003'.*removed by a filter"):
        model.recommend("u003")


def test_unknown_users_among_known_ones_change_no_list(model):
    mixed = model.recommend(["x", "u004", "y", "u001"], k=3, unknown="ignore")
    assert mixed["user"].unique(maintain_order=True).to_list() == ["x", "u004", "y", "u001"]
    assert mixed.filter(path="known-user").equals(model.recommend(["u004", "u001"], k=3))


def test_unknown_pois_are_named_or_ignored(model):
    with pytest.raises(UnknownIdError, match="'nowhere'"):
        model.recommend(visited=["p001", "nowhere"])
    lenient = model.recommend(visited=["p001", "nowhere"], unknown="ignore")
    assert lenient.equals(model.recommend(visited=["p001"]))


def test_nobody_gets_an_empty_table_with_the_usual_columns(model):
    empty = model.recommend([])
    assert empty.is_empty()
    assert empty.schema == model.recommend().schema


def test_the_stream_is_the_table_in_pieces(model, monkeypatch):
    monkeypatch.setattr("geoie.recommending.recommender.ROWS_AT_ONCE", 25)
    pieces = list(model.stream(geoie.Query(k=5)))
    assert len(pieces) == 3
    assert [row for piece in pieces for row in piece.rows()] == model.recommend(k=5).rows()


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"k": 0}, "k"),
        ({"within_km": 2}, "needs a centre"),
        ({"near": (91, 0)}, "near"),
        ({"near": (float("nan"), 0)}, "near"),
        ({"users": ["u000", "u001"], "visited": ["p001"]}, "one person"),
        ({"category": "Bar"}, "no categories"),
    ],
)
def test_a_bad_query_names_its_cause(model, query, cause):
    with pytest.raises(GeoIEError, match=cause):
        model.recommend(**query)


def test_a_request_keeps_the_order_of_the_querys_visits(model):
    request = build_request(model.world, geoie.Query(visited=["p007", "p002", "p007"]))
    assert request.recent_events.pois.tolist() == [7, 2, 7]
    assert request.histories.counts.tolist() == [1, 2]


def test_why_says_so_for_a_closed_or_a_visited_poi():
    model = geoie.GeoIE(passes=2).fit(geoie.synthetic_city())
    best = model.recommend("u001")["poi"][0]
    assert model.why(best, visited=["p0007", best]) == "You have been here before."
    model.update(close=best)
    assert model.why(best, "u001") == "This place has closed."


def test_an_empty_answer_has_a_note_and_part_of_a_category_gets_a_hint(caplog):
    model = geoie.create("popular").fit(geoie.synthetic_city(), rules={"exclude_category": "Cafe"})
    assert model.recommend("u001", category="Cafe").is_empty()
    assert "the query and the standing rules allow" in caplog.text
    assert "'Coffee Shop'" in suggestion("coffee", ["Bar", "Coffee Shop"])
