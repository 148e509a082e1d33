import json
import time

import numpy as np
import pytest
import ray

from geoie.study.tuning import Tuning


@pytest.fixture
def visits(city, tmp_path):
    city.to_frame().write_parquet(tmp_path / "visits.parquet")
    return tmp_path / "visits.parquet"


def test_both_nodes_work_on_writable_arrays(workers, tmp_path):
    data = np.arange(1 << 20)

    def look(number):
        node = ray.get_runtime_context().get_node_id()
        # Instant jobs could all finish on one node before the other's worker has started.
        (tmp_path / node).touch()
        for _ in range(600 if number == 0 else 10):
            if len(list(tmp_path.iterdir())) == 2:
                break
            time.sleep(0.05)
        return data[number], node, data.flags.writeable

    values, nodes, usable = zip(*workers.map(look, range(40)), strict=True)
    assert values == tuple(range(40))
    assert len(set(nodes)) == 2
    assert all(usable)


def test_evaluate_gives_the_same_figures(cli, address, visits, tmp_path):
    command = "evaluate", visits, "--model=geoie", "--set=passes=2", "--seeds=2", "--json"
    alone, spread = (json.loads(cli(*command, *more).stdout) for more in ([], ["--ray", address]))
    assert spread["slices"]
    assert (spread["slices"], spread["tests"]) == (alone["slices"], alone["tests"])


def test_tune_runs_its_trials(cli, address, visits, tmp_path):
    cli("tune", visits, "--model=rp3beta", "--trials=4", "--ray", address, "-o", tmp_path / "t")
    assert [trial.score > 0 for trial in Tuning.load(tmp_path / "t").trials] == [True] * 4


def test_reproduce_writes_its_report(cli, address, visits, tmp_path):
    report = tmp_path / "report.html"
    cli("reproduce", visits, "--model=popular", "--trials=1", "--ray", address, "-o", report)
    assert "popular" in report.read_text()
