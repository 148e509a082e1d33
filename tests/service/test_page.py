import base64
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect
from service.page_helpers import address, drag, expect_list, looking_at, names

import geoie

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
DOTS = "[...document.querySelectorAll('.dots canvas')].map((tile) => tile.toDataURL()).join()"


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
    main = sorted(shares, key=lambda share: -abs(share["share"]))[:5]
    reasons = [re.compile(f"You have been to {re.escape(name)}") for name in names(main)]
    expect(page.locator("#card button.row b")).to_have_text(reasons)
    widths = [float(arc.get_attribute("stroke-width")) for arc in page.locator(".arc").all()]
    top = abs(main[0]["share"])
    assert widths[::-1] == pytest.approx([1 + 4.5 * abs(share["share"]) / top for share in main])

    page.reload()
    expect(page.locator("#card button.row b")).to_have_text(reasons)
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
    expect(page.locator("#chips li, #card h2")).to_have_count(1)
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

    page.get_by_role("button", name="Near here", exact=True).click()
    _, lon, km = expect_circle()
    drag(page, ".handle.centre", -90)
    assert expect_circle()[1] < lon
    drag(page, ".handle.edge", 90)
    assert expect_circle()[2] > km
    page.get_by_label("Category", exact=True).select_option("Cafe")
    expect_circle(category="Cafe")


def test_any_place_shows_its_flows_and_all_are_coloured(visit, service):
    listed = {item["poi"] for item in service.items(visited=[])}
    place = next(
        p for p in service.get("/pois?k=50").json()["items"][::-1] if p["poi"] not in listed
    )
    page = visit(service, view=looking_at(place))
    expect(page.locator(".pin")).to_have_count(10)
    page.locator("#map").click()
    flows = service.get("/influence", params={"poi": place["poi"], "k": 6}).json()
    assert names(flows["sends"]) != names(flows["receives"])
    for side, title in (("sends", "Goes on to"), ("receives", "Comes from")):
        expect(page.get_by_label(title, exact=True).locator("b")).to_have_text(names(flows[side]))
        expect(page.locator(f".arc.tone-{side}")).to_have_count(6)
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
    page.get_by_label("Category", exact=True).select_option("<b>Café")
    page.get_by_role("button", name="My own history").click()
    page.locator("#list button").first.click()
    page.get_by_role("button", name="Add to my history").click()
    expect(page.locator("#chips span")).to_have_text(markup)
    assert page.locator("body script, img[src=x]").count() == 0
    page.goto(f"{service.url}/#{urlencode({'user': markup + '!', 'near': 'x', 'view': '1'})}")
    expect(page.locator("#list-note")).to_contain_text(f"a user “{markup}!”")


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
