"""The names that people give to the columns we need."""

import re
import unicodedata


def _ids(*things: str) -> set[str]:
    endings = ("", "id", "idx", "index", "key", "uuid")
    return {thing + end for thing in things for end in endings} | {f"id{thing}" for thing in things}


def _of_place(*properties: str) -> set[str]:
    return {place + name for place in ("", *_PLACES) for name in properties}


_PLACES = ("poi", "venue", "place", "location", "loc", "spot", "business", "item", "store")
_MOMENTS = ("time", "timestamp", "datetime", "date", "ts")
_EVENTS = ("", "checkin", "visit", "event", "utc", "local", "unix")
_ZONES = ("utc", "gmt", "tz", "timezone")

SPELLINGS = {
    "user": _ids("user", "customer", "visitor", "person", "member") | {"uid"},
    "poi": (_ids(*_PLACES) | {"pid", "vid", "gmapid"}) - {"location", "loc"},
    "lat": _of_place("lat", "latitude"),
    "lon": _of_place("lon", "lng", "long", "longitude"),
    "time": {event + moment for event in _EVENTS for moment in _MOMENTS}
    | {moment + "utc" for moment in _MOMENTS}
    | {"createdat", "visitedat", "checkedinat", "checkinat", "epoch", "unixs", "unixms"},
    "utc_offset": {zone + "offset" + unit for zone in _ZONES for unit in ("", "min", "minutes")},
    "count": {"count", "visits", "visitcount", "checkincount", "clicktimes", "frequency", "freq"},
    "name": _of_place("name"),
    "category": _of_place("category", "categoryname", "categories", "cat"),
}
ROLES = tuple(SPELLINGS)
# Used only where no column has one of the spellings above.
SECOND_CHOICES = {
    "user": {"username", "deviceid"},
    "poi": {"id", "location", "loc"},
    "count": {"checkins", "nvisits", "numvisits"},
    "name": {"title"},
    "category": _of_place("categoryid", "catid"),
}
_ROLE_BY_SPELLING = {
    spelling: role
    for table in (SECOND_CHOICES, SPELLINGS)
    for role, spellings in table.items()
    for spelling in spellings
}


def plain(name: str) -> str:
    """Without case, punctuation, a unit in brackets or RecBole's `:type`."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r":(token|float)(_seq)?\s*$|\((utc|deg\w*|°)\)|[\W_]", "", name) or name


def role_of(name: str) -> str | None:
    return _ROLE_BY_SPELLING.get(plain(name))


def hints_at_time(name: str) -> bool:
    return bool(re.search(r"time(?!zone)|date|epoch", plain(name)) or re.search(r"_at$|At$", name))
