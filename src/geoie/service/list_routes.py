"""The routes for lists and their reasons. All take POST, which keeps ids out of proxies' logs."""

from collections.abc import Awaitable
from itertools import groupby
from operator import itemgetter
from typing import Any

from fastapi import FastAPI, Response

from geoie.errors import GeoIEError
from geoie.service import schemas
from geoie.service.errors import status_of
from geoie.service.micro_batching import MicroBatcher
from geoie.service.reloading import ModelProvider
from geoie.service.responses import GeoJson, Json
from geoie.service.schemas import Batch, ExplainRequest, RecommendRequest
from geoie.service.served import ServedModel
from geoie.service.shortcut import add_shortcut
from geoie.storage.exports import geojson_features

_PLAIN_FIELDS = {"user", "k"}
_PLAIN_MAX_K = 100


def add(app: FastAPI, provider: ModelProvider) -> None:
    gatherer = MicroBatcher(_answer_together)

    def known_users_list(ask: RecommendRequest) -> Awaitable[Response] | None:
        served = provider.current
        plain = ask.model_fields_set <= _PLAIN_FIELDS and ask.k <= _PLAIN_MAX_K
        if plain and ask.user in served.model.world.user_rows:
            return gatherer.submit((served, ask.user, ask.k))
        return None

    add_shortcut(app, "/recommend", known_users_list)

    @app.post("/recommend", response_model=schemas.Recommendations, tags=["lists"])
    def recommend(ask: RecommendRequest) -> Response:
        """The best POIs for one user, several users, a new person or a place."""
        return Json({"items": provider.current.rows(ask.query())})

    @app.post("/recommend/batch", response_model=schemas.Results, tags=["lists"])
    def recommend_batch(batch: Batch) -> Response:
        """Different queries at once, answered in order. One that fails leaves the others whole."""
        served = provider.current
        return Json({"results": [_result(served, ask) for ask in batch.queries]})

    @app.post(
        "/recommend/geojson",
        response_class=Response,
        responses={
            200: {"content": {GeoJson.media_type: {"schema": schemas.Features.model_json_schema()}}}
        },
        tags=["lists"],
    )
    def recommend_geojson(ask: RecommendRequest) -> Response:
        """The same lists as a GeoJSON FeatureCollection of points."""
        table = provider.current.model.answer(ask.query()).table()
        return GeoJson({"type": "FeatureCollection", "features": list(geojson_features(table))})

    @app.post("/explain", response_model=schemas.Explanation, tags=["lists"])
    def explain(why: ExplainRequest) -> Response:
        """A POI's score for a person, split into each past visit's share and the other parts."""
        parts = provider.current.explaining.explain(why.poi, user=why.user, visited=why.visited)
        return Json({"score": parts["share"].sum(), "items": parts.to_dicts()})


def _answer_together(asked: list[tuple[ServedModel, str, int]]) -> list[Response]:
    return [
        Json({"items": rows})
        for served, theirs in groupby(asked, itemgetter(0))
        for rows in served.lists_for([(user, k) for _, user, k in theirs])
    ]


def _result(served: ServedModel, ask: RecommendRequest) -> dict[str, Any]:
    try:
        return {"items": served.rows(ask.query())}
    except GeoIEError as error:
        return {"status": status_of(error), "detail": str(error)}
