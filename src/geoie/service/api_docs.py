"""The API's reference page. Its addresses are relative, so it works behind a path prefix."""

from typing import Any

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html

from geoie.service.api_examples import Examples
from geoie.service.options import Options
from geoie.service.reloading import ModelProvider

FILES = "static-offline-docs"


def add(app: FastAPI, provider: ModelProvider, options: Options) -> None:
    template = app.openapi

    def document() -> dict[str, Any]:
        # Where there is a token, nobody reads the document without it.
        examples = Examples(provider.current, name_users=bool(options.token))
        fitted = examples.rewrite(template())
        if options.token:
            _describe_token(fitted)
        return fitted

    app.openapi = document  # type: ignore[method-assign]

    @app.get("/docs", include_in_schema=False)
    async def reference() -> Response:
        return get_swagger_ui_html(
            openapi_url="openapi.json",
            title="geoie API",
            swagger_js_url=f"{FILES}/swagger-ui-bundle.js",
            swagger_css_url=f"{FILES}/swagger-ui.css",
            swagger_favicon_url=f"{FILES}/favicon.png",
        )


def _describe_token(document: dict[str, Any]) -> None:
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]
    document["paths"]["/health"]["get"]["security"] = []
