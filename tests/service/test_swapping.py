import asyncio
import hashlib
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import geoie
from geoie.service.micro_batching import MicroBatcher

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "soak.py"


def test_a_file_is_followed_through_breakage_and_absence(start, model_files, tmp_path):
    live = Path(shutil.copy(model_files["geoie"], tmp_path / "live.geoie"))
    service = start(live)
    before = service.items(user="7")

    def health():
        return service.get("/health").json()

    live.write_bytes(b"")  # in place, which would crash a process that had mapped this very file
    service.until(lambda: health()["refused"])
    assert service.items(user="7") == before
    assert "geoie_model_refused 1.0" in service.get("/metrics").text
    live.unlink()
    service.until(lambda: service.log.count("Keeping the old model") == 2)
    assert service.items(user="7") == before

    shutil.copy(model_files["popular"], live)
    service.until(lambda: not health()["refused"])
    assert hashlib.sha256(live.read_bytes()).hexdigest().startswith(health()["version"])
    assert service.items(user="7") == geoie.load(live).recommend("7").to_dicts() != before
    assert service.stop() == 0
    assert list(service.scratch.iterdir()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_workers_share_one_private_snapshot_and_go_with_their_parent(start, model_files):
    service = start(model_files["popular"], "--workers", 2)
    (snapshot,) = service.scratch.glob("*/*.geoie")
    assert snapshot.parent.stat().st_mode & 0o077 == 0
    pid = service.process.pid

    def mapping():
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return [
            each for each in children if str(snapshot) in Path(f"/proc/{each}/maps").read_text()
        ]

    service.until(lambda: len(mapping()) == 2)
    for _ in range(20):
        service.post("/recommend", json={"user": "7"}, headers={"Connection": "close"})
    assert '_count{route="/recommend",status="200"} 20.0' in service.get("/metrics").text

    service.process.kill()
    for _ in range(1200):
        if not snapshot.parent.exists():
            break
        time.sleep(0.05)
    assert not snapshot.parent.exists()


def test_every_answer_is_one_models_during_ten_swaps_and_a_broken_file(city, tmp_path):
    city.to_frame().write_csv(tmp_path / "visits.csv")
    options = ["--requests", "3000", "--queries", "100"]
    command = [sys.executable, BENCHMARK, tmp_path / "visits.csv", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    counts = re.findall(r"Equal to model \d \| ([\d,]+)", done.stdout)
    assert sum(int(count.replace(",", "")) for count in counts) >= 3000


WARMTH = """
import gc, sys
from pathlib import Path
from numba.core.dispatcher import Dispatcher
from geoie import Query
from geoie.service.served import ServedModel

def compiled():
    return sum(len(each.overloads) for each in gc.get_objects() if type(each) in kinds)

served = ServedModel.open(Path(sys.argv[1]), None)
kinds, model = Dispatcher.__subclasses__(), served.model
before, everybody = compiled(), model.world.users.to_list()
for person in ({"users": everybody}, {"users": "7"}, {"visited": ["7", "NA"]}, {"visited": []}):
    for filters in ({}, {"k": 1000}, {"near": (35, -40), "within_km": 1}, {"near": (0, 0)}):
        served.model.answer(Query(**person, **filters)).table()
        served.model.answer(Query(**person, **filters, max_per_category=1, category="Bar")).table()
model.similar("7"), model.audience("7")
model.explain("7", user="NA", visited=["007"]), model.explain("7", visited=[]), model.flows("7")
print(before, compiled())
"""


@pytest.mark.parametrize("name", ["geoie", "ranker"])
def test_no_kernel_is_left_to_load_once_ready(city, tmp_path, name):
    geoie.create(name).fit(city).save(tmp_path / "model")
    done = subprocess.run([sys.executable, "-c", WARMTH, tmp_path / "model"], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    before, after = map(int, done.stdout.split())
    assert after == before > 0


def test_one_failing_request_does_not_fail_those_gathered_with_it():
    calls = []

    def invert(numbers):
        calls.append(numbers)
        return [1 / number for number in numbers]

    async def ask():
        gatherer = MicroBatcher(invert)
        return await asyncio.gather(*map(gatherer.submit, [1, 0, 4]), return_exceptions=True)

    first, second, third = asyncio.run(ask())
    assert calls[0] == [1, 0, 4]
    assert (first, type(second), third) == (1, ZeroDivisionError, 0.25)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_first_model_is_freed_after_a_swap(start, model_files, tmp_path):
    live = Path(shutil.copy(model_files["geoie"], tmp_path / "live.geoie"))
    service = start(live)
    service.items(user="7")
    shutil.copy(model_files["popular"], live)
    service.until(lambda: service.get("/health").json()["model"] == "popular")
    service.items(user="7")
    for _ in range(200):
        if "000000001." not in (maps := Path(f"/proc/{service.process.pid}/maps").read_text()):
            break
        time.sleep(0.05)
    assert "000000002." in maps
    assert "000000001." not in maps
