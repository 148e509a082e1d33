"""The API's reference page, and the examples in it."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from service.page_helpers import button, expect


def test_the_api_documentation_needs_no_network(visit, service):
    page = visit(service, "/docs")
    expect(page.get_by_text("/recommend/batch").first).to_be_visible()


@pytest.fixture
def proxy(service):
    """A reverse proxy that has the service under /api, and nothing elsewhere."""

    class Forward(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith("/api/"):
                return self.send_error(404)
            answer = httpx.get(
                service.url + self.path.removeprefix("/api"), trust_env=False, timeout=120
            )
            self.send_response(answer.status_code)
            self.send_header("Content-Type", answer.headers["Content-Type"])
            self.end_headers()
            self.wfile.write(answer.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/api"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("entrance", ["service", "proxy"])
def test_the_api_documentation_calls_the_service_under_any_prefix(visit, request, entrance):
    page = visit(request.getfixturevalue(entrance), "/docs")
    page.get_by_text("/health", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"model": "geoie"')


@pytest.mark.parametrize("route", ["/recommend", "/influence"])
def test_an_example_works_as_it_stands(visit, service, route):
    page = visit(service, "/docs")
    page.get_by_text(route, exact=True).click()
    button(page, "Try it out").click()
    with page.expect_response(f"**{route}*") as answer:
        button(page, "Execute").click()
    assert answer.value.status == 200


def examples(document):
    """Yield the method, the path and the arguments of each example."""
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            if "requestBody" in operation:
                reference = operation["requestBody"]["content"]["application/json"]["schema"][
                    "$ref"
                ]
                for body in document["components"]["schemas"][reference.split("/")[-1]]["examples"]:
                    yield method, path, {"json": body}
            else:
                fields = operation.get("parameters", [])
                given = {each["name"]: each["example"] for each in fields if "example" in each}
                yield method, path, {"params": given}


@pytest.mark.parametrize(
    "name", ["service", "ranker_service", "two_cities", "lists_only", "guarded"]
)
def test_every_example_fits_the_served_model(request, token, name):
    service = request.getfixturevalue(name)
    headers = {"Authorization": f"Bearer {token}"}
    explains = service.get("/model", headers=headers).json()["explains"]
    found = list(examples(service.get("/openapi.json", headers=headers).json()))
    assert len(found) >= 15
    for method, path, arguments in found:
        response = service.client.request(method, path, headers=headers, **arguments)
        possible = explains or path not in ("/explain", "/influence")
        assert response.status_code == (200 if possible else 422), (path, arguments, response.text)
        assert '"detail"' not in response.text or not possible
        assert '"items":[]' not in response.text or path == "/history", (path, arguments)


def test_examples_name_a_user_only_behind_a_token(two_cities, guarded, token):
    document = two_cities.get("/openapi.json").text
    users = [each["user"] for each in two_cities.items("/users", k=1000)]
    assert users
    assert not [user for user in users if f'"{user}"' in document]
    document = guarded.get("/openapi.json", auth=("", token)).json()
    assert document["components"]["schemas"]["RecommendRequest"]["examples"][0]["user"] == "007"
