"""Joining a cluster, and putting its failures into a line or two."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from geoie.errors import GeoIEError, require_extra

if TYPE_CHECKING:
    from geoie.cluster.workers import Workers

PATIENCE_SECONDS = 3
_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
_FRAME_TYPE, _SETTINGS = slice(3, 4), b"\x04"


@contextmanager
def connect(address: str, threads: int | None = None) -> Iterator["Workers"]:
    """`address` is the head node's HOST:PORT, or "local" to start a cluster on this machine.

    Each worker gets `threads` cores, or else as many as the smallest node has.
    """
    require_extra("ray", "ray", "pyarrow")
    if address != "local":
        _check_reachable(address)
    import ray

    from geoie.cluster.workers import Workers

    try:
        _join(address)
        yield Workers.available(threads)
    except ray.exceptions.RayError as error:
        raise _explained(error) from None
    finally:
        ray.shutdown()


def _join(address: str) -> None:
    import ray

    from geoie.cluster.local import NODE_OPTIONS, loopback_only

    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if address == "local":
            from geoie.runtime.threads import thread_count

            with loopback_only():
                ray.init("local", num_cpus=thread_count(), **NODE_OPTIONS, **quiet)
        else:
            ray.init(address, **quiet)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise GeoIEError(
            f"Cannot join the Ray cluster at {address}: {_first_line(error)}\n"
            "Run this on one of its nodes, with the same versions of Ray and Python."
        ) from None


def _check_reachable(address: str) -> None:
    """Left to itself, Ray would keep trying for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port):
        raise GeoIEError(
            f"--ray takes 'local' or the head node's HOST:PORT, as in head:6379; not {address!r}."
        )
    mend = "Give the address that `ray start --head` printed, or use --ray local."
    try:
        with socket.create_connection((host, port), PATIENCE_SECONDS) as line:
            if os.environ.get("RAY_USE_TLS", "").lower() in ("1", "true"):
                return
            line.sendall(_HTTP2_GREETING)
            answer = line.recv(9)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise GeoIEError(f"No Ray cluster answers at {address}: {cause}.\n{mend}") from None
    if answer[_FRAME_TYPE] != _SETTINGS:
        raise GeoIEError(f"What answers at {address} is not a Ray head node.\n{mend}")


def _explained(error: BaseException) -> BaseException:
    from ray.exceptions import RayError

    cause = error
    while inner := getattr(cause, "cause", None) or cause.__cause__:
        if type(cause) is GeoIEError:
            break
        cause = inner
    if isinstance(cause, GeoIEError):
        return cause
    if isinstance(cause, ModuleNotFoundError):
        return GeoIEError(f"A worker failed: {cause}. Install geoie[ray] on every node.")
    if isinstance(cause, RayError):
        return GeoIEError(
            f"The cluster lost work that Ray could not redo ({type(cause).__name__}).\n"
            "Check its nodes and their memory, then run the same command again to resume."
        )
    return error


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
