"""Clusters on this machine, which talk to nothing outside it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from ray._private import node, ray_constants
from ray.cluster_utils import Cluster

ENVIRONMENT = {
    # Despite its name, on every system this makes Ray take loopback as the machine's address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}
# If Ray found a TPU, it would ask the cloud's metadata service about it.
NODE_OPTIONS: dict[str, Any] = {"include_dashboard": False, "num_gpus": 0, "resources": {"TPU": 0}}


@contextmanager
def loopback_only() -> Iterator[None]:
    """Keep Ray on loopback. Start nodes, and connect to them, inside this block."""
    with (
        patch.dict(os.environ, ENVIRONMENT),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),  # read when Ray was imported
        # Even with the dashboard and usage reports off, this server probes cloud metadata
        # addresses. Ray has no switch for it, and nothing here needs it.
        patch.object(node.Node, "start_api_server", lambda *_, **__: None),
    ):
        yield


@contextmanager
def one_core_nodes(count: int, store_bytes: int) -> Iterator[str]:
    """Start separate one-core nodes for tests and benchmarks, and yield the cluster's address."""
    with loopback_only():
        cluster = Cluster()
        try:
            for _ in range(count):
                cluster.add_node(num_cpus=1, object_store_memory=store_bytes, **NODE_OPTIONS)
            yield cluster.address
        finally:
            cluster.shutdown()
