"""Starting and stopping: the socket, the snapshot folder and the workers."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess
from uvicorn.supervisors.multiprocess import SIGNALS

from geoie.errors import GeoIEError
from geoie.runtime.scratch import scratch_folder
from geoie.runtime.threads import thread_count
from geoie.service.app import create_app
from geoie.service.connections import BoundedConnection
from geoie.service.metrics import shared_between_workers
from geoie.service.options import Options
from geoie.service.reloading import FileWatcher, SnapshotFollower

log = logging.getLogger("geoie")
SHUTDOWN_SECONDS = 10
HUNG_WORKER_SECONDS = 60
_HANG_UP = [each for each, name in SIGNALS.items() if name == "HUP"]  # Windows has none


def run(source: Path, options: Options) -> None:
    threads = options.threads or max(thread_count() // options.workers, 1)
    with (
        suppress(KeyboardInterrupt),
        _stopping_on_signals(),
        listen(options) as listener,
        scratch_folder() as folder,
    ):
        watcher = FileWatcher(source, folder, threads, for_workers=options.workers > 1)
        port = listener.getsockname()[1]
        log.info("Serving on http://%s:%d (the API is at /docs).", options.url_host, port)
        with watcher.watching():
            if options.workers == 1:
                uvicorn.Server(configure(partial(create_app, watcher, options))).run([listener])
                return
            config = configure(partial(_worker_app, folder, threads, options), options.workers)
            with shared_between_workers(folder):
                _supervise(config, listener)


def configure(make_app: Callable[[], FastAPI], workers: int = 1) -> uvicorn.Config:
    return uvicorn.Config(
        make_app,
        factory=True,
        workers=workers,
        http=BoundedConnection,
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


def _supervise(config: uvicorn.Config, listener: socket.socket) -> None:
    """Run the workers. Uvicorn would answer a hang-up by restarting them, and never stop."""
    hang_up = {each: signal.getsignal(each) for each in _HANG_UP}
    supervisor = Multiprocess(config, [listener])
    _set_handlers(hang_up)
    supervisor.run()


@contextmanager
def _stopping_on_signals() -> Iterator[None]:
    """Treat SIGTERM and SIGHUP as Ctrl-C, and restore every handler that Uvicorn replaces.

    Uvicorn raises SIGTERM again once it has stopped, which by default would skip the clean-up.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = {each: signal.getsignal(each) for each in SIGNALS}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for each in _HANG_UP:
        if previous[each] != signal.SIG_IGN:  # as it is under nohup
            signal.signal(each, lambda *_: signal.raise_signal(signal.SIGTERM))
    try:
        yield
    finally:
        _set_handlers(previous)


def _set_handlers(handlers: dict[Any, Any]) -> None:
    for number, handler in handlers.items():
        if handler is not None:  # Python cannot restore one that was set from C
            signal.signal(number, handler)
