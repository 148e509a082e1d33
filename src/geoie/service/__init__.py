"""The HTTP API and the map page. docs/service.md is their manual."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from geoie.errors import require_extra
from geoie.service.options import HOST, PORT, STREET_TILES, Options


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
    """Serve a model file, and whatever replaces it, until interrupted.

    The token defaults to the environment's GEOIE_TOKEN. Port 0 takes any free port.
    """
    more = {"workers": workers, "threads": threads, "allowed_hosts": tuple(allowed_hosts)}
    options = checked_options(host, port, token, tiles=tiles, **more)
    from geoie.service.running import run

    run(Path(model_path).expanduser(), options)


def checked_options(host: str, port: int, token: str | None = None, **more: Any) -> Options:
    """Refuses what `serve` would, so that a caller can find out before long work."""
    require_extra("serve", "fastapi", "fastapi_offline", "prometheus_client", "uvicorn", "xstatic")
    return Options(host, port, token=token or os.environ.get("GEOIE_TOKEN") or None, **more)
