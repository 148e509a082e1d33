"""Routes that only the map page calls. They are not part of the API, and may change.

What a person searches for or opens can be their history, so those routes take POST.
"""

from typing import Any

from fastapi import FastAPI, Response
from pydantic import BaseModel, Field

from geoie.models.geoie import InfluenceModel
from geoie.service.reloading import ModelProvider
from geoie.service.responses import Json
from geoie.service.schemas import MAX_K, MAX_TEXT


class TextSearch(BaseModel):
    q: str = Field(max_length=MAX_TEXT)
    k: int = Field(ge=1, le=MAX_K)


class PlaceRequest(BaseModel):
    poi: str = Field(max_length=MAX_TEXT)
    k: int = Field(ge=1, le=MAX_K)


def add(app: FastAPI, provider: ModelProvider) -> None:
    @app.post("/map/search", include_in_schema=False)
    def map_search(search: TextSearch) -> Response:
        return Json({"items": provider.current.search.pois(search.q, search.k)})

    @app.post("/map/place", include_in_schema=False)
    def map_place(request: PlaceRequest) -> Response:
        """A POI's details, and its flows if the model has learned from visits to it."""
        served = provider.current
        world = served.model.world
        place: dict[str, Any] = served.search.details(request.poi)
        row = world.catalogue.row(request.poi)
        place["learned"] = bool(world.public.visitors[row])
        place["home"] = bool(world.homes[row])
        if place["learned"] and isinstance(served.model, InfluenceModel):
            place |= served.search.flows(request.poi, request.k)
        return Json(place)

    @app.get("/map/directed", include_in_schema=False)
    def map_directed() -> Response:
        """Whether the visits have an order, on which the meaning of influence depends."""
        model = provider.current.model
        directed = isinstance(model, InfluenceModel) and model.influence()["directed"].any()
        return Json({"directed": directed})

    @app.get("/map/categories", include_in_schema=False)
    def map_categories() -> Response:
        table = InfluenceModel.require(provider.current.model).influence("category")
        return Json({"items": table.to_dicts()})

    @app.get("/map/basemap", include_in_schema=False)
    def map_basemap() -> Response:
        return Json(provider.current.search.basemap, headers={"Content-Encoding": "gzip"})
