import os
import socket
import subprocess
import sys
import threading

import pytest

from geoie.cluster import connect
from geoie.cluster.local import ENVIRONMENT
from geoie.cluster.workers import Workers
from geoie.errors import GeoIEError

LOOK_AT_LOCAL_CLUSTER = """
import subprocess
from geoie.cluster import connect

with connect("local") as workers:
    import psutil  # Ray brings its own

    print(list(workers.map(abs, [-1, -2])))
    print(any("dashboard.py" in str(it.cmdline()) for it in psutil.Process().children(True)))
    print(subprocess.run(["ss", "-Hltun"], capture_output=True, text=True).stdout, end="")
"""


def python(code, *arguments):
    environment = {key: value for key, value in os.environ.items() if key not in ENVIRONMENT}
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, env=environment)


def test_a_local_cluster_listens_on_loopback_and_has_no_dashboard():
    done = python(LOOK_AT_LOCAL_CLUSTER)
    results, dashboard, *sockets = done.stdout.splitlines()
    assert (results, dashboard) == ("[1, 2]", "False")
    assert sockets
    assert [line for line in sockets if "127.0.0.1" not in line.split()[4]] == []


def test_an_unreachable_address_is_refused(cli, closed_port, tmp_path):
    done = cli("train", "visits.csv", "--ray", closed_port, "-o", tmp_path / "m", ok=False)
    assert done.stderr.startswith(f"Error: No Ray cluster answers at {closed_port}")
    assert len(done.stderr.splitlines()) == 2


def test_another_kind_of_server_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as server:

        def answer():
            with server.accept()[0] as line:
                line.recv(99)
                line.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

        threading.Thread(target=answer, daemon=True).start()
        with pytest.raises(GeoIEError, match="not a Ray head node"):
            connect(f"127.0.0.1:{server.getsockname()[1]}").__enter__()


@pytest.mark.parametrize("bad", ["", "127.0.0.1", "127.0.0.1:x", "ray://127.0.0.1:1", "[::1"])
def test_a_malformed_address_is_refused(bad):
    with pytest.raises(GeoIEError, match="HOST:PORT"):
        connect(bad).__enter__()


def test_more_threads_than_any_node_has_are_refused(workers):
    with pytest.raises(GeoIEError, match="Give at most 1"):
        Workers.available(2)


def test_only_the_option_needs_ray(city, tmp_path):
    visits, file = tmp_path / "visits.parquet", tmp_path / "city.geoie"
    city.to_frame().write_parquet(visits)
    without_ray = "import sys; sys.modules['ray'] = None; from geoie.cli import main; main()"
    train = "train", visits, "--model=popular", "-o", file
    recommend = "recommend", file, "--all", "-o", tmp_path / "lists.parquet"
    assert python(without_ray, *train).returncode == 0
    for command in (train, recommend):
        (line,) = python(without_ray, *command, "--ray=local").stderr.splitlines()
        assert line.endswith("pip install '.[ray]'")
    assert python(without_ray, *recommend).returncode == 0
