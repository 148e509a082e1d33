"""Which POIs are closed at a time, by their opening hours in OpenStreetMap's syntax."""

import re
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from geoie.geo.zones import zone_at
from geoie.runtime.caching import LruCache

# Holidays and the sun depend on the place. Other schedules are shared by a whole time zone.
_NEEDS_POSITION = re.compile("PH|SH|sunrise|sunset|dawn|dusk", re.IGNORECASE)
_MINUTE = timedelta(minutes=1)


class _Schedule(NamedTuple):
    text: str
    position: tuple[float, float] | None


class Schedules:
    """POIs with the same hours in the same zone share a code. Code 0 stands for unknown hours.

    The library lists each schedule's closed periods once for a date, so a query only compares.
    """

    def __init__(self, texts: list[str | None], lat: np.ndarray, lon: np.ndarray) -> None:
        self._by_zone: dict[ZoneInfo, dict[int, _Schedule]] = {}
        found: dict[tuple[Any, ...], int] = {}
        self.codes = np.zeros(len(texts), np.int32)
        for poi, (text, *position) in enumerate(
            zip(texts, lat.tolist(), lon.tolist(), strict=True)
        ):
            if text:
                zone, local = zone_at(*position), _NEEDS_POSITION.search(text)
                key = (text, zone, local and (round(position[0] * 2), round(position[1] * 2)))
                if key not in found:
                    found[key] = len(found) + 1
                    schedule = _Schedule(text, (position[0], position[1]) if local else None)
                    self._by_zone.setdefault(zone, {})[found[key]] = schedule
                self.codes[poi] = found[key]
        self._count = len(found) + 1
        self._days = LruCache[np.ndarray](16 * max(len(self._by_zone), 1))
        self._minutes = LruCache[np.ndarray](16)

    def closed_at(self, at: datetime) -> np.ndarray:
        """Flag the codes that are closed. A time without an offset is each POI's own local time."""
        at = at.replace(second=0, microsecond=0)
        return self._minutes.get(at.isoformat(), lambda: self._closed_at(at))

    def _closed_at(self, at: datetime) -> np.ndarray:
        flags = np.zeros(self._count, np.bool_)
        for zone in self._by_zone:
            local = at.astimezone(zone) if at.tzinfo else at
            minute, day = local.hour * 60 + local.minute, local.date()
            codes, starts, ends = self._days.get((zone, day), partial(self._periods, zone, day))
            flags[codes[(starts <= minute) & (minute < ends)]] = True
        return flags

    def _periods(self, zone: ZoneInfo, day: date) -> np.ndarray:
        """Return a day's closed periods as three rows: their codes, starts and ends in minutes."""
        from opening_hours import OpeningHours, State, validate

        midnight, rows = datetime.combine(day, time()), []
        for code, (text, position) in self._by_zone[zone].items():
            if validate(text):
                hours = OpeningHours(text, coords=position)
                for start, end, state, _ in hours.intervals(midnight, midnight + timedelta(1)):
                    if state == State.CLOSED:
                        ends = [
                            each.replace(tzinfo=None) - midnight for each in (start, end or start)
                        ]
                        rows.append((code, ends[0] // _MINUTE, ends[1] // _MINUTE))
        return np.array(rows, np.int32).reshape(-1, 3).T.copy()


def count_unreadable(texts: list[str | None]) -> int:
    """Count the POIs whose hours do not follow the syntax."""
    from opening_hours import validate

    bad = {text for text in set(texts) if text and not validate(text)}
    return sum(text in bad for text in texts)
