"""Assembling the FastAPI application."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.middleware import Middleware

from geoie.service import errors, list_routes, lookup_routes, page, status_routes
from geoie.service.guard import Guard
from geoie.service.metrics import Metrics
from geoie.service.options import Options
from geoie.service.reloading import ModelProvider
from geoie.service.schemas import MAX_BODY_BYTES, Problem

OBJECTS_BETWEEN_COLLECTIONS = 20_000


def create_app(provider: ModelProvider, options: Options) -> FastAPI:
    metrics = Metrics(provider)
    app = app_without_routes(options, metrics)
    list_routes.add(app, provider)
    lookup_routes.add(app, provider)
    status_routes.add(app, provider, metrics)
    page.add(app, provider, options)
    # Routes are tried in order, and the documentation's are the least used.
    app.router.routes.sort(key=lambda route: not getattr(route, "include_in_schema", False))
    if options.token:
        _document_token(app.openapi())
    return app


def app_without_routes(options: Options, metrics: Metrics) -> FastAPI:
    """Return the application with its middleware and error handlers, but no routes."""
    return FastAPIOffline(
        title="geoie",
        version=version("geoie"),
        description="Recommends places a person has not yet visited, and says why. "
        f"A body may hold up to {MAX_BODY_BYTES:,} bytes.",
        lifespan=_with_less_garbage_collection,
        redoc_url=None,
        redirect_slashes=False,
        middleware=[Middleware(metrics.middleware), Middleware(Guard, options)],
        exception_handlers=errors.HANDLERS,
        responses={"4XX": {"model": Problem, "description": "A mistake in the request"}},
        generate_unique_id_function=lambda route: route.name,
        # FastAPI's own telemetry would export addresses and error messages, which can hold ids.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )


@asynccontextmanager
async def _with_less_garbage_collection(app: FastAPI) -> AsyncIterator[None]:
    """Collect less often. Waiting requests would keep setting off scans of Numba's many objects."""
    previous = gc.get_threshold()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*previous)


def _document_token(document: dict[str, Any]) -> None:
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]
    document["paths"]["/health"]["get"]["security"] = []
