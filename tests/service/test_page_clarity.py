"""The page can be understood: reasons, rankings, and where in the world it is."""

import re

import pytest
from service.page_helpers import address, button, expect, expect_list, search

BAR_WIDTHS = "(rows) => rows.map((row) => parseFloat(row.querySelector('.bar i')?.style.width))"
HAS_LAND = """() => {
    const canvas = document.querySelector('.leaflet-land-pane canvas');
    const { data } = canvas?.getContext('2d').getImageData(0, 0, canvas.width, canvas.height) ?? {};
    const share = data?.filter((value, at) => at % 4 === 3 && value).length / (data?.length / 4);
    return share > 0.1 && share < 0.7;
}"""


def test_a_card_has_a_sentence_and_then_every_reason_on_one_scale(visit, ranker_service):
    best = ranker_service.items(user="7")[0]["poi"]
    answer = ranker_service.post("/explain", json={"user": "7", "poi": best}).json()
    page = visit(ranker_service, user="7", place=best)
    rows = page.locator("#card .row")
    expect(rows.first).to_be_visible()
    expect(page.locator("#card .row .bar")).to_have_count(rows.count())
    expect(page.locator("#card .tabs + *")).to_have_text(answer["sentence"])
    shares = [float(text.replace("−", "-")) for text in rows.locator(".figure").all_inner_texts()]
    sizes = [abs(share) for share in shares]
    assert sizes == sorted(sizes, reverse=True)
    scaled = [width / 100 * sizes[0] for width in rows.evaluate_all(BAR_WIDTHS)]
    assert scaled == pytest.approx(sizes, abs=0.011)
    start = sum(item["share"] for item in answer["items"] if item["part"] == "ranker")
    assert sum(shares) + start == pytest.approx(answer["score"], abs=0.005 * len(shares))
    words = " ".join(page.locator("#card").inner_text().lower().split())
    for item in answer["items"]:
        assert item["part"] in ("visit", "ranker") or not item["share"] or item["reason"] in words


def test_influence_is_defined_where_it_is_shown(visit, service):
    gauge = visit(service, place="NA").locator(".gauge").first
    expect(gauge).to_contain_text("Influence is the estimated share of visits")
    expect(gauge).to_contain_text(re.compile(r"higher than \d+% of places"))


def test_messages_for_programmers_stay_off_the_page(visit, service):
    note = visit(service, user="stranger").locator("#list-note")
    expect(note).to_have_text("This model has no visits by a user “stranger”.")


@pytest.mark.parametrize("measure", ["influence", "susceptibility"])
def test_colouring_ranks_places_and_categories(visit, service, model, measure):
    page = visit(service, user="7")
    expect_list(page, model.recommend("7"))
    page.get_by_label("Colour places by").select_option(measure)
    places = model.influence().sort(measure, descending=True, nulls_last=True)
    expect_list(page, places.head(10))
    button(page, "Categories").click()
    categories = model.influence("category").sort(measure, descending=True)["category"]
    expect(page.locator("#list b")).to_have_text(categories.to_list())
    page.locator("#list").get_by_text("Bar", exact=True).click()
    expect_list(page, places.filter(category="Bar").head(10))
    button(page, "Suggestions").click()
    expect_list(page, model.recommend("7", category="Bar"))


def test_colouring_by_visitors_again_leaves_the_ranking(visit, service, model):
    page = visit(service, colour="influence")
    expect_list(page, model.influence().head(10))
    button(page, "Categories").click()
    page.get_by_label("Colour places by").select_option("visitors")
    expect_list(page, model.recommend(visited=[]))


def test_a_worldwide_model_has_coastlines_and_cities(visit, two_cities):
    page = visit(two_cities)
    for city in ("Lisbon", "Chicago"):
        expect(page.locator(".label", has_text=city)).to_be_in_viewport()
    page.wait_for_function(HAS_LAND)
    expect(page.locator(".leaflet-control-attribution")).to_contain_text("GeoNames")


def test_search_takes_a_city_or_a_position_and_show_all_returns(visit, two_cities):
    page = visit(two_cities, view="0,0,9")

    def view():
        return [float(number) for number in address(page)["view"][0].split(",")]

    expect(page.locator(".pin")).to_have_count(10)
    search(page, "chicago").get_by_text("Chicago, United States").click()
    assert view() == pytest.approx([41.85, -87.65, 12], abs=0.1)
    expect(page.locator("#locality")).to_have_text("Near Chicago, United States")
    search(page, "38.75, -9.2").get_by_text("Position").click()
    assert view() == pytest.approx([38.75, -9.2, 15], abs=0.001)
    button(page, "Show all").click()
    for city in ("Lisbon", "Chicago"):
        expect(page.locator(".label", has_text=city)).to_be_in_viewport()
    page.go_back()
    expect(page.locator(".label", has_text="Chicago")).to_have_count(0)
