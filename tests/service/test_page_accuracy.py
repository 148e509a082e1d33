"""The page shows only what is so: the current model, the chosen person and the listed score."""

import shutil

import pytest
from service.page_helpers import button, expect, expect_list, holding, search

import geoie


def test_the_page_follows_an_update_of_the_model(visit, start, model, model_files, tmp_path):
    path = shutil.copy(model_files["geoie"], tmp_path / "served")
    service, closed = start(path), model.recommend("007").row(0, named=True)
    forgotten, other = visit(service, user="7"), visit(service, user="007")
    expect_list(forgotten, model.recommend("7"))
    other.locator("#list button").first.click()
    expect(other.locator("#card h2")).to_have_text(closed["name"])

    updated = geoie.load(model_files["geoie"])
    updated.update(close=closed["poi"], forget="7")
    updated.save(path)
    service.until(lambda: service.get("/poi", params={"poi": closed["poi"]}).json()["closed"])

    expect(forgotten.locator(".dot, .pin, #visit-rows li")).to_have_count(0)
    expect(forgotten.locator("#list-note")).to_have_text("This model has no visits by a user “7”.")
    expect_list(other, updated.recommend("007"))
    expect(other.locator("#card")).to_be_hidden()
    assert closed["poi"] not in service.get("/map/points").json()["poi"]
    found = search(other, closed["poi"]).first
    expect(found).to_contain_text("closed")
    found.click()
    expect(other.locator("#card")).to_contain_text("closed")
    expect(other.locator("#card .rows")).to_have_count(0)


def test_one_users_list_never_stands_under_anothers_id(visit, service, model):
    page = visit(service, user="7")
    expect_list(page, model.recommend("7"))
    with holding(page, "**/recommend"):
        for user in ("NA", "007"):
            page.get_by_label("User id").fill(user)
            page.keyboard.press("Enter")
            expect(page.locator("#list li, .pin, .dot")).to_have_count(0)
            expect(page.locator("#list-note")).to_have_text("Loading…")
    expect_list(page, model.recommend("007"))
    with holding(page, "**/recommend"):
        page.get_by_label("Category", exact=True).select_option("Cafe")
        expect(page.locator("#list")).to_have_css("opacity", "0.4")
    expect_list(page, model.recommend("007", category="Cafe"))
    expect(page.locator("#list")).to_have_css("opacity", "1")


def test_the_page_recovers_when_the_service_is_back(visit, service, model):
    page = visit(service, user="7")
    expect_list(page, model.recommend("7"))
    page.route("**/*", lambda route: route.abort())
    page.get_by_label("User id").fill("007")
    page.keyboard.press("Enter")
    expect(page.locator("#trouble")).to_contain_text("does not answer")
    page.unroute("**/*")
    expect(page.locator("#trouble")).to_be_hidden()
    expect_list(page, model.recommend("007"))


@pytest.mark.parametrize("way", ["close it", "carry on"])
def test_a_message_about_an_unknown_place_goes(visit, service, way):
    page = visit(service, place="nowhere")
    expect(page.locator("#trouble")).to_be_visible()
    button(page, "Dismiss" if way == "close it" else "Random user").click()
    expect(page.locator("#trouble")).to_be_hidden()


FRIDAY = "2025-01-03T20:00"
PATHS = {
    "another city": ("two_cities", {"user": "100-1", "near": "41.85,-87.75,20"}),
    "a new traveller": ("two_cities", {"visited": ["130", "131"], "near": "41.85,-87.75,20"}),
    "a traveller": ("ranker_service", {"user": "7", "near": "37,-40,400"}),
    "a circle": ("ranker_service", {"user": "7", "near": "35,-40,3"}),
    "a category": ("ranker_service", {"visited": ["NA", "café"], "category": "Bar"}),
    "standing": ("ranker_service", {"user": "7", "here": "35,-40", "hide": "Bar"}),
    "a check-in": ("ranker_service", {"user": "7", "at": FRIDAY, "checkin": "NA"}),
    "a time alone": ("ranker_service", {"at": FRIDAY}),
}


@pytest.mark.parametrize(("name", "state"), PATHS.values(), ids=PATHS)
def test_a_cards_total_is_the_listed_score(visit, request, name, state):
    page = visit(request.getfixturevalue(name), **state)
    for row in (page.locator("#list button").first, page.locator("#list button").last):
        row.click()
        expect(page.locator("#card h2")).to_have_text(row.locator("b").inner_text())
        score = row.locator(".figure").inner_text()
        expect(page.locator("#card")).to_contain_text(f"score, {score}")


def test_estimated_flows_are_told_from_counted_ones(visit, service):
    answer = service.get("/influence", params={"poi": "NA", "k": 6}).json()
    flows = answer["sends"] + answer["receives"]
    estimated = [flow for flow in flows if not flow["observed"]]
    assert 0 < len(estimated) < len(flows)
    page = visit(service, place="NA")
    words = [f"{flow['people']} people" if flow["observed"] else "estimate" for flow in flows]
    expect(page.locator("#card .row small")).to_contain_text(words)
    expect(page.locator(".arc[stroke-dasharray]")).to_have_count(len(estimated))


def test_visits_without_times_show_no_direction(visit, two_cities):
    page = visit(two_cities, place="130")
    expect(page.locator("#card h3")).to_have_text(["Shares visitors with"])
    expect(page.locator("#card")).to_contain_text("have no times")
    expect(page.locator(".arc")).to_have_count(6)
    expect(page.locator(".arrow")).to_have_count(0)
    expect(page.locator(".gauge")).to_contain_text(["visitors who also visit"])


def test_a_place_without_visitors_has_no_flows(visit, two_cities):
    page = visit(two_cities, place="unvisited", tab="flows")
    expect(page.locator("#card")).to_contain_text("0 visitors")
    expect(page.locator(".arc, .gauge")).to_have_count(0)
    expect(page.locator("#card")).to_contain_text("Nobody has visited this place")


def test_a_visited_place_is_not_explained(visit, service):
    been = service.items("/history", user="7")[0]
    page = visit(service, user="7", place=been["poi"])
    expect(page.locator("#card h2")).to_have_text(been["name"])
    expect(button(page, "Why here")).to_have_count(0)
    expect(page.locator("#card")).to_contain_text(f"Already visited {been['count']:.0f} times")
