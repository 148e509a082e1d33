"""Prometheus metrics. Labels come from the routes and the model, never from a request's text."""

import functools
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from geoie.service.reloading import ModelProvider

_SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


@contextmanager
def shared_between_workers(folder: Path) -> Iterator[None]:
    """Workers started in this block keep their counts in files, so any of them can add them up."""
    ours = _SHARED_FOLDER not in os.environ
    os.environ.setdefault(_SHARED_FOLDER, str(folder))
    try:
        yield
    finally:
        if ours:
            del os.environ[_SHARED_FOLDER]


class Metrics:
    def __init__(self, provider: ModelProvider) -> None:
        self._registry, self._feed = CollectorRegistry(), provider
        shared = _SHARED_FOLDER in os.environ
        seconds = Histogram(
            "geoie_request_seconds",
            "Time to answer a request",
            ["route", "status"],
            buckets=_BUCKETS,
            registry=None if shared else self._registry,
        )
        self._seconds = functools.cache(seconds.labels)
        self._registry.register(self)
        if shared:
            MultiProcessCollector(self._registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        served, refused = self._feed.current, self._feed.refused
        info = GaugeMetricFamily("geoie_model_info", "The model served", labels=["name", "version"])
        info.add_metric([served.model.name, served.version], 1)
        yield info
        yield GaugeMetricFamily("geoie_model_loaded_seconds", "When it was loaded", served.since)
        yield GaugeMetricFamily("geoie_model_refused", "1 if the newest file is broken", refused)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def middleware(self, app: ASGIApp) -> ASGIApp:
        async def timed(scope: Scope, receive: Receive, send: Send) -> None:
            start = time.perf_counter()

            async def observing(message: Message) -> None:
                if message["type"] == "http.response.start":
                    route = getattr(scope.get("route"), "path", "other")
                    self._seconds(route, message["status"]).observe(time.perf_counter() - start)
                await send(message)

            await app(scope, receive, observing)

        return timed
