import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import geoie
from geoie.data.synthetic import CENTRE
from geoie.service import schemas

QUERIES = [
    {"users": ["007"]},
    {"users": ["7", "007", "7"], "k": 3},
    {"users": []},
    {"visited": ["NA", "café"]},
    {"visited": []},
    {"users": ["7"], "visited": ["NA"], "include_visited": True},
    {"users": ["7"], "near": CENTRE, "within_km": 1.5, "category": ["cafe", "Bar"]},
    {"users": ["7"], "near": (0, 0)},
    {"users": ["7"], "exclude": ["007", "7"], "k": 1000},
    {"users": ["stranger"], "unknown": "ignore"},
    {"users": ["7"], "exclude_category": ["*o*"], "max_per_category": 1, "novelty": 0.5},
    {"users": ["7"], "where": {"lat": {"min": CENTRE[0]}}, "offset": 3, "columns": ["name"]},
    {"users": ["7"], "candidates": ["NA", "café", "7"], "skip": [{"user": "7", "poi": "NA"}]},
]


@pytest.mark.parametrize("query", QUERIES)
def test_lists_equal_the_librarys(service, model, query):
    items = service.items(**query)
    assert items == model.recommend(**query).to_dicts()
    schemas.Recommendations(items=items)


def test_ids_come_back_unchanged(service, model, odd_ids):
    for name in odd_ids:
        assert service.items(user=name) == model.recommend(name).to_dicts()
        assert service.get("/poi", params={"poi": name}).json()["poi"] == name
    assert service.items(user=7) == service.items(user="7")


def test_a_place_alone_asks_for_nobody_rather_than_everybody(service, model):
    assert service.items(near=CENTRE) == model.recommend(visited=[], near=CENTRE).to_dicts()


def test_moments_and_their_reasons_equal_the_librarys(start, model_files):
    service, model = start(model_files["ranker"]), geoie.load(model_files["ranker"])
    checked_in = [{"poi": "NA", "time": "2025-01-03T22:00Z"}]
    for query in (
        {"near": CENTRE, "at": "2025-01-03T20:00"},
        {"visited": checked_in, "at": 1735945200},
    ):
        items = service.items(user="7", **query)
        assert items == model.recommend("7", **query).to_dicts()
        why = service.post("/explain", json={"user": "7", "poi": items[0]["poi"], **query}).json()
        assert why["score"] == pytest.approx(items[0]["score"], abs=1e-4)
        assert schemas.Explanation(**why).sentence == model.why(items[0]["poi"], "7", **query)


def test_similar_pois_and_audiences_equal_the_librarys(service, model):
    items = service.items("/similar", poi="NA", k=4, category=["Bar"])
    assert items == model.similar("NA", 4, category="Bar").to_dicts()
    schemas.SimilarPois(items=items)
    assert service.items("/audience", poi="NA") == model.audience("NA").to_dicts()


def test_an_audience_needs_the_token_and_skip_opens_no_file(service, guarded, model, tmp_path):
    assert guarded.post("/audience", json={"poi": "NA"}).status_code == 401
    model.recommend("7").write_csv(sent := tmp_path / "sent.csv")
    assert service.post("/recommend", json={"user": "7", "skip": str(sent)}).status_code == 422


def test_an_empty_list_says_why(service):
    answer = service.post("/recommend", json={"near": [51.5, -0.1]}).json()
    assert answer["items"] == []
    assert "100 km" in answer["note"]


def test_requests_that_arrive_together_get_their_own_lists(service, model):
    asked = [(user, 1 + number % 3) for number, user in enumerate(model.world.users)]
    with ThreadPoolExecutor(32) as pool:
        answers = list(pool.map(lambda each: service.items(user=each[0], k=each[1]), asked))
    assert answers == [model.recommend(user, k).to_dicts() for user, k in asked]


def test_a_body_may_arrive_in_pieces(service):
    pieces, kind = [b'{"user"', b': "7"}'], {"Content-Type": "application/json; charset=utf-8"}
    response = service.post("/recommend", content=pieces, headers=kind)
    assert response.json()["items"] == service.items(user="7")


def test_a_batch_outlives_one_bad_query(service):
    queries = [{"user": "7", "k": 2}, {"user": "stranger"}, {"visited": ["NA"]}]
    first, second, third = service.post("/recommend/batch", json={"queries": queries}).json()[
        "results"
    ]
    assert first["items"] == service.items(**queries[0])
    assert second["status"] == 404
    assert "stranger" in second["detail"]
    assert third["items"] == service.items(**queries[2])


def test_geojson_holds_the_same_list_with_longitude_first(service):
    response = service.post("/recommend/geojson", json={"user": "7"})
    assert response.headers["content-type"] == "application/geo+json"
    features = schemas.Features(**response.json()).features
    assert [(f["properties"]["poi"], f["geometry"]["coordinates"]) for f in features] == [
        (item["poi"], [item["lon"], item["lat"]]) for item in service.items(user="7")
    ]


@pytest.mark.parametrize("person", [{"user": "7"}, {"visited": ["NA", "café"]}])
def test_shares_sum_to_the_listed_score(service, model, person):
    best = service.items(**person)[0]
    answer = service.post("/explain", json={"poi": best["poi"], **person}).json()
    assert answer["items"] == model.explain(best["poi"], **person).to_dicts()
    assert schemas.Explanation(**answer).score == pytest.approx(best["score"], rel=1e-3)


