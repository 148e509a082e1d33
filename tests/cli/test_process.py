"""The command line as a process: signals, and standard output that fails."""

import gzip
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest
from models.literal import town

import geoie

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and limits")
GEOIE = [sys.executable, "-m", "geoie"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    town().to_frame().write_csv(folder / "visits.csv")
    (folder / "visits.csv.gz").write_bytes(gzip.compress((folder / "visits.csv").read_bytes()))
    geoie.create("popular").fit(town()).save(folder / "model.geoie")
    return folder


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return tmp_path


@contextmanager
def reading_a_pipe(temporary, hang_up=signal.SIG_DFL):
    """Yields a command that has begun to copy its input to the temporary folder."""
    with subprocess.Popen(
        [*GEOIE, "inspect", "/dev/stdin"],
        preexec_fn=lambda: signal.signal(signal.SIGHUP, hang_up),
        **PIPES,
    ) as process:
        while not list(temporary.rglob("stream")):
            assert process.poll() is None
            time.sleep(0.02)
        yield process


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_no_visits_behind(temporary, name):
    with reading_a_pipe(temporary) as process:
        process.send_signal(signal.Signals[name])
        process.wait(60)
        assert list(temporary.iterdir()) == []
        assert (process.returncode, process.stderr.read()) == (128 + signal.Signals[name], b"")


def test_nohup_still_protects_a_command(temporary, folder):
    with reading_a_pipe(temporary, signal.SIG_IGN) as process:
        process.send_signal(signal.SIGHUP)
        process.communicate((folder / "visits.csv").read_bytes(), 120)
    assert process.returncode == 0


def test_the_next_command_removes_what_a_killed_one_left(temporary, folder, cli):
    with reading_a_pipe(temporary) as process:
        process.kill()
    cli("inspect", folder / "visits.csv.gz")
    assert list(temporary.iterdir()) == []


def test_a_signal_stops_an_endless_query(temporary, folder):
    with closing(sqlite3.connect(folder / "visits.db")) as database:
        database.execute("CREATE TABLE visits (user)")
    packed = folder / "visits.db.gz"  # its unpacked copy shows that the reading has begun
    packed.write_bytes(gzip.compress((folder / "visits.db").read_bytes()))
    query = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n"
    with subprocess.Popen([*GEOIE, "inspect", packed, "--query", query]) as process:
        try:
            while process.poll() is None and not list(temporary.iterdir()):
                time.sleep(0.02)
            time.sleep(0.5)
            process.terminate()
            assert process.wait(60) > 128
        finally:
            process.kill()
    assert list(temporary.iterdir()) == []


def run_on_a_full_disk(arguments, folder, output, unbuffered="1"):
    import resource

    with output.open("wb") as file:
        return subprocess.run(
            [*GEOIE, *arguments],
            cwd=folder,
            stdout=file,
            stderr=subprocess.PIPE,
            text=True,
            env={**os.environ, "PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        )


@pytest.mark.parametrize("unbuffered", ["1", ""])
@pytest.mark.parametrize(
    "command", ["recommend model.geoie --all", "inspect visits.csv --json", "--help"]
)
def test_output_that_is_cut_short_is_an_error(cli, folder, tmp_path, command, unbuffered):
    if "recommend" in command:  # so that no kernel is left to compile and store
        cli(*command.split(), cwd=folder)
    done = run_on_a_full_disk(command.split(), folder, tmp_path / "output", unbuffered)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert line.startswith("Error: Cannot write to standard output: File too large")


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl", "geojson"])
def test_a_file_that_is_cut_short_is_an_error(folder, tmp_path, suffix):
    arguments = ["recommend", "model.geoie", "--all", "-o", tmp_path / f"lists.{suffix}"]
    done = run_on_a_full_disk(arguments, folder, tmp_path / "output")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["output"]


def test_closed_output_is_an_error(cli, folder):
    done = cli("inspect", folder / "visits.csv", ok=False, preexec_fn=lambda: os.close(1))
    assert "Cannot write to standard output" in done.stderr


def test_a_reader_that_leaves_early_gets_no_message(folder):
    command = [*GEOIE, "recommend", folder / "model.geoie", "--all"]
    with subprocess.Popen(command, **PIPES) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)
