"""The API's reference page. Its addresses are relative, so it works behind a path prefix."""

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html

FILES = "static-offline-docs"


def add(app: FastAPI) -> None:
    @app.get("/docs", include_in_schema=False)
    async def reference() -> Response:
        return get_swagger_ui_html(
            openapi_url="openapi.json",
            title="geoie API",
            swagger_js_url=f"{FILES}/swagger-ui-bundle.js",
            swagger_css_url=f"{FILES}/swagger-ui.css",
            swagger_favicon_url=f"{FILES}/favicon.png",
        )
