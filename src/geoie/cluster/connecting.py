"""Connecting to a Ray cluster, and turning its failures into short messages."""

from __future__ import annotations  # so that inspect.signature needs no TYPE_CHECKING import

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

TIMEOUT_SECONDS = 3
_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
_FRAME_TYPE, _SETTINGS = slice(3, 4), b"\x04"


@contextmanager
def connect(address: str, threads: int | None = None) -> Iterator[Workers]:
    """Connect to a Ray cluster for the length of a `with` block.

    Args:
        address: The head node's HOST:PORT, or "local" to start a cluster on this machine.
        threads: The cores of each worker. The default is those of the smallest node.

    Yields:
        The workers, for `fit_on_cluster` or as `map_jobs=workers.map`.
    """
    require_extra("ray", "ray", "pyarrow")
    if address != "local":
        _check_reachable(address)
    import ray

    from geoie.cluster.workers import Workers

    if ray.is_initialized():  # the end of this block would close the caller's connection
        raise GeoIEError(
            "This process is already connected to Ray. Use the workers of that connection, "
            "or call ray.shutdown() first."
        )
    try:
        _join(address)
        yield Workers.available(threads)
    except ray.exceptions.RayError as error:
        raise _as_user_error(error) from None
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
    except ray.exceptions.AuthenticationError as error:
        raise GeoIEError(_token_problem(address, error)) from None
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise GeoIEError(
            f"Cannot join the Ray cluster at {address}: {_first_line(error)}\n"
            "Run this on one of its nodes, with the same versions of Ray and Python."
        ) from None


def _token_problem(address: str, error: BaseException) -> str:
    if address == "local":
        return f"Ray cannot read or create its authentication token: {_first_line(error)}"
    return (
        f"Cannot join the Ray cluster at {address}: the authentication token is missing or wrong.\n"
        "Copy ~/.ray/auth_token from the head node, and give RAY_AUTH_MODE the value it has there."
    )


def _check_reachable(address: str) -> None:
    """Fail within seconds if no head node answers. Ray itself would keep trying for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port):
        raise GeoIEError(
            f"A cluster's address is 'local' or its head node's HOST:PORT, not {address!r}."
        )
    advice = "Give the address that `ray start --head` printed, or 'local'."
    try:
        with socket.create_connection((host, port), TIMEOUT_SECONDS) as connection:
            if os.environ.get("RAY_USE_TLS", "").lower() in ("1", "true"):
                return
            connection.sendall(_HTTP2_GREETING)
            answer = connection.recv(9)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise GeoIEError(f"No Ray cluster answers at {address}: {cause}.\n{advice}") from None
    if answer[_FRAME_TYPE] != _SETTINGS:
        raise GeoIEError(f"What answers at {address} is not a Ray head node.\n{advice}")


def _as_user_error(error: BaseException) -> BaseException:
    """Return a `GeoIEError` for a Ray failure that the user can fix, or else `error` itself."""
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
