"""The routes for lists and explanations. All take POST, which keeps ids out of proxies' logs."""

from itertools import groupby
from operator import itemgetter
from typing import Any

from fastapi import FastAPI, Response
from fastapi.concurrency import run_in_threadpool

from geoie.errors import GeoIEError
from geoie.service import schemas
from geoie.service.errors import status_of
from geoie.service.micro_batching import MicroBatcher
from geoie.service.reloading import ModelProvider
from geoie.service.responses import GeoJson, Json
from geoie.service.schemas import Batch, ExplainRequest, RecommendRequest
from geoie.service.served import ServedModel
from geoie.storage.exports import geojson_features

# Requests with only these fields and a small k are answered together, in micro-batches.
_BATCHED_FIELDS = {"user", "k"}
_BATCHED_MAX_K = 100


def add(app: FastAPI, provider: ModelProvider) -> None:
    batcher = MicroBatcher(_answer_batch)

    @app.post("/recommend", response_model=schemas.Recommendations, tags=["lists"])
    async def recommend(request: RecommendRequest) -> Response:
        """The best POIs for one user, several users, a new person or a place."""
        served = provider.current
        plain = request.model_fields_set <= _BATCHED_FIELDS and request.k <= _BATCHED_MAX_K
        if plain and request.user in served.model.world.user_rows:
            return await batcher.submit((served, request.user, request.k))
        return await run_in_threadpool(lambda: Json({"items": served.rows(request.query())}))

    @app.post("/recommend/batch", response_model=schemas.Results, tags=["lists"])
    def recommend_batch(batch: Batch) -> Response:
        """Different queries at once, answered in order. One that fails does not fail the others."""
        served = provider.current
        return Json({"results": [_result(served, request) for request in batch.queries]})

    @app.post(
        "/recommend/geojson",
        response_class=Response,
        responses={
            200: {"content": {GeoJson.media_type: {"schema": schemas.Features.model_json_schema()}}}
        },
        tags=["lists"],
    )
    def recommend_geojson(request: RecommendRequest) -> Response:
        """The same lists as a GeoJSON FeatureCollection of points."""
        table = provider.current.model.answer(request.query()).table()
        return GeoJson({"type": "FeatureCollection", "features": list(geojson_features(table))})

    @app.post("/explain", response_model=schemas.Explanation, tags=["lists"])
    def explain(request: ExplainRequest) -> Response:
        """A POI's score, split into shares. Send the body of the list's request, plus `poi`."""
        parts = provider.current.model.recommender.explain(request.query(), request.poi)
        return Json({"score": parts["share"].sum(), "items": parts.to_dicts()})


def _answer_batch(requests: list[tuple[ServedModel, str, int]]) -> list[Response]:
    """Answer (model, user, k) requests in order. A batch can span a swap of the model."""
    return [
        Json({"items": rows})
        for served, group in groupby(requests, itemgetter(0))
        for rows in served.lists_for([(user, k) for _, user, k in group])
    ]


def _result(served: ServedModel, request: RecommendRequest) -> dict[str, Any]:
    try:
        return {"items": served.rows(request.query())}
    except GeoIEError as error:
        return {"status": status_of(error), "detail": str(error)}
