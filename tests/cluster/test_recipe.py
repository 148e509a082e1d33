"""The commands and programs of docs/scaling.md, as written, on a cluster from `ray start`."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
import pytest

import geoie

HEAD = "127.0.0.2"  # Ray replaces 127.0.0.1 with the machine's outward address
PAGE = (Path(__file__).parents[2] / "docs" / "scaling.md").read_text(encoding="utf-8")
SHELL, PYTHON = (
    re.findall(rf"```{language}\n(.*?)```", PAGE.replace("HEAD", HEAD), re.DOTALL)
    for language in ("sh", "python")
)


class Site:
    """Namespaces that hold the nodes. Each has its own home folder, and so its own token."""

    def __init__(self, folder, first_process):
        self.folder = folder
        spaces = Path(f"/proc/{first_process.pid}/ns")
        self._enter = ["nsenter", f"--pid={spaces}/pid_for_children", f"--wd={folder}"]
        self._enter += [f"--net={spaces}/net", f"--mount={spaces}/mnt"]

    def token_file(self, node):
        (self.folder / node / ".ray").mkdir(parents=True, exist_ok=True)
        return self.folder / node / ".ray" / "auth_token"

    def run(self, node, *command, ok=True, **variables):
        (self.folder / node).mkdir(exist_ok=True)
        environment = {key: value for key, value in os.environ.items() if key[:4] != "RAY_"}
        environment |= {
            "HOME": str(self.folder / node),
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "RAY_TMPDIR": str(self.folder),
            # The kernels that other tests have compiled.
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
            **variables,
        }
        # Ray's daemons would hold a pipe open.
        with tempfile.TemporaryFile("w+") as log:
            options = {"env": environment, "stdout": log, "stderr": log, "timeout": 600}
            code = subprocess.run([*self._enter, *command], **options).returncode
            log.seek(0)
            output = log.read()
        assert (code == 0) == ok, output
        return output


@pytest.fixture(scope="module")
def site(loopback_namespace):
    """Every Ray process ends with the PID namespace. `ray stop` would end other clusters too."""
    unshare = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    wait = ["sh", "-ec", "ip link set lo up; echo ready; read -r _"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    # pytest's own folders have names too long for Ray's sockets.
    with tempfile.TemporaryDirectory() as name, subprocess.Popen(unshare + wait, **pipes) as first:
        assert first.stdout.readline() == b"ready\n"
        site = Site(Path(name), first)
        (site.folder / "visits").mkdir()
        for number, part in enumerate(geoie.synthetic_city(100, 150).to_frame().iter_slices(500)):
            part.write_parquet(site.folder / "visits" / f"{number}.parquet")
        site.run("head", "sh", "-ec", SHELL[0])
        shutil.copy(site.token_file("head"), site.token_file("other"))
        site.run("other", "sh", "-ec", SHELL[1])
        yield site


def test_the_commands_run(site):
    assert "on the cluster" in site.run("other", "sh", "-ec", SHELL[2])
    model = geoie.load(site.folder / "country.geoie")
    assert model.facts["cluster"]["regions"] == 2
    assert pl.read_parquet(site.folder / "lists.parquet").equals(model.recommend())


@pytest.mark.parametrize("program", PYTHON, ids=["one line", "one connection"])
def test_the_programs_run(site, program):
    site.run("head", "python", "-c", f"{program}\nmodel.save('python.geoie')")
    assert geoie.load(site.folder / "python.geoie").facts["cluster"]["regions"] == 2


@pytest.mark.parametrize("case", ["missing", "wrong", "disabled"])
def test_a_token_problem_is_named(site, case):
    if case == "wrong":
        site.token_file(case).write_text("0" * 64)
    mode = {"RAY_AUTH_MODE": "disabled"} if case == "disabled" else {}
    command = "geoie", "train", "visits", "--ray", f"{HEAD}:6379", "-o", "refused.geoie"
    *_, cause, fix = site.run(case, *command, ok=False, **mode).splitlines()  # after Ray's warning
    assert "token is missing or wrong" in cause
    assert "~/.ray/auth_token" in fix
