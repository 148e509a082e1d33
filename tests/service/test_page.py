import base64
import os
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlencode, urlsplit

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

import geoie

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
DOTS = "[...document.querySelectorAll('#map canvas')].map((tile) => tile.toDataURL()).join()"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        assert os.environ.get("CI") != "true", "CI must install chromium"
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a page. No test may cause a script error, run a name, or reach beyond loopback."""
    pages, trouble = [], []

    def block(route):
        trouble.append(route.request.url)
        route.abort()

    def open_page(service, path="/", size=(1280, 800), context=None, **state):
        viewport = dict(zip(("width", "height"), size, strict=True))
        page = browser.new_page(viewport=viewport, reduced_motion="reduce", **context or {})
        page.route(re.compile(r"^(?!http://127\.0\.0\.1:)"), block)
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and trouble.append(line))
        page.goto(f"{service.url}{path}#{urlencode(state, doseq=True)}")
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        assert page.evaluate("window.ran") is None
        page.context.close()
    assert trouble == []


def names(rows):
    return [row["name"] for row in rows]


def expect_list(page, frame):
    expect(page.locator("#list b")).to_have_text(frame["name"].to_list())
    expect(page.locator(".pin")).to_have_count(len(frame))


def address(page):
    page.evaluate("0")  # lets Playwright catch up with the page
    return parse_qs(urlsplit(page.url).fragment)


def looking_at(place):
    return f"{place['lat']},{place['lon']},19"


def test_a_users_list_and_the_visits_behind_a_recommendation(visit, service, model):
    page = visit(service)
    expect_list(page, model.recommend(visited=[]))
    expect(page.get_by_role("img", name=re.compile("Decay: 100% at 10 m"))).to_be_visible()
    page.get_by_label("User id").fill("007")
    page.keyboard.press("Enter")
    picks = model.recommend("007")
    expect_list(page, picks)
    expect(page.locator(".dot")).to_have_count(len(service.items("/history", user="007")))

    page.locator(".pin").first.click()
    shares = model.explain(picks["poi"][0], user="007").filter(part="visit").to_dicts()
    main = sorted(shares, key=lambda share: -abs(share["share"]))[:7]
    expect(page.locator("#card button.row b")).to_have_text(names(main))
    widths = [float(arc.get_attribute("stroke-width")) for arc in page.locator(".arc").all()]
    top = abs(main[0]["share"])
    assert widths[::-1] == pytest.approx([1 + 4.5 * abs(share["share"]) / top for share in main])

    page.reload()
    expect(page.locator("#card button.row b")).to_have_text(names(main))
    page.go_back()
    expect(page.locator("#card")).to_be_hidden()
    page.get_by_role("button", name="Random user").click()
    expect(page.get_by_label("User id")).not_to_have_value("")


def test_clicking_places_builds_a_history(visit, service, model):
    place = service.get("/poi?poi=café").json()
    page = visit(service, view=looking_at(place))
    expect(page.locator(".pin")).to_have_count(10)
    page.get_by_role("button", name="My own history").click()
    page.locator("#map").click()
    if "place" in address(page):  # a recommendation's pin opens its card instead
        page.get_by_role("button", name="Add to my history").click()
    expect_list(page, model.recommend(visited=["café"]))
    page.get_by_label("Find a place").fill("a/b?c")
    page.locator("#found button").click()
    expect_list(page, model.recommend(visited=["café", "a/b?c#d&e,f"]))
    page.reload()
    page.get_by_role("button", name=f"Remove {place['name']}").click()
    expect_list(page, model.recommend(visited=["a/b?c#d&e,f"]))


def test_dragging_the_circle_and_choosing_a_category(visit, service, model):
    page = visit(service, user="7")
    expect_list(page, model.recommend("7"))

    def expect_circle(**filters):
        lat, lon, km = map(float, address(page)["near"][0].split(","))
        expect_list(page, model.recommend("7", near=(lat, lon), within_km=km, **filters))
        return lat, lon, km

    def drag(handle, across):
        page.locator(handle).hover()
        box = page.locator(handle).bounding_box()
        page.mouse.down()
        page.mouse.move(box["x"] + across, box["y"], steps=4)
        page.mouse.up()

    page.get_by_role("button", name="Near here", exact=True).click()
    _, lon, km = expect_circle()
    drag(".handle.centre", -90)
    assert expect_circle()[1] < lon
    drag(".handle.edge", 90)
    assert expect_circle()[2] > km
    page.get_by_label("Category").select_option("Cafe")
    expect_circle(category="Cafe")


def test_any_place_shows_its_flows_and_all_are_coloured(visit, service):
    listed = {item["poi"] for item in service.items(visited=[])}
    place = next(
        p for p in service.get("/pois?k=50").json()["items"][::-1] if p["poi"] not in listed
    )
    page = visit(service, view=looking_at(place))
    expect(page.locator(".pin")).to_have_count(10)
    page.locator("#map").click()
    flows = service.get("/influence", params={"poi": place["poi"], "k": 7}).json()
    assert names(flows["sends"]) != names(flows["receives"])
    for side, title in (("sends", "Sends visitors to"), ("receives", "Gets visitors from")):
        expect(page.get_by_label(title).locator("b")).to_have_text(names(flows[side]))
        expect(page.locator(f".arc.tone-{side}")).to_have_count(7)
    pictures = set()
    for colouring in ("influence", "susceptibility", "visitors"):
        page.get_by_label("Colour places by").select_option(colouring)
        assert address(page)["colour"] == [colouring]
        pictures.add(page.evaluate(DOTS))
    assert len(pictures) == 3


def test_markup_stays_text(visit, service, markup):
    page = visit(service)
    expect(page.locator("#list b").first).to_have_text(markup)
    page.get_by_label("Find a place").fill("<script>")
    page.locator("#found").get_by_text(markup).click()
    expect(page.locator("#card h2")).to_have_text(markup)
    expect(page.locator(".label", has_text="<script>")).to_have_count(1)
    page.locator(".pin").first.hover()
    expect(page.locator(".leaflet-tooltip")).to_have_text(markup)
    page.get_by_label("Category").select_option("<b>Café")
    page.get_by_role("button", name="My own history").click()
    page.locator("#list button").first.click()
    page.get_by_role("button", name="Add to my history").click()
    expect(page.locator("#chips span")).to_have_text(markup)
    assert page.locator("body script, img[src=x]").count() == 0
    page.goto(f"{service.url}/#{urlencode({'user': markup + '!', 'near': 'x', 'view': '1'})}")
    expect(page.locator("#list-note")).to_contain_text(f"Unknown user '{markup}!'")


def test_the_keyboard_is_enough(visit, service, model):
    page = visit(service)
    expect(page.locator(".pin")).to_have_count(10)

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("#user")
    page.keyboard.type("7\n")
    expect_list(page, model.recommend("7"))
    tab_to("#list button")
    page.keyboard.press("Enter")
    expect(page.locator("#card")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator("#list button").first).to_be_focused()
    tab_to("#map")
    page.keyboard.press("Enter")
    expect(page.locator("#card")).to_be_focused()
    page.keyboard.press("Escape")
    tab_to("#near")
    page.keyboard.press("Space")
    before = address(page)["near"]
    tab_to(".handle.centre")
    page.keyboard.press("ArrowUp")
    assert address(page)["near"] != before


def test_a_phone_shows_the_map_and_the_card_together(visit, service):
    page = visit(service, size=(360, 740), user="7")
    page.locator("#list button").first.click()
    expect(page.locator("#card")).to_be_in_viewport(ratio=1)
    expect(page.locator(".halo")).to_be_in_viewport()
    card, area = page.locator("#card").bounding_box(), page.locator("#map").bounding_box()
    assert area["y"] + area["height"] <= card["y"]
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_100_000_places_are_drawn_without_an_element_each(visit, start, tmp_path):
    geoie.create("popular").fit(geoie.synthetic_city(500, 100_000)).save(tmp_path / "large")
    page = visit(start(tmp_path / "large"))
    expect(page.locator("#about")).to_contain_text("100,000 places")
    expect(page.locator(".pin")).to_have_count(10)
    assert len(page.evaluate(DOTS)) > 100_000  # blank tiles would pack into far less
    assert page.locator("*").count() < 1000


def test_a_closed_place_is_said_to_be_closed(visit, start, model_files, tmp_path):
    model = geoie.load(model_files["geoie"])
    model.update(close="NA")
    model.save(tmp_path / "closed")
    service = start(tmp_path / "closed")
    assert "NA" not in service.get("/map/points").json()["poi"]
    expect(visit(service, place="NA").locator("#card")).to_contain_text("closed")


def test_streets_are_fetched_only_after_a_click(visit, start, model_files):
    asked = []

    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers["Referer"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(PIXEL)

    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as tiles:
        threading.Thread(target=tiles.serve_forever, daemon=True).start()
        template = f"http://127.0.0.1:{tiles.server_port}/{{z}}/{{x}}/{{y}}.png"
        service = start(model_files["popular"], "--tiles", template)
        page = visit(service, user="7", streets=1)
        expect(page.locator(".pin")).to_have_count(10)
        assert asked == []
        page.get_by_role("button", name="Streets").click()
        expect(page.locator(".streets .leaflet-tile-loaded").first).to_be_attached()
        page.get_by_role("button", name="Streets").click()
        expect(page.locator(".streets")).to_have_count(0)
        tiles.shutdown()
    assert re.fullmatch(r"(/\d+){3}\.png", asked[0][0])
    assert asked[0][1] == f"{service.url}/"


def test_a_lists_only_model_behind_a_token(visit, guarded, token):
    credentials = {"http_credentials": {"username": "", "password": token}}
    page = visit(guarded, context=credentials, user="7")
    page.locator("#list button").first.click()
    expect(page.locator("#card")).to_contain_text("visitors")
    expect(page.get_by_text("serves lists only")).to_be_attached()
    assert token not in page.url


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
            answer = httpx.get(service.url + self.path.removeprefix("/api"), trust_env=False)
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
