"""Starting and stopping: the socket, the snapshot folder and the workers."""

import logging
import os
import signal
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from geoie.errors import GeoIEError
from geoie.runtime.threads import thread_count
from geoie.service.app import create_app
from geoie.service.metrics import shared_between_workers
from geoie.service.options import Options
from geoie.service.reloading import FileWatcher, SnapshotFollower

log = logging.getLogger("geoie")
SHUTDOWN_SECONDS = 10
HUNG_WORKER_SECONDS = 60


def run(source: Path, options: Options) -> None:
    threads = options.threads or max(thread_count() // options.workers, 1)
    with (
        suppress(KeyboardInterrupt),
        _sigterm_as_interrupt(),
        listen(options) as listener,
        tempfile.TemporaryDirectory(prefix="geoie-serve-", ignore_cleanup_errors=True) as name,
    ):
        folder = Path(name)
        watcher = FileWatcher(source, folder, threads, for_workers=options.workers > 1)
        port = listener.getsockname()[1]
        log.info("Serving on http://%s:%d (the API is at /docs).", options.url_host, port)
        with watcher.watching():
            if options.workers == 1:
                uvicorn.Server(configure(partial(create_app, watcher, options))).run([listener])
                return
            config = configure(partial(_worker_app, folder, threads, options), options.workers)
            with shared_between_workers(folder):
                Multiprocess(config, [listener]).run()


def configure(make_app: Callable[[], FastAPI], workers: int = 1) -> uvicorn.Config:
    return uvicorn.Config(
        make_app,
        factory=True,
        workers=workers,
        ws="none",
        access_log=False,  # addresses can hold what somebody looked for
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=HUNG_WORKER_SECONDS,
    )


def listen(options: Options) -> socket.socket:
    """Open the listening socket. Early clients wait in its queue until the model is warm."""
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        listener = socket.create_server((options.host, options.port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise GeoIEError(
            f"Cannot listen on {options.url_host}:{options.port}: {cause}. "
            "Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def _worker_app(folder: Path, threads: int, options: Options) -> FastAPI:
    return create_app(SnapshotFollower(folder, threads), options)


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C. Uvicorn re-raises it on stopping, which would skip the clean-up."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
