import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from urllib.parse import urlencode

import httpx
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import geoie
from geoie.data.synthetic import CENTRE

MARKUP = "<script>window.ran=1</script><img src=x onerror=window.ran=1>"
ODD_IDS = ["007", "7", "NA", "9223372036854775809", "café", "a/b?c#d&e,f"]
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
LISBON, CHICAGO = (38.75, -9.2), (41.85, -87.75)


class Service:
    """`geoie serve` in a process of its own, with a temporary folder of its own."""

    def __init__(self, folder, model, *arguments, token=None, prelude=""):
        self.scratch, self._log = folder / "scratch", folder / "log"
        self.scratch.mkdir()
        environment = {**os.environ, "TMPDIR": str(self.scratch), "GEOIE_TOKEN": token or ""}
        program = f"{prelude}\nfrom geoie.cli import main\nmain()"
        command = [sys.executable, "-c", program, "serve", model, "--port", 0, *arguments]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                list(map(str, command)), stdout=log, stderr=log, env=environment
            )
        self.client = httpx.Client(trust_env=False, timeout=120)
        self.get, self.post = self.client.get, self.client.post

    def connect(self):
        found = self.until(lambda: re.search(r"Serving on http://\S+:(\d+)", self.log))
        self.url = self.client.base_url = f"http://127.0.0.1:{found[1]}"
        return self

    @property
    def log(self):
        return self._log.read_text()

    def until(self, condition):
        deadline = time.monotonic() + 600
        while not (result := condition()):
            assert self.process.poll() is None, self.log
            assert time.monotonic() < deadline, self.log
            time.sleep(0.05)
        return result

    def items(self, path="/recommend", **body):
        response = self.post(path, json=body)
        assert response.status_code == 200, response.text
        return response.json()["items"]

    def stop(self):
        self.client.close()
        self.process.terminate()
        return self.process.wait(60)


def _starter(tmp_path_factory):
    with ExitStack() as stack:

        def start(*arguments, **options):
            service = Service(tmp_path_factory.mktemp("service"), *arguments, **options)
            stack.callback(service.stop)
            return service.connect()

        yield start


start = pytest.fixture(_starter, name="start")
start_shared = pytest.fixture(_starter, name="start_shared", scope="session")


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def odd_ids():
    return ODD_IDS


@pytest.fixture(scope="session")
def city():
    """A synthetic city in which the most visited POIs and the first users have awkward text."""
    rows = geoie.synthetic_city(users=200, pois=300, seed=0).to_frame()
    busiest = rows.group_by("poi").agg(n=pl.n_unique("user")).sort("n", "poi", descending=True)
    users, pois = rows["user"].unique().sort().to_list(), busiest["poi"].to_list()
    rows = rows.with_columns(
        user=pl.col("user").replace(dict(zip(users, [*ODD_IDS, MARKUP], strict=False))),
        poi=pl.col("poi").replace(dict(zip(pois[1:], ODD_IDS, strict=False))),
        name=pl.when(pl.col("poi") == pois[0]).then(pl.lit(MARKUP)).otherwise("name"),
        category=pl.when(pl.col("poi") == pois[0]).then(pl.lit("<b>Café")).otherwise("category"),
    )
    return geoie.read(rows)


@pytest.fixture(scope="session")
def model_files(city, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name in ("geoie", "popular", "ranker"):
        geoie.create(name).fit(city).save(folder / name)
    return {path.name: path for path in folder.iterdir()}


@pytest.fixture(scope="session")
def model(model_files):
    return geoie.load(model_files["geoie"])


@pytest.fixture(scope="session")
def service(start_shared, model_files):
    return start_shared(model_files["geoie"])


@pytest.fixture(scope="session")
def ranker(model_files):
    return geoie.load(model_files["ranker"])


@pytest.fixture(scope="session")
def ranker_service(start_shared, model_files):
    return start_shared(model_files["ranker"])


@pytest.fixture(scope="session")
def two_cities(start_shared, tmp_path_factory):
    """A service for synthetic visits without times, in Lisbon and in Chicago.

    Lisbon has the POIs from 100 and Chicago those from 1400. Most have no name.
    """
    towns = []
    for seed, (first_id, (lat, lon)) in enumerate([(100, LISBON), (1400, CHICAGO)]):
        rows = geoie.synthetic_city(users=80, pois=100, seed=seed).to_frame()
        towns.append(
            rows.select(
                user=f"{first_id}-" + pl.col("user").rank("dense").cast(pl.String),
                poi=(pl.col("poi").rank("dense") + first_id - 1).cast(pl.String),
                lat=pl.col("lat") - CENTRE[0] + lat,
                lon=pl.col("lon") - CENTRE[1] + lon,
            )
        )
    visits = pl.concat(towns)
    unvisited = pl.DataFrame({"poi": ["unvisited"], "lat": [LISBON[0]], "lon": [LISBON[1]]})
    names = {str(poi): "Starbucks" for poi in range(110, 122)}
    names |= {"130": "Katz's Delicatessen", "131": "Joe’s Pizza"}
    pois = pl.concat([visits.drop("user").unique("poi"), unvisited])
    pois = pois.with_columns(name=pl.col("poi").replace_strict(names, default=None))
    path = tmp_path_factory.mktemp("models") / "two-cities"
    geoie.create("geoie").fit(geoie.read(visits.select("user", "poi"), pois=pois)).save(path)
    return start_shared(path)


@pytest.fixture(scope="session")
def lists_only(start_shared, model_files):
    return start_shared(model_files["popular"])


@pytest.fixture(scope="session")
def token():
    return "a-token-for-these-tests"


@pytest.fixture(scope="session")
def guarded(start_shared, model_files, token):
    """It listens on every address, but the tests reach it by loopback alone."""
    return start_shared(model_files["popular"], "--host", "0.0.0.0", token=token)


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
