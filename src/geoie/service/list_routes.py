"""The routes for lists and explanations. All take POST, which keeps ids out of proxies' logs."""

from itertools import groupby
from operator import itemgetter
from typing import Any

import polars as pl
from fastapi import FastAPI, Request, Response

from geoie.core.query import Query
from geoie.errors import GeoIEError
from geoie.recommending.results import Lists
from geoie.service import schemas
from geoie.service.admission import Workload
from geoie.service.errors import status_of
from geoie.service.micro_batching import MicroBatcher
from geoie.service.reloading import ModelProvider
from geoie.service.responses import GeoJson, Json, json_array, json_lines, json_rows
from geoie.service.scheduling import Scheduler
from geoie.service.schemas import Batch, ExplainRequest, RecommendRequest
from geoie.service.served import ServedModel
from geoie.storage.exports import geojson_features

# Requests with only these fields and a small k are answered together, in micro-batches.
_BATCHED_FIELDS = {"user", "k"}
_BATCHED_MAX_K = 100
_FEATURES_AT_ONCE = 500


def add(app: FastAPI, provider: ModelProvider, workload: Workload) -> None:
    batcher, scheduler = MicroBatcher(_answer_batch), Scheduler(workload)

    def lists(request: RecommendRequest) -> Lists:
        return provider.current.model.answer(request.query())

    @app.post("/recommend", response_model=schemas.Recommendations, tags=["lists"])
    async def recommend(request: RecommendRequest, client: Request) -> Response:
        """The best POIs for one user, several users, a new person or a place."""
        served = provider.current
        plain = request.model_fields_set <= _BATCHED_FIELDS and request.k <= _BATCHED_MAX_K
        if plain and request.user in served.model.world.user_rows:
            return await batcher.submit((served, request.user, request.k))
        return await scheduler.run(lambda: _response(lists(request)), [request], client)

    @app.post("/recommend/batch", response_model=schemas.Results, tags=["lists"])
    async def recommend_batch(batch: Batch, client: Request) -> Response:
        """Different queries at once, answered in order. One that fails does not fail the others."""

        def answer() -> Response:
            served = provider.current
            results = json_array([_result(served, request)] for request in batch.queries)
            return Json(b'{"results":%b}' % results)

        return await scheduler.run(answer, batch.queries, client)

    @app.post(
        "/recommend/geojson",
        response_class=Response,
        responses={
            200: {"content": {GeoJson.media_type: {"schema": schemas.Features.model_json_schema()}}}
        },
        tags=["lists"],
    )
    async def recommend_geojson(request: RecommendRequest, client: Request) -> Response:
        """The same lists as a GeoJSON FeatureCollection of points."""

        def answer() -> Response:
            pieces = map(geojson_features, lists(request).table().iter_slices(_FEATURES_AT_ONCE))
            return GeoJson(b'{"type":"FeatureCollection","features":%b}' % json_array(pieces))

        return await scheduler.run(answer, [request], client)

    @app.post("/similar", response_model=schemas.SimilarPois, tags=["lists"])
    async def similar(request: schemas.SimilarRequest, client: Request) -> Response:
        """The POIs that are most like one POI."""

        def answer() -> Response:
            return _items(provider.current.model.recommender.similar(request.query()))

        return await scheduler.run(answer, [request], client)

    @app.post("/audience", response_model=schemas.Audience, tags=["people"])
    async def audience(request: schemas.AudienceRequest, client: Request) -> Response:
        """The users who are likeliest to visit a POI for the first time. This is personal data."""

        def answer() -> Response:
            return _items(provider.current.model.audience(request.poi, request.k))

        return await scheduler.run(answer, None, client)

    @app.post("/explain", response_model=schemas.Explanation, tags=["lists"])
    async def explain(request: ExplainRequest, client: Request) -> Response:
        """A POI's score, split into shares. Send the body of the list's request, plus `poi`."""

        def answer() -> Response:
            recommender = provider.current.model.recommender
            parts, sentence = recommender.explain(request.query(), request.poi)
            score = parts["share"].sum()
            return Json({"score": score, "sentence": sentence, "items": parts.to_dicts()})

        return await scheduler.run(answer, [request], client)


def _response(lists: Lists) -> Response:
    if lists.note:
        return Json({"items": [], "note": lists.note})
    return _items(lists.table())


def _items(table: pl.DataFrame) -> Response:
    return Json(b'{"items":%b}' % json_rows(table))


def _answer_batch(requests: list[tuple[ServedModel, str, int]]) -> list[Response]:
    """Answer (model, user, k) requests in order. A batch can span a swap of the model."""
    return [
        Json(b'{"items":[%b]}' % b",".join(rows))
        for served, group in groupby(requests, itemgetter(0))
        for rows in _encoded_lists(served, [(user, k) for _, user, k in group])
    ]


def _encoded_lists(served: ServedModel, requests: list[tuple[str, int]]) -> list[list[bytes]]:
    """Return the JSON rows for each pair of a user and a k, from one call of the model."""
    lists: dict[str, list[bytes]] = {user: [] for user, _ in requests}
    query = Query.parse(users=list(lists), k=max(k for _, k in requests))
    table = served.model.answer(query).table()
    for user, row in zip(table["user"].to_list(), json_lines(table), strict=True):
        lists[user].append(row)
    return [lists[user][:k] for user, k in requests]


def _result(served: ServedModel, request: RecommendRequest) -> dict[str, Any]:
    try:
        lists = served.model.answer(request.query())
    except GeoIEError as error:
        return {"status": status_of(error), "detail": str(error)}
    return {"items": lists.table().to_dicts()} | ({"note": lists.note} if lists.note else {})
