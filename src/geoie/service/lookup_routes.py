"""The routes for POIs and users. Ids may hold slashes, so none is part of a path."""

from typing import Annotated, Literal

from fastapi import FastAPI, Query, Response
from pydantic import Field

from geoie.service import schemas
from geoie.service.reloading import ModelProvider
from geoie.service.responses import Json
from geoie.service.schemas import MAX_K, MAX_TEXT, Person, RecommendRequest, UserSearch

PoiId = Annotated[str, Query(max_length=MAX_TEXT, examples=["p7"])]
Count = Annotated[int, Query(ge=1, le=MAX_K)]
Words = Annotated[str, Query(max_length=MAX_TEXT, examples=["central park"])]


class HistoryRequest(Person):
    """A user, a new person's visits, or a user and their fresh visits."""

    unknown: Literal["error", "ignore"] = Field(
        "error", description=RecommendRequest.model_fields["unknown"].description
    )


def add(app: FastAPI, provider: ModelProvider) -> None:
    @app.get("/pois", response_model=schemas.Places, tags=["places"])
    def search_pois(q: Words = "", k: Count = 10) -> Response:
        """POIs whose id, name or category hold every word of `q`, the most visited first."""
        return Json({"items": provider.current.search.pois(q, k)})

    @app.get("/poi", response_model=schemas.Place, tags=["places"])
    def poi_details(poi: PoiId) -> Response:
        """What is known of a POI."""
        return Json(provider.current.search.details(poi))

    @app.get("/influence", response_model=schemas.Influence, tags=["places"])
    def influence(poi: PoiId, k: Count = 10) -> Response:
        """Where a POI sends visitors and gets them from. Flows not `observed` are estimates."""
        search = provider.current.search
        flows = search.flows(poi, k)
        return Json(search.details(poi) | flows)

    @app.post("/users", response_model=schemas.Users, tags=["people"])
    def search_users(search: UserSearch) -> Response:
        """The users whose id starts with `prefix`, in the order of their ids."""
        return Json({"items": provider.current.search.users(search.prefix, search.k, search.skip)})

    @app.post("/history", response_model=schemas.History, tags=["people"])
    def history(person: HistoryRequest) -> Response:
        """The POIs that a person has visited, the most frequented first."""
        query = RecommendRequest.parse(**dict(person)).query()
        return Json({"items": provider.current.search.history(query)})
