"""Each control does what was meant: building a history, searching, moving the map, and Back."""

import re

import pytest
from service.page_helpers import (
    PHONE,
    address,
    button,
    expect,
    expect_list,
    holding,
    looking_at,
    search,
)

ON_TOP = """(pin) => {
    const { x, y, width, height } = pin.getBoundingClientRect();
    return pin.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}"""

# Labels are drawn anew as data arrives, so this finds one and measures it in a single step.
MIDDLE_OF_LABEL = """(name) => {
    const label = [...document.querySelectorAll(".label")].find((it) => it.textContent === name);
    const box = label?.getBoundingClientRect();
    return box && [box.x + box.width / 2, box.y + box.height / 2];
}"""


def centre_of(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def unlisted_place(service):
    listed = {item["poi"] for item in service.items(visited=[])}
    return next(
        p for p in service.get("/pois?k=50").json()["items"][::-1] if p["poi"] not in listed
    )


def test_clicking_a_name_adds_that_place(visit, service):
    place = unlisted_place(service)
    page = visit(service, own=1, view=looking_at(place))
    expect(page.locator(".pin")).to_have_count(10)
    page.mouse.click(*page.wait_for_function(MIDDLE_OF_LABEL, arg=place["name"]).json_value())
    expect(page.locator("#chips span")).to_have_text([place["name"]])


def test_a_double_click_only_zooms(visit, service):
    place = unlisted_place(service)
    page = visit(service, own=1, view=f"{place['lat']},{place['lon']},17")
    expect(page.locator(".pin")).to_have_count(10)
    page.locator("#map").dblclick()
    page.wait_for_url(re.compile(r"view=[^&]*,18"))
    # Timers fire in order, so a click that was still waiting to count has done so after this one.
    page.evaluate("new Promise((resolve) => setTimeout(resolve, 300))")
    assert "visited" not in address(page)


def test_a_history_outlives_a_look_at_a_user(visit, service, model):
    page = visit(service, visited=["NA", "café"])
    button(page, "A user").click()
    expect_list(page, model.recommend(visited=[]))
    assert "visited" not in address(page)
    button(page, "My own history").click()
    expect_list(page, model.recommend(visited=["NA", "café"]))


def test_an_unknown_id_in_a_link_leaves_the_rest_of_the_history(visit, service, model):
    page = visit(service, visited=["NA", "nowhere", "café"])
    expect_list(page, model.recommend(visited=["NA", "café"]))
    expect(page.locator("#chips li")).to_have_count(2)
    expect(page.locator("#own")).to_contain_text("Left out: 1 place")


def test_enter_waits_for_the_results_of_the_whole_text(visit, two_cities):
    page = visit(two_cities)
    expect(page.locator(".pin")).to_have_count(10)
    expect(search(page, "145").first.locator("b")).to_have_text("Place 145")
    with holding(page, re.compile("/pois|/search")):
        page.keyboard.type("3\n")
    expect(page.locator("#card h2")).to_have_text("Place 1453")


def test_search_finds_names_as_people_write_them(visit, two_cities):
    page = visit(two_cities)
    expect(page.locator(".pin")).to_have_count(10)
    for text, name in [
        ("katzs", "Katz's Delicatessen"),
        ("Place 142", "Place 142"),
        ("Katz’s", "Katz's Delicatessen"),
        ("joe's", "Joe’s Pizza"),
    ]:
        expect(search(page, text).first.locator("b")).to_have_text(name)


def test_branches_of_a_chain_can_be_told_apart_and_all_be_seen(visit, two_cities):
    page = visit(two_cities)
    expect(page.locator(".pin")).to_have_count(10)
    branches = search(page, "starbucks").filter(has_text="Starbucks")
    expect(branches).to_have_count(8)
    expect(branches.first).to_contain_text(re.compile(r"\d k?m [a-z-]+ of "))
    assert len(set(branches.all_inner_texts())) == 8
    button(page, "Show more").click()
    expect(branches).to_have_count(12)
    branches.last.hover()
    expect(page.locator(".halo")).to_have_count(1)


def test_a_pasted_user_id_may_have_spaces_around_it(visit, service, model):
    page = visit(service)
    expect_list(page, model.recommend(visited=[]))
    page.get_by_label("User id").fill(" 007 ")
    page.keyboard.press("Enter")
    expect_list(page, model.recommend("007"))


def test_the_map_follows_the_list_when_the_circle_is_turned_off(visit, two_cities):
    page = visit(two_cities, user="100-1", near="41.85,-87.75,20", view="41.85,-87.75,12")
    in_chicago = re.compile(r"Place 14\d\d")
    expect(page.locator("#list b").first).to_have_text(in_chicago)
    button(page, "Near here").click()
    expect(page.locator("#list b").first).not_to_have_text(in_chicago)
    expect(page.locator(".pin").first).to_be_in_viewport()


def test_another_category_closes_the_card_and_brings_its_pins_into_view(visit, service, model):
    best = model.recommend("7", category="Bar").row(0, named=True)
    page = visit(service, user="7", category="Bar", place=best["poi"], view=looking_at(best))
    expect(page.locator("#card h2")).to_have_text(best["name"])
    expect_list(page, model.recommend("7", category="Bar"))
    page.get_by_label("Category", exact=True).select_option("Cafe")
    expect_list(page, model.recommend("7", category="Cafe"))
    expect(page.locator("#card")).to_be_hidden()
    expect(page.locator(".pin").first).to_be_in_viewport()


def test_the_chosen_pin_lies_on_top(visit, service, model):
    last = model.recommend("7").row(-1, named=True)
    page = visit(service, user="7", place=last["poi"], view=f"{last['lat']},{last['lon']},5")
    expect(page.locator(".pin")).to_have_count(10)
    expect(page.locator(".halo")).to_have_count(1)
    assert page.locator(".pin").last.evaluate(ON_TOP)


def test_back_restores_the_opening_view(visit, service, model):
    page = visit(service)
    expect_list(page, model.recommend(visited=[]))
    opening = centre_of(page.locator(".pin").first)
    page.locator("#list button").nth(3).click()
    expect(page.locator(".halo")).to_have_count(1)
    assert centre_of(page.locator(".pin").first) != pytest.approx(opening, abs=2)
    page.go_back()
    expect(page.locator("#card")).to_be_hidden()
    assert centre_of(page.locator(".pin").first) == pytest.approx(opening, abs=2)


@pytest.mark.parametrize("control", ["#radius", ".handle.centre"])
def test_back_undoes_one_change_of_the_circle(visit, service, control):
    page = visit(service, user="7")
    expect(page.locator(".pin")).to_have_count(10)
    button(page, "Near here").click()
    before = address(page)["near"]
    page.locator(control).press("ArrowRight")
    assert address(page)["near"] != before
    page.go_back()
    assert address(page).get("near") == before


def test_a_link_from_a_desktop_shows_its_place_on_a_phone(visit, service):
    place = service.get("/poi?poi=NA").json()
    view = f"{place['lat']},{place['lon'] + 0.004},17"  # some 370 pixels to the east
    page = visit(service, size=PHONE, place="NA", view=view)
    expect(page.locator(".halo")).to_be_in_viewport(ratio=1)


def test_each_card_starts_at_its_top_on_a_phone(visit, service):
    page = visit(service, size=PHONE, place="NA")
    last = page.locator("#card button.row").last
    name = last.locator("b").inner_text()
    last.scroll_into_view_if_needed()
    assert page.locator("#card").evaluate("(card) => card.scrollTop") > 0
    last.click()
    expect(page.locator("#card h2")).to_have_text(name)
    assert page.locator("#card").evaluate("(card) => card.scrollTop") == 0


def test_the_legend_keeps_its_labels_on_a_phone(visit, service):
    page = visit(service, size=PHONE, user="7", colour="susceptibility")
    expect(page.locator(".pin")).to_have_count(10)
    for label in page.locator("#legend span").all():
        expect(label).to_be_in_viewport(ratio=1)
    expect(page.locator("#legend")).to_contain_text("Recommended")
