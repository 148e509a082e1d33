"""Decide which column of a table plays each role: user, poi, lat, lon, time and so on."""

import re
from collections.abc import Sequence

import polars as pl

from geoie.data.reading.attributes import VAGUE_MARKERS, closed_flags
from geoie.data.reading.ids import as_text
from geoie.data.reading.names import SPELLINGS, canonical, matching, may_name_time, role_of
from geoie.data.reading.options import ReadOptions
from geoie.data.reading.table import LINE, PARSE_ERROR, Table
from geoie.data.reading.times import is_time_of_day, looks_like_times, parse_times
from geoie.errors import GeoIEError, suggestion

_SAMPLE_ROWS = 200
_IGNORED_WITH = {"categories": "category", "event": "rating"}
_FIRST_WINS = ("rating", "event", "opening_hours")
_START_TIME = "(visit|stay|checkin)?(start|begin|arriv|enter|entry).*"
_OTHER_TIME = "end.*|.*(finish|depart|left|leave|exit|checkout|last|prev|next|update|end[td]).*"
_NESTED = r"""(?s)^(\{\s*["'].*\}|\[\s*["'{\d].*\])$"""


def assign_roles(
    table: Table, roles: Sequence[str], required: Sequence[str], options: ReadOptions, prefix: str
) -> tuple[pl.DataFrame, dict[str, str]]:
    """Return the table's columns renamed to their roles, and the source's name for each role.

    `prefix` begins the keywords that error messages suggest: "poi_" for a table of POIs, whose
    other columns are returned too unless it also names users.
    """
    chosen = {role: _find_named(table, names, prefix) for role, names in options.chosen.items()}
    off = {
        role for role in roles if chosen.get(role, chosen.get(_IGNORED_WITH.get(role, ""))) == []
    }
    unused = [name for name in table.rows.columns if name not in (LINE, PARSE_ERROR)]
    unused = [name for name in unused if not any(name in names for names in chosen.values())]
    for role in roles:
        if role not in chosen:
            chosen[role] = [] if role in off else _detect(table, role, unused, options, prefix)
            unused = [name for name in unused if name not in chosen[role]]
    if missing := [role for role in required if not chosen[role]]:
        raise GeoIEError(describe_missing(table, missing, prefix))
    columns = {role: _column(table, role, chosen[role]) for role in roles if chosen[role]}
    names = {role: "+".join(chosen[role]) for role in columns}
    if prefix and not table.has("user", options):
        others = [name for name in unused if role_of(name) not in {*off, "geometry"}]
        columns |= {f"{name}_" if name in roles else name: table.rows[name] for name in others}
    errors = {PARSE_ERROR: table.rows[PARSE_ERROR]} if PARSE_ERROR in table.rows else {}
    return pl.DataFrame(columns | errors), names


def describe_missing(table: Table, roles: Sequence[str], prefix: str = "") -> str:
    found = ", ".join(repr(name[:30]) for name in table.header[:25]) or "none"
    example = "poi,name,lat,lon" if prefix else "user,poi,lat,lon"
    return (
        f"{table.label} has no column for {' or '.join(roles)}. Its columns are {found}.\n"
        f"Name yours with {prefix}columns={dict.fromkeys(roles, 'NAME')} or, if it has no header, "
        f"list them all, as in {prefix}format={example!r}."
    )


def _find_named(table: Table, names: Sequence[str], prefix: str) -> list[str]:
    """Find the columns that the caller named, ignoring case and punctuation if need be."""
    found = []
    for name in names:
        matches = matching(re.escape(canonical(name)), table.header)
        if name not in matches and len(matches) != 1:
            hint = suggestion(name, table.header) or f" It has {', '.join(table.header[:25])}."
            raise GeoIEError(f"{prefix}columns= names {name!r}, which {table.label} lacks.{hint}")
        found.append(name if name in matches else matches[0])
    return found


