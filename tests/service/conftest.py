import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack

import httpx
import polars as pl
import pytest

import geoie

MARKUP = "<script>window.ran=1</script><img src=x onerror=window.ran=1>"
ODD_IDS = ["007", "7", "NA", "9223372036854775809", "café", "a/b?c#d&e,f"]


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
def lists_only(start_shared, model_files):
    return start_shared(model_files["popular"])


@pytest.fixture(scope="session")
def token():
    return "a-token-for-these-tests"


@pytest.fixture(scope="session")
def guarded(start_shared, model_files, token):
    """It listens on every address, but the tests reach it by loopback alone."""
    return start_shared(model_files["popular"], "--host", "0.0.0.0", token=token)
