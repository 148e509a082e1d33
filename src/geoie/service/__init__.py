"""The HTTP API and the map page. docs/service.md is their manual."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from geoie.errors import require_extra
from geoie.service.options import HOST, PORT, STREET_TILES, Options

_MODULES = (
    "pyworldatlas",
    "fastapi",
    "fastapi_offline",
    "httptools",
    "prometheus_client",
    "uvicorn",
    "xstatic",
)


def serve(
    model_path: str | os.PathLike[str],
    host: str = HOST,
    port: int = PORT,
    *,
    workers: int = 1,
    threads: int | None = None,
    token: str | None = None,
    allowed_hosts: Sequence[str] = (),
    tiles: str = STREET_TILES,
) -> None:
    """Serve a model file over HTTP, and any file that replaces it, until interrupted.

    Args:
        model_path: A file from `Model.save`.
        host: The address to listen on. Any but loopback needs a token.
        port: 0 takes any free port.
        workers: The number of processes.
        threads: The most cores that one call of the model uses.
        token: Guards every route but /health. The default is the environment's GEOIE_TOKEN.
        allowed_hosts: Names to accept in the Host header.
        tiles: The address of the map's street tiles.

    Example:
        >>> serve("city.geoie", port=8000)  # doctest: +SKIP
    """
    more = {"workers": workers, "threads": threads, "allowed_hosts": tuple(allowed_hosts)}
    options = checked_options(host, port, token, tiles=tiles, **more)
    from geoie.service.running import run

    run(Path(model_path).expanduser(), options)


def checked_options(host: str, port: int, token: str | None = None, **more: Any) -> Options:
    """Validate the options of `serve`, so that a caller can fail before starting long work."""
    require_extra("serve", *_MODULES)
    return Options(host, port, token=token or os.environ.get("GEOIE_TOKEN") or None, **more)
