"""Atomic writes, and what killed processes leave behind."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from models.literal import town

import geoie
from geoie.runtime.files import atomic

as_root = pytest.mark.skipif(os.name == "nt" or os.geteuid() != 0, reason="changes owners")
STALLED_WRITE = """
import sys
from geoie.runtime.files import atomic
with atomic(sys.argv[1]) as scratch:
    scratch.write_text("stalled")
    print(scratch, flush=True)
    input()
"""


def write(path, text="new"):
    with atomic(path) as scratch:
        scratch.write_text(text)


@contextmanager
def stalled_write(path):
    command, pipe = [sys.executable, "-c", STALLED_WRITE, path], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        yield process, Path(process.stdout.readline().strip())


def killed_write(path):
    with stalled_write(path) as (process, copy):
        process.kill()
    assert copy.exists()
    return copy


def first_release_folder(parent, name, content=b"", age=86_400):
    folder = Path(tempfile.mkdtemp(prefix=".geoie-", dir=parent))
    (folder / name).write_bytes(content)
    for path in (folder / name, folder):
        os.utime(path, (time.time() - age,) * 2)
    return folder


def test_forgetting_removes_hidden_copies(cli, tmp_path):
    model = tmp_path / "model"
    geoie.create("popular").fit(town()).save(model)
    copies = [
        killed_write(model).parent,
        first_release_folder(tmp_path, "model", model.read_bytes(), age=60),
        first_release_folder(tmp_path, ".tmpAb12Cd", age=60),
        first_release_folder(tmp_path, "lists.csv"),
    ]
    cli("update", model, "--forget", "u001")
    assert [copy for copy in copies if copy.exists()] == []


def test_a_write_in_progress_is_left_alone(tmp_path):
    with stalled_write(tmp_path / "theirs") as (process, _), atomic(tmp_path / "ours") as ours:
        ours.write_text("ours")
        write(tmp_path / "other")
        process.communicate("\n")
    written = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert written == {"theirs": "stalled", "ours": "ours", "other": "new"}


def test_a_recent_model_of_the_first_release_goes_only_once_it_is_idle(tmp_path, monkeypatch):
    idle, growing = (first_release_folder(tmp_path, "m.geoie", age=1) for _ in range(2))
    monkeypatch.setattr(time, "sleep", lambda _: (growing / "m.geoie").write_text("more"))
    write(tmp_path / "other")
    assert (idle.exists(), growing.exists()) == (False, True)


def test_what_may_be_somebody_elses_is_left_alone(tmp_path):
    first_release_folder(tmp_path, "config.toml").rename(tmp_path / ".geoie-settings")
    first_release_folder(tmp_path, "m.geoie").rename(tmp_path / ".geoie-old")
    first_release_folder(tmp_path, "m.geoie").chmod(0o755)
    first_release_folder(tmp_path, "lists.csv", age=60)
    linked = first_release_folder(tmp_path, "m.geoie").rename(tmp_path / "backups")
    (tmp_path / ".geoie-scratch-abcd1234").symlink_to(linked)
    (tmp_path / ".geoie-abcd1234").touch()
    before = set(tmp_path.rglob("*"))
    write(tmp_path / "other")
    assert set(tmp_path.rglob("*")) == before | {tmp_path / "other"}


@as_root
def test_root_removes_the_copies_of_the_files_owner_alone(tmp_path):
    write(tmp_path / "model")
    os.chown(tmp_path / "model", 1234, 1234)
    copies = []
    for owner in (1234, 4321):
        copies.append(killed_write(tmp_path / "other"))
        os.chown(copies[-1].parent, owner, owner)
    write(tmp_path / "model")
    assert [copy.exists() for copy in copies] == [False, True]


@as_root
def test_a_replaced_file_keeps_its_owner_group_and_mode(tmp_path):
    path = tmp_path / "model"
    write(path, "old")
    os.chown(path, 1234, 5678)
    path.chmod(0o640)
    write(path)
    status = path.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 5678, 0o640)
