"""The map page's files and data."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from xstatic.pkg import leaflet

from geoie.service.options import STREET_TILES, Options
from geoie.service.reloading import ModelProvider

FILES = Path(__file__).parent / "static"
# Python takes media types from the system, and Windows' registry often calls scripts plain text.
# Browsers refuse to run those.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".png": "image/png",
    ".svg": "image/svg+xml",
}
_OSM_CREDIT = {
    "text": "© OpenStreetMap contributors",
    "link": "https://www.openstreetmap.org/copyright",
}


def add(app: FastAPI, provider: ModelProvider, options: Options) -> None:
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    policy = (
        f"default-src 'self'; img-src 'self' data: {options.tile_origin}; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )

    @app.get("/", include_in_schema=False)
    async def map_page() -> Response:
        return FileResponse(FILES / "index.html", headers={"Content-Security-Policy": policy})

    @app.get("/map/points", include_in_schema=False)
    def map_points() -> Response:
        points = provider.current.search.points
        return Response(points, media_type="application/json", headers={"Content-Encoding": "gzip"})

    @app.get("/map/tiles", include_in_schema=False)
    async def map_tiles() -> dict[str, object]:
        credit = _OSM_CREDIT if options.tiles == STREET_TILES else None
        return {"url": options.tiles, "origin": options.tile_origin, "credit": credit}

    app.mount("/map/leaflet", StaticFiles(directory=leaflet.BASE_DIR))
    app.mount("/map", StaticFiles(directory=FILES))
