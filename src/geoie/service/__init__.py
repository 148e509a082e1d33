"""The HTTP API and the map page. docs/service.md is their manual."""

import os
from collections.abc import Sequence
from pathlib import Path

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
    require_extra("serve", "fastapi", "fastapi_offline", "prometheus_client", "uvicorn", "xstatic")
    from geoie.service.running import run

    token = token or os.environ.get("GEOIE_TOKEN") or None
    options = Options(host, port, workers, threads, token, tuple(allowed_hosts), tiles)
    run(Path(model_path).expanduser(), options)