def _detect(
    table: Table, role: str, unused: list[str], options: ReadOptions, prefix: str
) -> list[str]:
    """Find the columns for a role. Several candidates with different values raise an error."""
    rows, has_users = table.rows, table.has("user", options)
    if has_users:  # in a table of visits, `id` is the visit's own id
        unused = [name for name in unused if canonical(name) != "id"]
    # Lazily, because compiling every pattern takes longer than reading a small file.
    tiers = (matching(pattern, unused) for pattern in SPELLINGS[role])
    if role == "closed":
        vague = [] if has_users else matching(VAGUE_MARKERS, unused)
        return next(tiers) + [name for name in vague if closed_flags([rows[name]]).any()]
    spare = role in ("user", "poi", "lat", "lon")  # an empty one is reported, and not replaced
    filled = (
        [n for n in tier if rows[n].null_count() < rows.height] or tier[:spare] for tier in tiers
    )
    names = next(filter(None, filled), [])
    if role == "time":
        names, joined = _time_columns(rows, names, unused)
        if joined:
            return names
    if role == "name" and has_users:  # beside `place_name`, `name` is the user's
        names = matching(".+name", names) or names
    # Of several ids, the source's own is better than a name, and that than a running number.
    if is_id := role in ("user", "poi"):
        names = matching(".*(id|key)|id.*", names) + matching("(?!.*i(nde|d)x).*", names) + names
    names = list(dict.fromkeys(names))
    if len(names) > 1 and role not in _FIRST_WINS and not _agree(rows[names], role, options):
        none = "." if is_id else f", or none with {prefix}columns={ {role: None} }"
        raise GeoIEError(
            f"In {table.label}, {', '.join(names)} could each be the {role}, and they differ.\n"
            f"Choose one, as in {prefix}columns={ {role: names[0]} }{none}"
        )
    return names[:1]


def _time_columns(
    rows: pl.DataFrame, named: list[str], unused: list[str]
) -> tuple[list[str], bool]:
    """Return the candidates for a visit's start, and whether they are a date and a time of day."""
    hinted = [name for name in unused if may_name_time(name) and not role_of(name)]
    starts = matching(_START_TIME, hinted)
    samples = {name: as_text(rows[name].drop_nulls().head(_SAMPLE_ROWS)) for name in named + hinted}
    clocks = [name for name in named + starts if is_time_of_day(samples[name])]
    dates = [name for name in named + starts if name not in clocks]
    if len(clocks) == len(dates) == 1 and "date" in canonical(dates[0]):
        return dates + clocks, True
    dated = [name for name in samples if looks_like_times(samples[name])]
    own = [name for name in dated if not matching(_OTHER_TIME, [name])]
    created = matching("createdat", named)  # a row may be created long after the visit
    if named == created:
        named = matching(_START_TIME, dated) or named or own or dated
    elif matching("(visit|check|event).*", [name for name in named if name in dated]):
        named = [name for name in named if name not in created]
    if len(zoned := matching("(?!.*local).*", named)) == 1 and matching(".*utc.*", zoned):
        return zoned, False
    return sorted(named, key=lambda name: name not in own), False


def _agree(columns: pl.DataFrame, role: str, options: ReadOptions) -> bool:
    """Return whether the columns hold the same values, or ids that pair one to one."""
    if role in ("user", "poi"):
        return all(column.n_unique() == columns.n_unique() for column in columns)
    first, *others = [as_text(column) for column in columns]
    if role == "time" and not all(first.equals(other) for other in others):
        first, *others = [parse_times(column, options.date_order)[0] for column in columns]
    return all(first.equals(other) for other in others)


def _is_nested(column: pl.Series) -> bool:
    if column.dtype.is_numeric():
        return False
    sample = as_text(column.head(_SAMPLE_ROWS))
    return 2 * sample.str.contains(_NESTED).sum() > sample.count()


def _column(table: Table, role: str, names: list[str]) -> pl.Series:
    """Return a role's values, with a date and a time of day joined."""
    first, *rest = [table.rows[name] for name in names]
    if role == "closed":
        return closed_flags([first, *rest])
    if role in ("user", "poi", "name") and _is_nested(first):
        raise GeoIEError(
            f"The column {first.name!r} of {table.label} holds lists or objects. "
            f"Give {role} as plain text or numbers."
        )
    if not rest:
        return first
    # Spreadsheets keep a date as its midnight, and a time of day on their day zero.
    day = as_text(first).str.replace(r"[T ]00:00:00(\.0+)?(\+00:00)?$", "")
    return day + " " + as_text(rest[0]).str.replace(r"^1899-12-3\d[T ]", "")
