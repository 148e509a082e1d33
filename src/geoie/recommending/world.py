"""The data that a fitted model holds besides its parameters: users, POIs and visits."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from geoie.core.filters import CLOSED, WITHHELD, PoiFilter
from geoie.core.rules import NO_RULES, Rules, RulesSource
from geoie.data.catalogue import Catalogue
from geoie.data.dislikes import no_dislikes, split_off_dislikes
from geoie.data.events import Events
from geoie.data.histories import Histories
from geoie.data.local_time import clock_of
from geoie.data.opening_hours import count_unreadable
from geoie.data.visits import Visits
from geoie.recommending import privacy
from geoie.recommending.decisions import Decisions
from geoie.recommending.selection import Selector
from geoie.storage import schema
from geoie.storage.arrays import Arrays, pack_table, prefixed, unpack_table, unprefixed
from geoie.storage.schema import Array, Starts

SCHEMA: schema.Schema = {
    "declared": Array("bool", ("pois",)),
    "min_visitors": Array("int64", ()),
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
    decisions: Decisions = field(default_factory=Decisions)
    min_visitors: int = 0  # the privacy floor that is in force
    # A `fingerprint` of each batch of visits that has been added, so that none is added twice.
    applied: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    dislikes: pl.DataFrame = field(default_factory=no_dislikes)  # by id; `histories` lacks these

    @classmethod
    def of(cls, visits: Visits) -> Self:
        """Return the world of a model that is trained on these visits."""
        visits, dislikes = split_off_dislikes(visits)
        world = cls.of_tables(visits.users, visits.catalogue, visits.histories, visits.events)
        return replace(world, dislikes=dislikes)

    @classmethod
    def of_tables(
        cls, users: pl.Series, catalogue: Catalogue, histories: Histories, events: Events
    ) -> Self:
        applied = np.array([fingerprint(users, catalogue, histories)])
        return cls(users, catalogue, histories, events, applied=applied)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Rebuild a stored world. Raises ValueError if the arrays do not match `SCHEMA`."""
        users, pois = unpack_table(arrays["users"])["user"], unpack_table(arrays["catalogue"])
        schema.check(arrays, SCHEMA, users=len(users), pois=len(pois))
        valid = len(pois) and pois.columns[:3] == ["poi", "lat", "lon"]
        schema.require(valid and np.isfinite(pois["lat", "lon"].to_numpy()).all(), "bad POI table")
        dislikes = unpack_table(arrays["dislikes"])
        schema.require(dislikes.schema == no_dislikes().schema, "bad table of dislikes")
        return cls(
            users,
            Catalogue(pois, arrays["declared"]),
            Histories(**unprefixed("histories", arrays)),
            Events(**unprefixed("events", arrays)),
            Decisions.from_arrays(unprefixed("decisions", arrays)),
            int(arrays["min_visitors"]),
            arrays["applied"],
            dislikes,
        )

    def to_arrays(self) -> Arrays:
        return {
            "users": pack_table(self.users.to_frame("user")),
            "catalogue": pack_table(self.catalogue.full_table),
            "declared": self.catalogue.declared,
            "min_visitors": np.array(self.min_visitors, np.int64),
            "applied": self.applied,
            "dislikes": pack_table(self.dislikes),
            **prefixed("decisions", self.decisions.to_arrays()),
            **prefixed("histories", self.histories._asdict()),
            **prefixed("events", self.events._asdict()),
        }

    def to_visits(self) -> Visits:
        """Return the visits. Without times, each user's visits to one POI are merged."""
        if not len(self.events.times):
            pairs = self.histories
            return Visits(self.users, self.catalogue, pairs.rows, pairs.pois, pairs.counts)
        _, pois, times, offsets, counts = self.events
        rows = self.events.rows
        return Visits(self.users, self.catalogue, rows, pois, counts, times, utc_offset=offsets)

    def with_events(self, keep: np.ndarray) -> Self:
        """Return the world in which only the flagged events happened."""
        events = self.events.where(keep)
        return replace(self, events=events, histories=events.to_histories())

    def with_floor(self, min_visitors: int) -> Self:
        """Return this world under a privacy floor, which is off if there are too few users."""
        users = np.count_nonzero(self.histories.lengths)
        floor = privacy.floor_in_force(min_visitors, int(users))
        return self if floor == self.min_visitors else replace(self, min_visitors=floor)

    def with_rules(self, source: RulesSource | Rules | None) -> Self:
        """Return this world under new standing rules, or as it is for None."""
        if source is None:
            return self
        world = self.with_decisions(self.decisions._replace(rules=Rules.read(source)))
        world.selector.check_rules(strict=True)
        return world

    def with_decisions(self, decisions: Decisions) -> Self:
        """Return the same visits under other decisions, with all that was derived from them."""
        world = replace(self, decisions=decisions)
        stale = {"closed", "default_filter", "public"}
        if decisions.rules != self.decisions.rules:
            stale.add("selector")
        derived = {name: value for name, value in vars(self).items() if name not in stale}
        vars(world).update(derived | vars(world))
        if "public" in vars(self):
            vars(world)["public"] = public = self.public.with_decisions(decisions)
            vars(public)["default_filter"] = world.default_filter
        return world

    def privacy_note(self, min_visitors: int) -> str:
        """Say what is withheld, and whether the wanted floor `min_visitors` is off."""
        withheld, notes = int(self.withheld.sum()), []
        if self.min_visitors < min_visitors:
            notes.append(
                f"The log has under {privacy.MIN_USERS} users, so the privacy floor is off: "
                "a POI with one visitor can be listed to others, and can reveal their visits."
            )
        if withheld:
            homes = int(self.homes.sum())
            notes.append(
                f"Withholding {withheld:,} of {len(self.catalogue):,} POIs from other people's "
                f"lists: {homes:,} as homes, and {withheld - homes:,} for having fewer than "
                f"{min_visitors} visitors and being in no table of POIs."
            )
        return " ".join(notes)

    def opening_hours_note(self) -> str:
        """Say how many POIs have opening hours that cannot be read, if any do."""
        if not self.catalogue.has_opening_hours:
            return ""
        count = count_unreadable(self.catalogue.column("opening_hours").to_list())
        return bool(count) * (
            f"The opening_hours of {count:,} POIs are not in OpenStreetMap's syntax, such as "
            "'Mo-Fr 09:00-17:00'. Those POIs count as always open."
        )

    @cached_property
    def visitors(self) -> np.ndarray:
        """The number of distinct visitors of each POI, as float32."""
        return self.histories.visitors(len(self.catalogue)).astype(np.float32)

    def visitors_of(self, poi: int) -> np.ndarray:
        """Return the rows of the users who have been to a POI."""
        starts, users = self.by_poi
        return users[starts[poi] : starts[poi + 1]]

    @cached_property
    def by_poi(self) -> tuple[np.ndarray, np.ndarray]:
        """A CSR table of each POI's visitors: its starts, and the users."""
        transposed = self.histories.matrix(len(self.catalogue)).tocsc()
        return transposed.indptr, transposed.indices.astype(np.int32)

    @cached_property
    def median_visitors(self) -> float:
        return float(np.median(self.visitors))

    @cached_property
    def latest_time(self) -> int:
        """The end of the log. Undated visits in a query are given this time."""
        return self.histories.end_time()

    @cached_property
    def clock(self) -> str:
        """How the log's times were written, which decides how a query's times are read."""
        return clock_of(self.events)

    @cached_property
    def busiest_poi(self) -> int:
        return int(self.visitors.argmax())

    @cached_property
    def closed(self) -> np.ndarray:
        """Flags the POIs that an update has closed, or that the POI table marks as closed."""
        flags = self.catalogue.flags_of(self.decisions.closed)
        if "closed" in self.catalogue.full_table:
            flags |= self.catalogue.column("closed").fill_null(False).to_numpy()
        return flags

    @cached_property
    def disliked(self) -> Histories:
        """Each user's disliked POIs."""
        users, pois = (
            np.array([rows[each] for each in self.dislikes[name].to_list()], np.int32)
            for name, rows in (("user", self.user_rows), ("poi", self.catalogue.rows))
        )
        ones, times = np.ones(len(pois), np.float32), self.dislikes["time"].to_numpy()
        return Histories.from_entries(np.arange(len(self.users)), users, pois, ones, times, times)

    @property
    def rules(self) -> Rules:
        return self.decisions.rules or NO_RULES

    @cached_property
    def selector(self) -> Selector:
        return Selector(self.catalogue, self.rules, self.visitors)

    @cached_property
    def homes(self) -> np.ndarray:
        """Flags the POIs that are protected as homes."""
        return privacy.homes(self.catalogue) & (self.min_visitors > 0)

    @cached_property
    def private(self) -> np.ndarray:
        """Flags the POIs whose visits must not link one person to another."""
        people = self.visitors
        if len(self.dislikes):  # a POI that is known from one dislike alone is no new public place
            people = np.where(people, people, self.disliked.visitors(len(self.catalogue)))
        return self.homes | ((people > 0) & (people < self.min_visitors))

    @cached_property
    def withheld(self) -> np.ndarray:
        """Flags the private POIs that are listed only to people who have been there."""
        return self.homes | (self.private & ~self.catalogue.declared)

    @cached_property
    def default_filter(self) -> PoiFilter:
        """The filter of a query without options: any listed POI that the person has not visited."""
        status = self.withheld * np.int8(WITHHELD)
        status[self.closed] = CLOSED
        return PoiFilter(self.catalogue.points, self.catalogue.category_codes, status)

    @cached_property
    def public(self) -> World:
        """The world without visits to private POIs, which is all that a model may learn from.

        Private POIs keep their rows and look unvisited. The filter stays that of the full world.
        """
        histories, events = self.histories, self.events
        if self.private.any():
            histories = histories.where(~self.private[histories.pois])
            events = events.where(~self.private[events.pois])
        public = replace(self, histories=histories, events=events, min_visitors=0)
        vars(public)["default_filter"] = self.default_filter
        return public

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
