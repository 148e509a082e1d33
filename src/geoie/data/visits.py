"""A cleaned log of visits, in a canonical order that does not depend on its source."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from geoie.data import csr
from geoie.data.catalogue import Catalogue
from geoie.data.events import UTC_ONLY, WALL_CLOCK, Events
from geoie.data.histories import NO_TIME, Histories
from geoie.data.report import ReadingReport
from geoie.data.sorting import sorted_order, take

TRAIN, VALIDATION, TEST = range(3)
SORT_KEYS = ("user", "time", "poi", "part", "count", "disliked")


def datetime_offsets(times: pl.Series) -> np.ndarray | int:
    """Return the UTC offsets of a date or datetime column: one for each row, or one for all."""
    zone = getattr(times.dtype, "time_zone", None)
    if zone is None:
        return WALL_CLOCK
    if zone.removeprefix("Etc/") in ("UTC", "GMT"):
        return UTC_ONLY
    # Polars 1 panics on the offset of a time such as PostgreSQL's infinity.
    times = times.set(~times.dt.epoch("s").is_between(-(10**11), 10**12).fill_null(False), None)
    offsets = times.dt.base_utc_offset() + times.dt.dst_offset()
    return valid_offsets(offsets.dt.total_minutes().to_numpy(), UTC_ONLY)


def valid_offsets(minutes: np.ndarray, fallback: np.ndarray | int) -> np.ndarray:
    """Return `minutes` as int16, with `fallback` wherever a value is not a UTC offset.

    No zone lies less than 15 minutes from UTC, so values such as -5 or 9 are probably hours.
    """
    real = (minutes == 0) | ((np.abs(minutes) >= 15) & (np.abs(minutes) <= 14 * 60))
    return np.where(real | (minutes == WALL_CLOCK), minutes, fallback).astype(np.int16)


@dataclass(frozen=True, eq=False, repr=False)
class Visits:
    """A log of visits, as `geoie.read` returns it.

    Each array has one element for each visit, and the visits are sorted by user, time and POI.

    Attributes:
        users: The user ids, sorted.
        catalogue: The POIs, sorted by id. It may hold POIs that nobody visited.
        user: int32 indices into `users`.
        poi: int32 rows of `catalogue`.
        count: The number of visits that each row stands for, as float32.
        time: int64 microseconds since 1970 in UTC, or None if the source has no times.
        part: TRAIN, VALIDATION or TEST as int8, or None if the visits are not split.
        report: What reading skipped or found suspicious.
        utc_offset: The source's offset in minutes east of UTC, or UTC_ONLY or WALL_CLOCK, as
            int16. It is None if every visit is UTC_ONLY, or if there are no times.
        disliked: A boolean for each row: a low rating, or an event such as "hide". It is None if
            no row is disliked. `histories` and `events` include such rows.

    Example:
        >>> visits = geoie.read("visits.csv")
        >>> visits.where(visits.count > 1).compact().to_frame()
    """

    users: pl.Series
    catalogue: Catalogue
    user: np.ndarray
    poi: np.ndarray
    count: np.ndarray
    time: np.ndarray | None = None
    part: np.ndarray | None = None
    report: ReadingReport = field(default_factory=ReadingReport)
    utc_offset: np.ndarray | None = None
    disliked: np.ndarray | None = None

    def __post_init__(self) -> None:
        offsets = self.utc_offset
        if offsets is not None and (self.time is None or (offsets == UTC_ONLY).all()):
            object.__setattr__(self, "utc_offset", None)
        if self.disliked is not None and not self.disliked.any():
            object.__setattr__(self, "disliked", None)

    @classmethod
    def from_clean(cls, rows: pl.DataFrame, pois: pl.DataFrame) -> Self:
        """Build visits from frames that are already valid, without checking or deduplicating.

        Args:
            rows: The columns user and poi, and optionally count, time, utc_offset, part and
                disliked.
            pois: One row for each POI: poi, lat, lon, and optionally name and category.
        """
        catalogue = Catalogue(pois.sort("poi"), declared=True)
        users = rows["user"].unique().sort()
        numbered = rows.with_columns(
            pl.col("user").cast(pl.Enum(users)).to_physical().cast(pl.Int32),
            pl.col("poi").cast(pl.Enum(catalogue.ids)).to_physical().cast(pl.Int32),
            count=(pl.col("count") if "count" in rows else pl.lit(1)).cast(pl.Float32),
        )
        if "time" in rows:
            numbered = numbered.with_columns(pl.col("time").dt.epoch("us"))
        if "part" in rows:
            numbered = numbered.with_columns(pl.col("part").cast(pl.Int8))
        columns = {name: numbered[name].to_numpy() for name in SORT_KEYS if name in numbered}
        if "time" in rows:
            stated = rows.get_column("utc_offset", default=pl.Series([None])).cast(pl.Float32)
            offsets = valid_offsets(stated.to_numpy(), datetime_offsets(rows["time"]))
            columns["utc_offset"] = np.broadcast_to(offsets, len(rows))
        order = sorted_order(list(columns.values()))
        ordered = {name: take(column, order) for name, column in columns.items()}
        return cls(users, catalogue, report=ReadingReport(), **ordered)

    def __len__(self) -> int:
        return len(self.user)

    def __repr__(self) -> str:
        return (
            f"<Visits: {len(self):,} rows, {len(self.users):,} users, {len(self.catalogue):,} POIs>"
        )

    @cached_property
    def histories(self) -> Histories:
        """Each user's distinct POIs, as a sparse matrix with one row for each of `users`."""
        times = np.full(len(self), NO_TIME, np.int64) if self.time is None else self.time
        everybody = np.arange(len(self.users))
        return Histories.from_entries(everybody, self.user, self.poi, self.count, times, times)

    @property
    def events(self) -> Events:
        """Each user's visits in time order. There are none if the source has no times."""
        if self.time is None:
            return Events.empty(len(self.users))
        offsets = (
            np.full(len(self), UTC_ONLY, np.int16) if self.utc_offset is None else self.utc_offset
        )
        # Kernels would be compiled a second time for the read-only arrays that Polars hands out.
        columns = [
            np.require(c, None, ["C", "W"]) for c in (self.poi, self.time, offsets, self.count)
        ]
        return Events(csr.starts_of_rows(self.user, len(self.users)), *columns)

    def where(self, keep: np.ndarray) -> Visits:
        """Select visits by a boolean mask. All users and POIs keep their indices."""
        columns = {name: column[keep] for name, column in self._columns.items()}
        return replace(self, **columns)

    def compact(self) -> Visits:
        """Drop the users and POIs that have no visits, and renumber the rest."""
        users, user = np.unique(self.user, return_inverse=True)
        pois, poi = np.unique(self.poi, return_inverse=True)
        return replace(
            self,
            users=self.users.gather(users),
            catalogue=self.catalogue.take(pois),
            user=user.astype(np.int32),
            poi=poi.astype(np.int32),
        )

    def to_frame(self) -> pl.DataFrame:
        """Return the visits as a table that `geoie.read` reads back."""
        frame = self.catalogue.table[self.poi].insert_column(0, self.users.gather(self.user))
        naive = self.utc_offset is not None and (self.utc_offset == WALL_CLOCK).all()
        if self.time is not None:
            dtype = pl.Datetime("us", None if naive else "UTC")
            frame = frame.with_columns(time=pl.Series(self.time).cast(dtype))
        if self.utc_offset is not None and not naive:
            frame = frame.with_columns(
                utc_offset=pl.Series(self.utc_offset).replace(UTC_ONLY, None)
            )
        frame = frame.with_columns(count=self.count)
        return frame if self.disliked is None else frame.with_columns(disliked=self.disliked)

    def digest(self) -> str:
        """Return a SHA-256 hash of the content, the same for any row order or file format."""
        digest = hashlib.sha256()
        for table in (self.users.to_frame(), self.catalogue.table):
            digest.update(table.write_csv().encode())
        for name, column in self._columns.items():
            if name != "utc_offset":  # saved results hold digests that were made without it
                digest.update(np.ascontiguousarray(column).data)
        return digest.hexdigest()

    @property
    def _columns(self) -> dict[str, np.ndarray]:
        names = ("user", "poi", "count", "time", "part", "utc_offset", "disliked")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}
