"""The moment on the page, similar places, and hidden categories."""

from service.page_helpers import address, button, drag, expect, expect_list, names

FRIDAY = "2025-01-03T20:00"


def test_the_list_follows_the_day_and_the_hour(visit, ranker_service, ranker):
    page = visit(ranker_service, user="7", at=FRIDAY)
    evening, morning = (ranker.recommend("7", at=at) for at in (FRIDAY, "2025-01-05T08:00"))
    assert evening["poi"].to_list() != morning["poi"].to_list()
    expect_list(page, evening)
    page.get_by_label("Day", exact=True).select_option("Sunday")
    page.get_by_label("Hour").fill("8")
    expect_list(page, morning)
    expect(page.locator("#list-title")).to_have_text("Where to go on Sunday at 08:00")
    button(page, "At a time").click()
    expect_list(page, ranker.recommend("7"))
    page.go_back()
    expect_list(page, morning)


def test_the_list_follows_where_i_am(visit, ranker_service, ranker):
    page = visit(ranker_service, user="7")
    expect_list(page, ranker.recommend("7"))

    def expect_position():
        here = tuple(map(float, address(page)["here"][0].split(",")))
        expect_list(page, ranker.recommend("7", near=here))
        return here

    button(page, "I am here").click()
    first = expect_position()
    drag(page, ".handle.here", -120)
    assert expect_position()[1] < first[1]
    page.go_back()
    assert expect_position() == first


def test_a_check_in_changes_the_list_and_can_be_undone(visit, ranker_service, ranker):
    page = visit(ranker_service, user="7", at=FRIDAY, place="NA")
    button(page, "I just checked in here").click()
    expect_list(page, ranker.recommend("7", at=FRIDAY, visited=["NA"]))
    expect(page.locator(".check-in")).to_be_in_viewport()
    page.get_by_role("button", name="Undo the check-in").click()
    expect_list(page, ranker.recommend("7", at=FRIDAY))


def test_my_own_history_is_not_taken_for_recent_check_ins(visit, ranker_service, ranker):
    page = visit(ranker_service, visited="NA", at=FRIDAY)
    long_ago = [{"poi": "NA", "time": "2024-12-04T20:00"}]
    expect_list(page, ranker.recommend(visited=long_ago, at=FRIDAY))


def test_a_model_without_moments_offers_no_time(visit, service, model):
    page = visit(service, user="7", at=FRIDAY)
    expect_list(page, model.recommend("7"))
    expect(button(page, "At a time")).to_be_hidden()


def test_a_card_lists_similar_places(visit, service):
    page = visit(service, place="NA")
    button(page, "Similar").click()
    expected = names(service.items("/similar", poi="NA", k=6))
    expect(page.get_by_label("Similar places").locator("b")).to_have_text(expected)
    expect(page.locator(".dot.tone-similar")).to_have_count(6)


def test_a_category_can_be_hidden_and_shown_again(visit, service, model):
    page, usual = visit(service, user="7"), model.recommend("7")
    page.locator("#list button").first.click()
    button(page, "Hide category").click()
    expect_list(page, model.recommend("7", exclude_category=usual["category"][0]))
    button(page, f"Show {usual['category'][0]} again").click()
    expect_list(page, usual)


def test_no_address_that_the_service_sees_holds_a_person_or_a_place(visit, ranker_service):
    page, seen = visit(ranker_service), []
    expect(page.locator(".pin")).to_have_count(10)
    page.on("request", lambda request: seen.append(request.url))
    button(page, "My own history").click()
    page.get_by_label("Find a place").fill("a/b?c")
    page.keyboard.press("Enter")
    expect(page.locator("#chips li")).to_have_count(1)
    page.locator("#visits summary").click()
    page.locator("#visit-rows button").click()
    button(page, "I just checked in here").click()
    expect(page.locator(".check-in")).to_have_count(1)
    assert seen
    assert not [url for url in seen if "?" in url]
