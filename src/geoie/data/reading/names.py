"""The column names that are recognised for each role."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

_USER = "(user|customer|visitor|person|member)"
_POI = "(poi|venue|place|location|loc|spot|business|item|store)"
_ID = "(id|idx|index|key|uuid)"
_TIME = "(time|timestamp|datetime|date|ts)"
_LAT, _LON = "(lat|latitude)", "(lon|lng|long|longitude)"
_POINT = "(geo|geometry|point|position|coordinates|coords?)"
POI_IDS = f"(?!loc(ation)?$){_POI}{_ID}?|id{_POI}|pid|vid|gmapid"
FOREIGN_IDS = f"(fsq|foursquare|google|osm|overture|yelp){_POI}?id"

# Patterns of canonical names. A role's later patterns count only if no column fits an earlier one.
SPELLINGS = {
    "user": (f"{_USER}{_ID}?|id{_USER}|uid", "username|deviceid"),
    "poi": (POI_IDS, "id", FOREIGN_IDS, "location|loc"),
    "lat": (f"{_POI}?{_LAT}", f"({_POI}|{_POINT})+{_LAT}"),
    "lon": (f"{_POI}?{_LON}", f"({_POI}|{_POINT})+{_LON}"),
    "geometry": (
        f"{_POI}?((the|wkb|wkt)?geom(etry)?|geog(raphy)?|wk[bt]|geojson|shape|geolocation"
        f"|(geo)?{_POINT}|{_LAT}{_LON}|{_LON}{_LAT})",
        f"{_POI}?location",
    ),
    "time": (
        f"(checkin|visit|event|utc|local|unix)?{_TIME}|{_TIME}utc"
        "|(created|visited|checkedin|checkin)at|epoch|unixm?s",
    ),
    "utc_offset": ("(utc|gmt|tz|timezone)offset(min|minutes)?",),
    "count": (
        "(visit|checkin)?count|visits|clicktimes|freq|frequency",
        "checkins|nvisits|numvisits",
    ),
    "rating": (
        "disliked|(user|review|my)(rating|stars|score)",
        "(star)?rating|stars",
        "score|liked|thumbs?(up)?|feedback",
    ),
    "event": ("(event|action|interaction|feedback)type", "event(name)?|action|interaction", "type"),
    "name": ("displaynametext", f"{_POI}?name", "namesprimary", "title"),
    "category": (
        f"{_POI}?(category(name)?|cat)",
        f"{_POI}?(catname|(main|primary)category)|categories(primary|main)",
        f"({_POI}|fsq)?(categories|category(labels?|names))",
        "taxonomyprimary|primarytype|amenity|fclass",
        "basiccategory|types",
        f"{_POI}?(category|cat)id",
    ),
    "categories": (
        f"({_POI}|fsq)?(categories(alternate)?|category(labels|names))",
        "taxonomyhierarchy",
    ),
    "closed": ("(is)?(permanently)?closed|dateclosed|isopen|(business|operating)status",),
    "opening_hours": ("(opening|open|business|operating)hours", "hours|openingtimes"),
    "split": ("(?!)",),  # never guessed: a column of that name may be an A/B test's
}
_ROLES = re.compile("|".join(f"(?P<{role}>{'|'.join(each)})" for role, each in SPELLINGS.items()))


@lru_cache(4096)  # finding a header asks about the same cells many times
def canonical(name: str) -> str:
    """Remove a name's case, punctuation, unit in brackets, and RecBole's or MongoDB's type."""
    name = unicodedata.normalize("NFKC", name).casefold()
    kind = r"(:(token|float)(_seq)?|\.\$oid)\s*$"
    return re.sub(rf"{kind}|\((utc|deg\w*|°)\)|[\W_]", "", name) or name


def matching(pattern: str, names: Sequence[str]) -> list[str]:
    return [name for name in names if re.fullmatch(pattern, canonical(name))]


@lru_cache(4096)
def role_of(name: str) -> str | None:
    match = _ROLES.fullmatch(canonical(name))
    return match.lastgroup if match else None


def may_name_time(name: str) -> bool:
    words = r"time(?!zone)|date|epoch|^(checkin|start|begin|arrival)$"
    return bool(re.search(words, canonical(name)) or re.search(r"_at$|At$", name))
