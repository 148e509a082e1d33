"""The column names that are recognised for each role."""

import re
import unicodedata


def _ids(*things: str) -> set[str]:
    endings = ("", "id", "idx", "index", "key", "uuid")
    return {thing + end for thing in things for end in endings} | {f"id{thing}" for thing in things}


def _poi_attributes(*properties: str) -> set[str]:
    return {word + name for word in ("", *_POI_WORDS) for name in properties}


_POI_WORDS = ("poi", "venue", "place", "location", "loc", "spot", "business", "item", "store")
_TIME_WORDS = ("time", "timestamp", "datetime", "date", "ts")
_EVENTS = ("", "checkin", "visit", "event", "utc", "local", "unix")
_ZONES = ("utc", "gmt", "tz", "timezone")

SPELLINGS = {
    "user": _ids("user", "customer", "visitor", "person", "member") | {"uid"},
    "poi": (_ids(*_POI_WORDS) | {"pid", "vid", "gmapid"}) - {"location", "loc"},
    "lat": _poi_attributes("lat", "latitude"),
    "lon": _poi_attributes("lon", "lng", "long", "longitude"),
    "time": {event + word for event in _EVENTS for word in _TIME_WORDS}
    | {word + "utc" for word in _TIME_WORDS}
    | {"createdat", "visitedat", "checkedinat", "checkinat", "epoch", "unixs", "unixms"},
    "utc_offset": {zone + "offset" + unit for zone in _ZONES for unit in ("", "min", "minutes")},
    "count": {"count", "visits", "visitcount", "checkincount", "clicktimes", "frequency", "freq"},
    "name": _poi_attributes("name"),
    "category": _poi_attributes("category", "categoryname", "categories", "cat"),
}
ROLES = tuple(SPELLINGS)
# Used only where no column has one of the spellings above.
FALLBACKS = {
    "user": {"username", "deviceid"},
    "poi": {"id", "location", "loc"},
    "count": {"checkins", "nvisits", "numvisits"},
    "name": {"title"},
    "category": _poi_attributes("categoryid", "catid"),
}
_ROLE_BY_SPELLING = {
    spelling: role
    for table in (FALLBACKS, SPELLINGS)
    for role, spellings in table.items()
    for spelling in spellings
}


def canonical(name: str) -> str:
    """Remove a name's case, punctuation, unit in brackets and RecBole `:type` suffix."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r":(token|float)(_seq)?\s*$|\((utc|deg\w*|°)\)|[\W_]", "", name) or name


def role_of(name: str) -> str | None:
    return _ROLE_BY_SPELLING.get(canonical(name))


def may_name_time(name: str) -> bool:
    return bool(
        re.search(r"time(?!zone)|date|epoch", canonical(name)) or re.search(r"_at$|At$", name)
    )
