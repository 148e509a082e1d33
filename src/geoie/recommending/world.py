"""What a fitted model knows besides its parameters: users, POIs and who has been where."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from geoie.core.filters import PoiFilter
from geoie.core.query import Query
from geoie.data.catalogue import Catalogue
from geoie.data.histories import NO_TIME, NOBODY, Histories
from geoie.data.visits import Visits
from geoie.errors import UnknownIdError
from geoie.storage.model_file import pack_table, prefixed, unpack_table, unprefixed


def fingerprint(users: pl.Series, catalogue: Catalogue, histories: Histories) -> np.uint64:
    """Tells one batch of visits from another, whatever POI table came with it."""
    visited, digest = histories.visitors(len(catalogue)) > 0, hashlib.sha256()
    for ids in (users, catalogue.ids.filter(visited)):
        digest.update(ids.str.join("\0").item().encode())
    pois = (np.cumsum(visited, dtype=np.int32) - 1)[histories.pois]
    for column in (histories.starts, pois, *histories.entries[1:]):
        digest.update(np.ascontiguousarray(column).data)
    return np.uint64(int.from_bytes(digest.digest()[:8]))


@dataclass(frozen=True, eq=False, repr=False)
class World:
    users: pl.Series
    catalogue: Catalogue
    histories: Histories
    closed: np.ndarray  # a flag a POI
    applied: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))  # fingerprints

    @classmethod
    def of(cls, visits: Visits) -> Self:
        return cls.of_histories(visits.users, visits.catalogue, visits.histories)

    @classmethod
    def of_histories(cls, users: pl.Series, catalogue: Catalogue, histories: Histories) -> Self:
        applied = np.array([fingerprint(users, catalogue, histories)])
        return cls(users, catalogue, histories, np.zeros(len(catalogue), np.bool_), applied)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        users, pois = unpack_table(arrays["users"]), unpack_table(arrays["catalogue"])
        histories = Histories(**unprefixed("histories", arrays))
        return cls(users["user"], Catalogue(pois), histories, arrays["closed"], arrays["applied"])

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            "users": pack_table(self.users.to_frame("user")),
            "catalogue": pack_table(self.catalogue.table),
            "closed": self.closed,
            "applied": self.applied,
            **prefixed("histories", self.histories._asdict()),
        }

    @cached_property
    def visitors(self) -> np.ndarray:
        return self.histories.visitors(len(self.catalogue)).astype(np.float32)

    @cached_property
    def latest_time(self) -> int:
        """When the visits in a query are taken to have happened."""
        return int(self.histories.last_times.max()) if len(self.histories.pois) else NO_TIME

    @cached_property
    def poi_filter(self) -> PoiFilter:
        return PoiFilter.unfiltered(self.catalogue, self.closed)

    @cached_property
    def user_rows(self) -> dict[str, int]:
        return {user: row for row, user in enumerate(self.users.to_list())}

    def histories_for(self, query: Query) -> Histories:
        """One row for each person that the query asks about."""
        if query.users is None and query.visited is None:
            return self.histories
        rows = [NOBODY] if query.users is None else [self._row(user, query) for user in query.users]
        stored = self._stored(rows)
        if not query.visited:
            return stored
        known = self.catalogue.rows
        fresh = [
            self.catalogue.row(poi)
            for poi in query.visited
            if query.unknown == "error" or poi in known
        ]
        now = np.full(len(fresh), self.latest_time, np.int64)
        added: list[np.ndarray] = [
            np.array(fresh, np.int32),
            np.ones(len(fresh), np.float32),
            now,
            now,
        ]
        entries = [np.append(old, added[place]) for place, old in enumerate(stored.entries)]
        return Histories.from_entries(stored.users, np.zeros(len(entries[0]), np.int32), *entries)

    def _row(self, user: str, query: Query) -> int:
        row = self.user_rows.get(user, NOBODY)
        if row == NOBODY and query.unknown == "error" and query.visited is None:
            raise UnknownIdError(
                f"Unknown user {user!r}: not in the training visits, or removed by a filter. "
                "Give their visited POIs, or set unknown to 'ignore' for a list of popular ones."
            )
        return row

    def _stored(self, rows: list[int]) -> Histories:
        if len(rows) == 1 and rows[0] != NOBODY:
            return self.histories.slice_rows(slice(rows[0], rows[0] + 1))
        users = np.array(rows, np.int32)
        known = users != NOBODY
        taken = self.histories.take(users[known])
        starts = taken.starts[np.concatenate([[0], np.cumsum(known)])]
        return taken._replace(users=users, starts=starts)
