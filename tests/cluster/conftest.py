"""Ray runs only inside a network namespace that has nothing but loopback."""

import ctypes
import os
import socket
import subprocess
import sys
from importlib.util import find_spec

import pytest

import geoie
from geoie.cluster import connect

CLONE_NEWNET = 0x40000000
# Ray has no wheel for some systems. CI must have it.
collect_ignore_glob = [] if find_spec("ray") or os.environ.get("CI") == "true" else ["test_*.py"]


@pytest.fixture(scope="package", autouse=True)
def loopback_namespace():
    """Moves this thread, and so every thread and process that it starts, until the last test."""
    libc = ctypes.CDLL(None, use_errno=True) if sys.platform == "linux" else None
    outside = libc and os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    if not libc or libc.unshare(CLONE_NEWNET):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no network namespaces")
    try:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        links = subprocess.run(["ip", "-o", "link", "show", "up"], capture_output=True, check=True)
        assert [line.split()[1] for line in links.stdout.splitlines()] == [b"lo:"]
        yield
    finally:
        assert libc.setns(outside, CLONE_NEWNET) == 0
        os.close(outside)


@pytest.fixture(scope="package")
def address(loopback_namespace):
    from geoie.cluster.local import one_core_nodes

    with one_core_nodes(2, 400 << 20) as address:
        yield address


@pytest.fixture(scope="package")
def workers(address):
    with connect(address) as workers:
        yield workers


@pytest.fixture(scope="package")
def city():
    return geoie.synthetic_city(600, 900)


@pytest.fixture
def closed_port():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unheard.getsockname()[1]}"
