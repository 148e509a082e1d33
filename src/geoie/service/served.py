"""One version of the model, warm, with its answers in the form that the API sends."""

import functools
import hashlib
import time
from collections import defaultdict
from pathlib import Path
from typing import Any, Self

import numpy as np

from geoie.core.query import Query
from geoie.errors import GeoIEError
from geoie.models import load
from geoie.models.geoie import Explaining
from geoie.recommending.model import Model
from geoie.recommending.results import PATHS
from geoie.service.search import Atlas

Row = dict[str, Any]
POIS_REMEMBERED = 1 << 16


class ServedModel:
    def __init__(self, model: Model, version: str) -> None:
        self.model, self.version, self.since = model, version, time.time()
        self.atlas = Atlas(model)
        table = model.world.catalogue.table
        self._poi = functools.lru_cache(POIS_REMEMBERED)(lambda row: table.row(row, named=True))

    @classmethod
    def open(cls, path: Path, threads: int | None) -> Self:
        with path.open("rb") as file:
            version = hashlib.file_digest(file, "sha256").hexdigest()[:12]
        served = cls(load(path, threads), version)
        served._warm()
        return served

    @property
    def explaining(self) -> Explaining:
        if not isinstance(self.model, Explaining):
            raise GeoIEError(
                f"The model {self.model.name} serves lists only. "
                "For reasons and influence, train ranker or geoie."
            )
        return self.model

    def rows(self, query: Query) -> list[Row]:
        """The rows of `Model.recommend`, without the cost of a frame."""
        return [row for rows in self._lists(query) for row in rows]

    def _lists(self, query: Query) -> list[list[Row]]:
        answer = self.model.answer(query)
        columns = {name: column.tolist() for name, column in answer.columns().items()}
        users, details = answer.users, self._poi
        names = ("person", "rank", "poi", "score", "path")
        lists: list[list[Row]] = [[] for _ in range(len(users))]
        for person, rank, poi, score, path in zip(*map(columns.get, names), strict=True):
            lists[person].append(
                {
                    "user": users[person],
                    "rank": rank,
                    **details(poi),
                    "score": score,
                    "path": PATHS[path],
                }
            )
        if "distance_km" in columns:
            rows = (row for rows in lists for row in rows)
            for row, distance in zip(rows, columns["distance_km"], strict=True):
                row["distance_km"] = distance
        return lists

    def lists_for(self, asked: list[tuple[str, int]]) -> list[list[Row]]:
        """A list for each pair of user and k, with one call of the model for each k."""
        users_by_k = defaultdict(list)
        for user, k in asked:
            users_by_k[k].append(user)
        queries = [Query.parse(users=users, k=k) for k, users in users_by_k.items()]
        lists = {query.k: iter(self._lists(query)) for query in queries}
        return [next(lists[k]) for _, k in asked]

    def _warm(self) -> None:
        """Take every path once, so that no request waits for a kernel or an index."""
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
            {"near": antipode},
        ]
        for person in people:
            for narrowing in filters:
                self.rows(Query(**person, **narrowing))
        if isinstance(self.model, Explaining):
            self.model.explain(other, user=user)
            self.model.explain(other, visited=[poi])
            self.model.flows(poi)
            self.model.decay(np.ones(2))
        self.atlas.place(poi)
