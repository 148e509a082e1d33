"""What the browser tests share, besides the fixtures in conftest.py."""

from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

PHONE = (360, 740)
expect.set_options(timeout=30_000)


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


def drag(page, handle, across):
    page.locator(handle).hover()
    box = page.locator(handle).bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + across, box["y"], steps=4)
    page.mouse.up()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def search(page, text):
    page.get_by_label("Find a place").fill(text)
    return page.locator("#found button")


@contextmanager
def holding(page, pattern):
    """Hold up the requests that match, until the block ends."""
    held, released = [], []
    page.route(pattern, lambda route: route.continue_() if released else held.append(route))
    yield
    released.append(True)
    for route in held:
        route.continue_()
