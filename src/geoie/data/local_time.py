"""Local time, which decides what is open and what people feel like doing.

A visit's local time comes from the source's UTC offset if it gave one, and otherwise from the time
zone of its POI. A time that came without any offset already is the local time.
"""

from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np

from geoie.data.catalogue import Catalogue
from geoie.data.events import WALL_CLOCK, Events

# Times are in microseconds.
MINUTE = 60_000_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR
MINUTES_PER_WEEK = 7 * 24 * 60
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCH_WEEKDAY = 3  # a Thursday
_MICROSECOND = timedelta(microseconds=1)


def is_offset(utc_offsets: np.ndarray) -> np.ndarray:
    """Flag the values that are real offsets, and not markers such as WALL_CLOCK."""
    return utc_offsets > -24 * 60


def minute_of_week(local_times: np.ndarray) -> np.ndarray:
    """Convert local clock readings, stored as if UTC, to int16 minutes since Monday 00:00."""
    return ((local_times + _EPOCH_WEEKDAY * DAY) // MINUTE % MINUTES_PER_WEEK).astype(np.int16)


def local_minutes(events: Events, catalogue: Catalogue) -> np.ndarray:
    """Return the local `minute_of_week` of each event."""
    offsets = np.where(is_offset(events.utc_offsets), events.utc_offsets, 0).astype(np.int64)
    unknown = np.flatnonzero(~is_offset(events.utc_offsets) & (events.utc_offsets != WALL_CLOCK))
    if len(unknown):
        zones, codes = catalogue.zones(events.pois[unknown])
        order = np.argsort(codes, kind="stable")
        groups = np.split(unknown[order], np.cumsum(np.bincount(codes, minlength=len(zones))))
        for zone, entries in zip(zones, groups, strict=False):
            offsets[entries] = _zone_offsets(zone, events.times[entries])
    return minute_of_week(events.times + offsets * MINUTE)


def _zone_offsets(zone: ZoneInfo, times: np.ndarray) -> np.ndarray:
    """Return a zone's offset in minutes at each instant, looking most of them up once a day."""

    def look_up(instants: np.ndarray) -> np.ndarray:
        moments = (_EPOCH + timedelta(microseconds=each) for each in instants.tolist())
        return np.array([_offset_of(each.astimezone(zone)) for each in moments], np.int64)

    days, day_of_time = np.unique(times // DAY, return_inverse=True)
    at_start, at_end = look_up(days * DAY), look_up((days + 1) * DAY)
    offsets, changing = at_start[day_of_time], (at_start != at_end)[day_of_time]
    offsets[changing] = look_up(times[changing])
    return offsets


def _offset_of(time: datetime) -> int:
    return (time.utcoffset() or timedelta()) // timedelta(minutes=1)


def as_datetime(time: int, utc_offset: int) -> datetime:
    """Return an event's time as its source wrote it: with its offset, in UTC or without a zone."""
    instant = _EPOCH + timedelta(microseconds=time)
    if utc_offset == WALL_CLOCK:
        return instant.replace(tzinfo=None)
    known = is_offset(np.array(utc_offset))
    return instant.astimezone(timezone(timedelta(minutes=utc_offset))) if known else instant


def clock_of(events: Events) -> str:
    """Say how most of a log's times were written: as "wall clock", with "offsets", or in "utc"."""
    offsets = events.utc_offsets
    if 2 * np.count_nonzero(offsets == WALL_CLOCK) > len(offsets):
        return "wall clock"
    return "offsets" if 2 * np.count_nonzero(is_offset(offsets)) > len(offsets) else "utc"


def read_time(time: datetime, zone: ZoneInfo, clock: str) -> tuple[int, int]:
    """Read a query's time as the log's times were read, for somebody who is in `zone`.

    Returns:
        The time on the log's scale, and the minutes to add to that to get the local time.
    """
    if time.tzinfo is None:
        time = time.replace(tzinfo=zone)
    elif clock == "utc" or not time.utcoffset():
        time = time.astimezone(zone)
    instant, offset = (time - _EPOCH) // _MICROSECOND, _offset_of(time)
    return (instant + offset * MINUTE, 0) if clock == "wall clock" else (instant, offset)
