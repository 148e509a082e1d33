"""One version of the model, warmed up and ready to serve."""

import hashlib
import time
from pathlib import Path
from typing import Any, Self

import numpy as np

from geoie.core.query import Query
from geoie.models import load
from geoie.models.geoie import InfluenceModel
from geoie.recommending.model import Model
from geoie.service.search import PoiSearch


class ServedModel:
    def __init__(self, model: Model, version: str) -> None:
        self.model, self.version, self.since = model, version, time.time()
        self.search = PoiSearch(model)

    @classmethod
    def open(cls, path: Path, threads: int | None) -> Self:
        """Load one of the service's own snapshots, which nothing else writes to."""
        with path.open("rb") as file:
            version = hashlib.file_digest(file, "sha256").hexdigest()[:12]
        served = cls(load(path, threads, mapped=True), version)
        served._warm_up()
        return served

    def _warm_up(self) -> None:
        """Run each kind of query once, so that no request waits for a kernel or an index."""
        world = self.model.world
        catalogue = world.catalogue
        if not len(world.histories.pois):  # every user was forgotten
            return
        row = int(np.argmax(world.histories.lengths > 0))
        user, visit = world.users[row], int(world.histories.pois[world.histories.starts[row]])
        poi, lat, lon = catalogue.ids[visit], catalogue.lat[visit], catalogue.lon[visit]
        other, antipode = catalogue.ids[visit - 1], (-lat, lon - np.copysign(180, lon))
        people: list[dict[str, Any]] = [{"users": [user]}, {"users": [user] * 2}, {"visited": []}]
        if self.model.serves_new_users:
            people += [{"visited": [poi]}, {"users": [user], "visited": [other]}]
        filters: list[dict[str, Any]] = [
            {},
            {"near": (lat, lon), "exclude": [poi], "category": catalogue.category_names[:1]},
            {"near": antipode, "within_km": 25, "novelty": 0.5},
            {"candidates": [poi, other]},
            {"k": 1000},
        ]
        if self.model.recommender.uses_time or catalogue.has_opening_hours:
            filters += [{"at": "now", "include_visited": True}, {"at": "now", "near": (lat, lon)}]
        for person in people:
            for options in filters:
                self.model.answer(Query(**person, **options)).table()
        if isinstance(self.model, InfluenceModel):
            self.model.explain(other, user=user)
            self.model.explain(other, visited=[poi], near=(lat, lon))
            self.model.flows(poi)
        for public in catalogue.ids.filter(~world.homes).head(1):
            self.model.similar(public)
            self.model.similar(public, candidates=[poi])
            self.model.audience(public)
        self.search.details(poi)
