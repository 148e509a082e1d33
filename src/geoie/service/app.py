"""Assembling the FastAPI application."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.middleware import Middleware

from geoie.service import (
    api_docs,
    errors,
    list_routes,
    lookup_routes,
    map_routes,
    page,
    status_routes,
)
from geoie.service.admission import Admission, Workload
from geoie.service.guard import Guard
from geoie.service.metrics import Metrics
from geoie.service.options import Options
from geoie.service.reloading import ModelProvider
from geoie.service.schemas import MAX_BODY_BYTES, Problem

OBJECTS_BETWEEN_COLLECTIONS = 20_000


def create_app(provider: ModelProvider, options: Options) -> FastAPI:
    metrics, workload = Metrics(provider), Workload()
    app = app_without_routes(options, metrics, workload)
    list_routes.add(app, provider, workload)
    lookup_routes.add(app, provider)
    status_routes.add(app, provider, metrics)
    map_routes.add(app, provider)  # before the page, whose files take the rest of /map
    page.add(app, provider, options)
    api_docs.add(app, provider, options)
    # Routes are tried in order, and the documentation's are the least used.
    app.router.routes.sort(key=lambda route: not getattr(route, "include_in_schema", False))
    return app


def app_without_routes(options: Options, metrics: Metrics, workload: Workload) -> FastAPI:
    """Return the application with its middleware and error handlers, but no routes."""
    return FastAPIOffline(
        title="geoie",
        version=version("geoie"),
        description="Recommends places a person has not yet visited, and says why. "
        f"A body may hold up to {MAX_BODY_BYTES:,} bytes.",
        lifespan=_with_less_garbage_collection,
        docs_url=None,
        redoc_url=None,
        static_url=f"/{api_docs.FILES}",
        servers=[{"url": "."}],  # relative to the document, so that it holds behind a path prefix
        redirect_slashes=False,
        middleware=[
            Middleware(metrics.middleware),
            Middleware(Guard, options),
            Middleware(Admission, workload),
        ],
        exception_handlers=errors.HANDLERS,
        responses={
            "4XX": {"model": Problem, "description": "A mistake in the request"},
            503: {"model": Problem, "description": "Busy: wait for Retry-After seconds"},
        },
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
