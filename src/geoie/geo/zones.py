"""Time zones by position."""

from functools import cache
from zoneinfo import ZoneInfo

_zone_named = cache(ZoneInfo)


def zone_at(lat: float, lon: float) -> ZoneInfo:
    from tzfpy import get_tz  # it loads its map on first use

    return _zone_named(get_tz(lon, lat) or "UTC")
