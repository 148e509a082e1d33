import socket

import pytest

from geoie.errors import GeoIEError
from geoie.service.options import Options


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("LOCALHOST", 200),
        ("[::1]:8000", 200),
        ("other.example", 400),
        ("localhost.other.example", 400),
        ("127a0b0c1", 400),
    ],
)
def test_the_host_header_is_checked(service, host, status):
    response = service.post("/recommend", json={"user": "7"}, headers={"Host": host})
    assert response.status_code == status


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"host": "0.0.0.0"}, "needs a token"),
        ({"host": "::"}, "needs a token"),
        ({"host": ""}, "needs a token"),
        ({"host": "geoie.example"}, "needs a token"),
        ({"token": "short"}, "at least 16"),
        ({"port": 70000}, "65535"),
        ({"workers": 0}, "workers must be"),
        ({"tiles": "tiles.example"}, "must look like"),
    ],
)
def test_unsafe_or_mistaken_options_are_refused(options, cause):
    with pytest.raises(GeoIEError, match=cause):
        Options(**options)


def test_the_command_names_why_it_cannot_start(cli, model_files, tmp_path, monkeypatch):
    monkeypatch.delenv("GEOIE_TOKEN", raising=False)
    model, broken = model_files["popular"], tmp_path / "broken.geoie"
    assert "GEOIE_TOKEN" in cli("serve", model, "--host", "0.0.0.0", ok=False).stderr
    broken.write_bytes(model.read_bytes()[:-1])
    assert f"{broken} is not a geoie model" in cli("serve", broken, "--port", 0, ok=False).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("serve", model, "--port", taken.getsockname()[1], ok=False)
    assert "Choose another --port" in done.stderr


def test_the_token_guards_everything_but_health(guarded, token):
    bearer = {"Authorization": f"Bearer {token}"}
    document = guarded.get("/openapi.json", headers=bearer).json()
    assert document["security"] == [{"token": []}]
    pages = ["/", "/docs", "/openapi.json", "/map/points", "/map/main.js", "/health/", "/nothing"]
    for path in {*document["paths"], *pages} - {"/health"}:
        assert guarded.get(path).status_code == guarded.post(path).status_code == 401, path
    assert guarded.post("/recommend", json={"user": "7"}).status_code == 401
    assert guarded.get("/health").status_code == 200
    for wrong in (f"Bearer {token}x", "Bearer", token, "Basic !", "Basic YQ", b"Bearer \xe9"):
        assert guarded.get("/model", headers={"Authorization": wrong}).status_code == 401
    assert guarded.get("/model", headers={**bearer, "Host": "geoie.example"}).status_code == 200
    assert guarded.get("/model", auth=("anybody", token)).status_code == 200
    assert token not in guarded.log


FAULTY = """
from geoie.service.search import PoiSearch
def history(self, query):
    raise KeyError(query.users)
PoiSearch.history = history
"""


def test_nothing_personal_reaches_the_log_or_the_metrics(start, model_files):
    service = start(model_files["popular"], "--allow-host", "geoie.example", prelude=FAULTY)
    service.client.headers["Host"] = "geoie.example"
    user = "9223372036854775809"
    statuses = [
        service.post("/recommend", json={"user": user, "near": [35.01234, -40]}).status_code,
        service.post("/recommend", json={"user": "private"}).status_code,
        service.post("/recommend", json={"visited": ["private"], "k": "private"}).status_code,
        service.get("/pois?q=private").status_code,
        service.get("/private").status_code,
        service.post("/history", json={"user": user}).status_code,
    ]
    assert statuses == [200, 404, 422, 200, 404, 500]
    metrics = service.get("/metrics").text
    assert 'geoie_request_seconds_count{route="/recommend",status="404"} 1.0' in metrics
    assert 'geoie_request_seconds_count{route="/history",status="500"} 1.0' in metrics
    service.stop()
    assert "A request failed: KeyError" in service.log
    for secret in (user, "private", "35.01234"):
        assert secret not in service.log + metrics