def test_influence_equals_the_librarys(service, model):
    answer = schemas.Influence(**service.get("/influence?poi=NA&k=4").json())
    flows = [(flow.poi, flow.strength) for flow in answer.sends + answer.receives]
    assert flows == model.flows("NA", k=4).select("poi", "strength").rows()
    assert answer.influence == model.influence().filter(poi="NA")["influence"].item()


def test_search_ignores_case_and_accents_and_takes_text_literally(service, markup):
    def found(text):
        return schemas.Places(**service.get("/pois", params={"q": text}).json()).items

    assert [place.name for place in found("CAFE <b>")] == [markup]
    assert found("7")[0].poi == "7"
    assert found(".*") == []
    visitors = [place.visitors for place in found("")]
    assert visitors == sorted(visitors, reverse=True)


def test_users_and_their_histories(service, city):
    visits = city.to_frame().filter(user="007")
    assert service.items("/users", prefix="00") == [
        {"user": "007", "pois": visits["poi"].n_unique()}
    ]
    assert service.items("/users", skip=3, k=1)[0]["user"] == city.users[3]
    history = schemas.History(items=service.items("/history", user="007")).items
    assert {visit.poi: visit.count for visit in history} == dict(
        visits["poi"].value_counts().rows()
    )


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"user": "stranger"}, 404, "Unknown user 'stranger'"),
        ({"visited": ["nowhere"]}, 404, "Unknown POI"),
        ({"user": "7", "category": "Caffe"}, 404, "Did you mean 'Cafe'"),
        ({}, 422, "Bad request: say for whom"),
        ({"user": "7", "users": ["7"]}, 422, "not both"),
        ({"user": "7", "within_km": 2}, 422, "needs a centre"),
        ({"user": "7", "near": [91, 0]}, 422, "near.0"),
        ({"user": "7", "near": "35,-40"}, 422, "near: give [latitude, longitude]"),
        ({"user": "7", "kk": 3}, 422, "kk: this route has no such field"),
        ({"user": "7", "within": 2}, 422, "Did you mean 'within_km'?"),
        (None, 422, "the body is empty"),
        ({"user": "7", "k": 1001}, 422, "k: Input should be less than or equal to 1000"),
        ({"user": "7" * 1001}, 422, "at most 1000 characters"),
        ({"users": ["7"] * 1001}, 422, "users: the limit is 1,000"),
        ({"users": ["7"] * 101, "k": 1000}, 422, "100,000 rows"),
        ({"visited": ["7"] * 10_001}, 422, "visited: the limit is 10,000"),
        ({"user": "7", "exclude": ["7"] * 300_000}, 413, "1,048,576 bytes"),
    ],
)
def test_mistakes_are_named(service, body, status, cause):
    response = service.post("/recommend", json=body)
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_the_limits_themselves_are_allowed(service):
    assert len(service.items(users=["7"] * 1000, k=100)) == 100_000
    assert len(service.items(visited=["7"] * 10_000)) == 10


@pytest.mark.parametrize(
    ("content", "kind", "status"),
    [
        (b'{"user": "7"}', "application/x-www-form-urlencoded", 415),
        (b'{"user": ', "application/json", 422),
        (b"", "application/json", 422),
        (b'{"user": "7", "near": [NaN, 0]}', "application/json", 422),
        (b'{"user": "\\ud800", "unknown": "ignore"}', "application/json", 422),
        (b'{"user": "7", "\\ud800": 1}', "application/json", 422),
        (b"[" * 100_000, "application/json", 400),
        ([b" " * 100_000] * 11, "application/json", 413),
    ],
    ids=["form", "cut", "empty", "nan", "surrogate", "surrogate key", "deep", "chunked"],
)
def test_malformed_bodies_are_refused(service, content, kind, status):
    response = service.post("/recommend", content=content, headers={"Content-Type": kind})
    assert response.status_code == status
    assert isinstance(response.json()["detail"], str)


def test_other_models_serve_lists_only_and_say_so(lists_only):
    assert len(lists_only.items(user="7")) == 10
    assert lists_only.get("/model").json()["explains"] is False
    for response in (
        lists_only.post("/explain", json={"poi": "7", "user": "7"}),
        lists_only.get("/influence?poi=7"),
    ):
        assert response.status_code == 422
        assert "popular serves lists only" in response.json()["detail"]


def test_schemathesis_finds_no_server_error(service, tmp_path):
    # Known ids among the generated values take requests past the look-ups and into the model.
    (tmp_path / "schemathesis.toml").write_text(
        '[dictionaries.ids]\nvalues = ["7", "007", "NA"]\n[parameters]\n'
        + "".join(
            f'"{name}" = {{ dictionary = "ids", probability = 0.6 }}\n'
            for name in ("query.poi", "body.poi", "body.user", "body.visited[*]", "body.users[*]")
        )
    )
    checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"]
    options = ["--checks", checks, "--max-examples", "25", "--seed", "0"]
    phases = ["--phases", "examples,coverage,fuzzing"]
    done = subprocess.run(command + options + phases, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    routes = sum(map(len, service.get("/openapi.json").json()["paths"].values()))
    assert f"Tested: {routes}" in done.stdout


def test_explain_takes_the_query_of_the_list(service):
    query = {"user": "7", "near": [-20, 100], "within_km": 20_000, "category": ["Bar"], "k": 3}
    best = service.items(**query)[0]
    explained = service.post("/explain", json={**query, "poi": best["poi"]}).json()
    assert best["path"] == "traveller"
    assert explained["score"] == pytest.approx(best["score"], abs=1e-4)
