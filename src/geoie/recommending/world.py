"""The data that a fitted model holds besides its parameters: users, POIs and visits."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from geoie.core.filters import PoiFilter
from geoie.data.catalogue import Catalogue
from geoie.data.events import Events
from geoie.data.histories import NO_TIME, Histories
from geoie.data.visits import Visits
from geoie.storage import schema
from geoie.storage.arrays import Arrays, pack_table, prefixed, unpack_table, unprefixed
from geoie.storage.schema import Array, Starts

SCHEMA: schema.Schema = {
    "closed": Array("bool", ("pois",)),
    "applied": Array("uint64", ("batches",)),
    "histories.users": Array("int32", ("users",), indexes="users"),
    "histories.starts": Starts("users", "pairs"),
    "histories.pois": Array("int32", ("pairs",), indexes="pois"),
    "histories.counts": Array("float32", ("pairs",)),
    "histories.first_times": Array("int64", ("pairs",)),
    "histories.last_times": Array("int64", ("pairs",)),
    "events.starts": Starts("users", "events"),
    "events.pois": Array("int32", ("events",), indexes="pois"),
    "events.times": Array("int64", ("events",)),
    "events.utc_offsets": Array("int16", ("events",)),
    "events.counts": Array("float32", ("events",)),
}


@dataclass(frozen=True, eq=False, repr=False)
class World:
    """The data set of a fitted model. It never changes: an update makes a new one."""

    users: pl.Series  # the ids, sorted
    catalogue: Catalogue
    histories: Histories  # one row for each user
    events: Events  # one row for each user; empty in a log without times
    closed: np.ndarray  # a flag for each POI
    # A `fingerprint` of each batch of visits that has been added, so that none is added twice.
    applied: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))

    @classmethod
    def of(cls, visits: Visits) -> Self:
        """Return the world of a model that is trained on these visits."""
        return cls.of_tables(visits.users, visits.catalogue, visits.histories, visits.events)

    @classmethod
    def of_tables(
        cls, users: pl.Series, catalogue: Catalogue, histories: Histories, events: Events
    ) -> Self:
        applied = np.array([fingerprint(users, catalogue, histories)])
        return cls(users, catalogue, histories, events, np.zeros(len(catalogue), np.bool_), applied)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Rebuild a stored world. Raises ValueError if the arrays do not match `SCHEMA`."""
        users, pois = unpack_table(arrays["users"])["user"], unpack_table(arrays["catalogue"])
        schema.check(arrays, SCHEMA, users=len(users), pois=len(pois))
        histories = Histories(**unprefixed("histories", arrays))
        events = Events(**unprefixed("events", arrays))
        return cls(users, Catalogue(pois), histories, events, arrays["closed"], arrays["applied"])

    def to_arrays(self) -> Arrays:
        return {
            "users": pack_table(self.users.to_frame("user")),
            "catalogue": pack_table(self.catalogue.table),
            "closed": self.closed,
            "applied": self.applied,
            **prefixed("histories", self.histories._asdict()),
            **prefixed("events", self.events._asdict()),
        }

    def with_events(self, keep: np.ndarray) -> Self:
        """Return the world in which only the flagged events happened."""
        events = self.events.where(keep)
        return replace(self, events=events, histories=events.to_histories())

    @cached_property
    def visitors(self) -> np.ndarray:
        """The number of distinct visitors of each POI, as float32."""
        return self.histories.visitors(len(self.catalogue)).astype(np.float32)

    @cached_property
    def latest_time(self) -> int:
        """The time of the log's last visit. Undated visits in a query are given this time."""
        return int(self.histories.last_times.max()) if len(self.histories.pois) else NO_TIME

    @cached_property
    def default_filter(self) -> PoiFilter:
        """The filter of a query without options: any open POI that the person has not visited."""
        return PoiFilter(self.catalogue.points, self.catalogue.category_codes, self.closed)

    @cached_property
    def user_rows(self) -> dict[str, int]:
        return {user: row for row, user in enumerate(self.users.to_list())}


def fingerprint(users: pl.Series, catalogue: Catalogue, histories: Histories) -> np.uint64:
    """Hash a batch of visits. POIs without visits do not affect the hash."""
    visited, digest = histories.visitors(len(catalogue)) > 0, hashlib.sha256()
    for ids in (users, catalogue.ids.filter(visited)):
        digest.update(ids.str.join("\0").item().encode())
    pois = (np.cumsum(visited, dtype=np.int32) - 1)[histories.pois]
    for column in (histories.starts, pois, *histories.entries[1:]):
        digest.update(np.ascontiguousarray(column).data)
    return np.uint64(int.from_bytes(digest.digest()[:8]))
