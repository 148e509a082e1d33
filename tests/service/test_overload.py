"""Clients that are silent, slow or too many, and large requests beside small ones."""

import json
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import httpx
import pytest

LARGE = {"users": ["7"] * 1000, "k": 100}  # its answer is more than the system will buffer
PATIENCE = 60
SHORT_TIMEOUTS = """
from geoie.service import connections
connections.CLIENT_SECONDS, connections.CHECK_SECONDS = 1.5, 0.05
"""
FEW_FILES = """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
"""
# Requests that exclude the POI "NA" wait in the model for as long as a file exists.
HELD = """
import os, time
from geoie.recommending.model import Model
answer = Model.answer
def held(self, query, *more):
    while query.exclude == ["NA"] and os.path.exists({hold!r}):
        time.sleep(0.01)
    return answer(self, query, *more)
Model.answer = held
"""


def request(body, path="/recommend"):
    content = json.dumps(body)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(content)}\r\n\r\n{content}".encode()


def response(connection):
    answer = HTTPResponse(connection)
    answer.begin()
    return answer


def read_to_the_end(connection):
    received = bytearray()
    with suppress(ConnectionError):
        while piece := connection.recv(1 << 20):
            received += piece
    return received


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def open_connection(service, sent=b""):
            address = ("127.0.0.1", httpx.URL(service.url).port)
            connection = stack.enter_context(socket.create_connection(address, PATIENCE))
            connection.sendall(sent)
            return connection

        yield open_connection


@pytest.fixture(scope="module")
def hold(tmp_path_factory):
    return tmp_path_factory.mktemp("hold") / "hold"


@pytest.fixture
def holding(hold):
    hold.touch()
    yield hold
    hold.unlink(missing_ok=True)


@pytest.fixture(scope="module")
def impatient(start_shared, model_files, hold):
    prelude = SHORT_TIMEOUTS + HELD.format(hold=str(hold))
    service = start_shared(model_files["popular"], prelude=prelude)
    service.client.headers["Connection"] = "close"
    service.get("/health")
    return service


@pytest.mark.parametrize("sent", [0, 20, -3], ids=["nothing", "some headers", "some body"])
def test_a_silent_client_is_closed(impatient, connect, sent):
    assert read_to_the_end(connect(impatient, request({"user": "7"})[:sent])) == b""


def test_a_client_that_trickles_is_closed(impatient, connect):
    connection = connect(impatient, b"GET /health HTTP/1.1\r\nSlow: ")

    def trickle():
        for _ in range(10 * PATIENCE):
            connection.sendall(b"a")
            time.sleep(0.1)

    with pytest.raises(ConnectionError):
        trickle()


@pytest.mark.parametrize("count", [1, 3], ids=["alone", "pipelined"])
def test_a_client_that_stops_reading_is_closed(impatient, connect, count):
    connection = connect(impatient, request(LARGE) * count)
    answer = response(connection)
    read_to_the_end(connect(impatient))  # each of these lasts for one timeout
    read_to_the_end(connect(impatient))
    assert len(read_to_the_end(connection)) < 0.9 * int(answer.headers["Content-Length"])
    assert len(impatient.items(user="7")) == 10
    assert impatient.log.splitlines()[-1].startswith("Serving on")


def test_a_slow_answer_and_a_steady_reader_are_not_cut_off(impatient, connect, holding):
    connection = connect(impatient, request({**LARGE, "exclude": ["NA"]}))
    read_to_the_end(connect(impatient))
    holding.unlink()
    answer, content = response(connection), b""
    while piece := answer.read(1 << 19):
        content += piece
        time.sleep(0.1)
    assert len(json.loads(content)["items"]) == 100_000


@pytest.mark.parametrize(
    "sent",
    [b"GET /health HTTP/1.1\r\nLong: " + b"a" * 2**20 + b"\r\n\r\n", request({"user": "7"}) * 500],
    ids=["long headers", "long pipeline"],
)
def test_what_a_connection_may_queue_is_bounded(lists_only, connect, sent):
    connection = connect(lists_only)
    with suppress(ConnectionError):
        connection.sendall(sent)
    assert read_to_the_end(connection) == b""


@pytest.mark.skipif(os.name == "nt", reason="limits open files")
def test_silent_connections_make_way_for_requests(start, model_files, connect):
    import resource

    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8192), most))
    service = start(model_files["popular"], prelude=FEW_FILES)
    for _ in range(1500):
        connect(service)
    assert service.get("/health").status_code == 200
    assert len(service.items(user="7")) == 10
    assert service.get("/map/main.js").status_code == 200


def assert_busy(answer):
    assert (answer.status, answer.headers["Retry-After"]) == (503, "1")
    assert "busy" in json.load(answer)["detail"]


def test_unread_answers_are_bounded(start, model_files, connect):
    service = start(model_files["popular"])
    clients = [connect(service, request(LARGE)) for _ in range(12)]
    answers = [response(client) for client in clients]
    accepted = [answer for answer in answers if answer.status == 200]
    assert 0 < len(accepted) < 8
    for answer in set(answers) - set(accepted):
        assert_busy(answer)
    assert len(service.items(users=["7"] * 10, k=200)) == 2000
    for answer in accepted:
        assert len(json.load(answer)["items"]) == 100_000
    assert len(service.items(**LARGE)) == 100_000


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/recommend", {"users": ["7"] * 40, "exclude": ["NA"]}),
        ("/recommend/geojson", {"users": ["7"] * 3, "k": 700, "exclude": ["NA"]}),
        ("/recommend/batch", {"queries": [{"visited": ["7"] * 1001, "exclude": ["NA"]}]}),
    ],
)
def test_small_requests_pass_a_full_queue_of_large_ones(impatient, connect, holding, path, body):
    with ThreadPoolExecutor(70) as pool:
        asked = [pool.submit(response, connect(impatient, request(body, path))) for _ in range(70)]
        finished = as_completed(asked, PATIENCE)
        for _ in range(70 - 64):
            assert_busy(next(finished).result())
        assert len(impatient.items(user="7")) == len(impatient.items(visited=["7"])) == 10
        assert impatient.get("/pois").status_code == 200
        holding.unlink()
        assert [each.result().status for each in finished] == [200] * 64


def test_health_answers_when_no_other_request_is_admitted(start, model_files, connect, holding):
    few = "from geoie.service import admission\nadmission.MAX_REQUESTS = 2"
    service = start(model_files["popular"], prelude=few + HELD.format(hold=str(holding)))
    slow = [connect(service, request({"user": "7"})[:-3]) for _ in range(3)]
    assert service.get("/model").status_code == 200  # unfinished requests do not count
    held = [connect(service, request({"user": "7", "exclude": ["NA"]})) for _ in range(2)]
    assert_busy(response(connect(service, request({"user": "7"}))))
    assert service.get("/health").status_code == 200
    holding.unlink()
    assert [response(each).status for each in held] == [200, 200]
    assert service.get("/model").status_code == 200
    for each in slow:
        each.close()


def test_unfinished_bodies_are_bounded(lists_only, connect):
    large = {"user": "7", "exclude": ["7"] * 200_000}
    clients = [connect(lists_only, request(large)[:-1]) for _ in range(40)]
    medium = {"user": "7", "exclude": ["a" * 1000] * 1000, "unknown": "ignore"}
    assert_busy(response(connect(lists_only, request(medium))))
    assert len(lists_only.items(user="7")) == 10
    for client in clients:
        client.close()
    lists_only.until(lambda: lists_only.post("/recommend", json=medium).status_code == 200)
