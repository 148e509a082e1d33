"""Runs the code on the page docs/adding-a-model.md."""

import io
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from models.literal import counts, town
from numpy.testing import assert_allclose

PAGE = (Path(__file__).parents[2] / "docs" / "adding-a-model.md").read_text("utf-8")
MODEL, USAGE = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
(PROJECT,) = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "item_knn.py").write_text(MODEL, "utf-8")
    return tmp_path


def test_the_example_runs(folder):
    done = subprocess.run([sys.executable, "-c", USAGE], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"shape: (5," in done.stdout


def test_the_entry_point_gives_the_command_line_cosine_neighbours(folder, cli):
    ((group, entries),) = tomllib.loads(PROJECT)["project"]["entry-points"].items()
    installed = folder / "item_knn-1.0.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: item-knn\nVersion: 1.0\n")
    lines = [f"{name} = {target}" for name, target in entries.items()]
    (installed / "entry_points.txt").write_text("\n".join([f"[{group}]", *lines]))
    town().to_frame().write_csv(folder / "visits.csv")
    options = {"cwd": folder, "env": {**os.environ, "PYTHONPATH": str(folder)}}

    cli("train", "visits.csv", "--model", "item-knn", "-o", "knn.geoie", **options)
    done = cli("recommend", "knn.geoie", "--user", "u000", "-k", 3, **options)

    visited = counts(town().compact()) > 0
    columns = visited / np.linalg.norm(visited, axis=0)
    expected = (columns.T @ columns)[visited[0]].sum(0)[~visited[0]]
    listed = pl.read_csv(io.StringIO(done.stdout))
    assert_allclose(listed["score"], np.sort(expected)[::-1][:3], rtol=1e-5)
