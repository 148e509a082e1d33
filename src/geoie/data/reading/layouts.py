"""The published layouts that have no header, which are recognised by their cells' patterns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from geoie.errors import GeoIEError, suggestion

_CELL_PATTERNS = {
    "user": r"\S+",
    "poi": r"\S+",
    "lat": r"[-−+]?\d{1,3}([.,]\d+)?([eE][-+]?\d+)?",
    "time": r".*\d[-/. ].*\d:\d\d.*|\d{9,}([.,]\d*)?",
    "count": r"\d{1,8}([.,]0+)?",
    "utc_offset": r"-?\d{1,4}",
    "position": r"\S+, ?\S+",
    "clock": r"\d\d?:\d\d(:\d\d)?",
    "day": r"\d{1,5}",
    "country": r"[A-Z]{2}",
}
_CELL_PATTERNS["lon"] = _CELL_PATTERNS["lat"]


@dataclass(frozen=True)
class Layout:
    """The columns of a headerless file, in order."""

    name: str
    columns: list[str]

    def fits(self, row: Sequence[str]) -> bool:
        return len(row) == len(self.columns) and all(
            re.fullmatch(_CELL_PATTERNS.get(column, "(?s).*"), cell.strip()[:100])
            for column, cell in zip(self.columns, row, strict=True)
        )


VISIT_LAYOUTS = (
    Layout("snap", ["user", "time", "lat", "lon", "poi"]),
    Layout("tsmc", ["user", "poi", "category_id", "category", "lat", "lon", "utc_offset", "time"]),
    Layout("foursquare-global", ["user", "poi", "time", "utc_offset"]),
    Layout("yuan", ["user", "poi", "position", "clock", "day"]),
    Layout("liu", ["user", "poi", "count"]),
    Layout("liu", ["user", "poi", "time"]),
)
POI_LAYOUTS = (
    Layout("liu", ["poi", "lat", "lon"]),
    Layout("snap", ["poi", "name", "lat", "lon"]),
    Layout("foursquare-global", ["poi", "lat", "lon", "category", "country"]),
)
LIU_CATEGORIES = Layout("liu", ["poi", "category"])

# What each value of `format` is stored as.
FORMATS = {
    **dict.fromkeys(("csv", "tsv", "recbole"), "text"),
    **dict.fromkeys((layout.name for layout in VISIT_LAYOUTS), "text"),
    **dict.fromkeys(("jsonl", "geojson", "yelp"), "jsonl"),
    "parquet": "parquet",
    "xlsx": "xlsx",
}


def storage_of(format: str) -> str:
    """Return the kind of file that a value of `format` implies."""
    if "," in format:
        return "text"
    if format not in FORMATS:
        raise GeoIEError(
            f"Unknown format {format!r}.{suggestion(format, FORMATS)} format= takes "
            f"{', '.join(FORMATS)}, or the columns in order, such as user,poi,lat,lon."
        )
    return FORMATS[format]


def likely_layouts(label: str, only_pois: bool) -> list[Layout]:
    """Return the layouts to try on a file, the likeliest first."""
    if "poi_categories" in label.lower():
        return [LIU_CATEGORIES]
    if only_pois or "poi_coos" in label.lower():
        return [*POI_LAYOUTS, *VISIT_LAYOUTS]
    return [*VISIT_LAYOUTS, *POI_LAYOUTS]


def forced_layouts(format: str | None) -> list[Layout]:
    """Return the layouts that a value of `format` names or spells out."""
    if format and "," in format:
        return [Layout("named columns", [name.strip() for name in format.split(",")])]
    return [
        layout for layout in (*VISIT_LAYOUTS, *POI_LAYOUTS, LIU_CATEGORIES) if layout.name == format
    ]


def recognise(rows: Sequence[Sequence[str]], layouts: Sequence[Layout]) -> Layout | None:
    """Return the first layout that fits at least half of the rows.

    No layout fits if the first row has no number, because that row may be a header with unknown
    names, above columns that mean something else.
    """
    for layout in layouts:
        fits = [layout.fits(row) for row in rows if len(row) > 1]
        first = next((row for row in rows if len(row) == len(layout.columns)), None)
        if (
            first
            and 2 * sum(fits) >= len(fits)
            and any(re.match(r"\s*[-−+]?\d", cell) for cell in first)
        ):
            return layout
    return None
