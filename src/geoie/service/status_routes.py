"""The routes about the service and its model."""

import numpy as np
from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from geoie.models.geoie import InfluenceModel
from geoie.service.metrics import Metrics
from geoie.service.reloading import ModelProvider
from geoie.service.schemas import About, Decay, Health

DECAY_KM = np.geomspace(0.01, 100, 81)


def add(app: FastAPI, provider: ModelProvider, metrics: Metrics) -> None:
    @app.get("/health", tags=["service"])
    async def health() -> Health:
        """Answers once the model is loaded and its kernels are warm. Needs no token."""
        served = provider.current
        return Health(model=served.model.name, version=served.version, refused=provider.refused)

    @app.get("/model", tags=["service"])
    def about_model() -> About:
        """The model's size, its categories and how its influence falls with distance."""
        served = provider.current
        model, decay = served.model, None
        if isinstance(model, InfluenceModel):
            decay = Decay(km=DECAY_KM.tolist(), weight=model.decay(DECAY_KM).tolist())
        return About(
            model=model.name,
            version=served.version,
            users=len(model.world.users),
            pois=len(model.world.catalogue),
            categories=model.world.catalogue.category_names,
            serves_new_users=model.serves_new_users,
            uses_time=model.recommender.uses_time,
            explains=decay is not None,
            decay=decay,
        )

    @app.get("/metrics", response_class=PlainTextResponse, tags=["service"])
    def prometheus_metrics() -> Response:
        """Request counts and times over all workers, in Prometheus's text format."""
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)
