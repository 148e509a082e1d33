"""Decide which column of a table plays each role: user, poi, lat, lon, time and so on."""

from collections.abc import Sequence

import polars as pl

from geoie.data.reading.ids import as_text, is_scalar
from geoie.data.reading.names import FALLBACKS, SPELLINGS, canonical, may_name_time
from geoie.data.reading.options import ReadOptions
from geoie.data.reading.table import PARSE_ERROR, Table
from geoie.data.reading.times import is_time_of_day, looks_like_times, parse_times
from geoie.errors import GeoIEError, suggestion

_SAMPLE_ROWS = 200
_FORMAT_EXAMPLES = {
    "--column": "--format user,poi,lat,lon",
    "--poi-column": "--poi-format poi,name,lat,lon",
}


def assign_roles(
    table: Table, roles: Sequence[str], required: Sequence[str], options: ReadOptions, flag: str
) -> tuple[pl.DataFrame, dict[str, str]]:
    """Return the table's columns renamed to their roles, and the source's name for each role.

    `flag` is the command-line option that error messages suggest.
    """
    chosen = {role: _find_named(table, names, flag) for role, names in options.chosen.items()}
    taken = {name for names in chosen.values() for name in names}
    unused = [name for name in table.header if name in table.rows and name not in taken]
    for role in roles:
        if role not in chosen:
            chosen[role] = _detect(table, role, unused, role in required, options, flag)
    if missing := [role for role in required if not chosen[role]]:
        raise GeoIEError(describe_missing(table, missing, flag))
    columns = {role: _column(table, role, chosen[role]) for role in roles if chosen[role]}
    errors = {PARSE_ERROR: table.rows[PARSE_ERROR]} if PARSE_ERROR in table.rows else {}
    return pl.DataFrame(columns | errors), {role: "+".join(chosen[role]) for role in columns}


def describe_missing(table: Table, roles: Sequence[str], flag: str) -> str:
    found = ", ".join(repr(name[:30]) for name in table.header[:25]) or "none"
    return (
        f"{table.label} has no column for {' or '.join(roles)}. Its columns are {found}.\n"
        f"Name yours with {flag} {roles[0]}=NAME or, if it has no header, "
        f"list them all, as in {_FORMAT_EXAMPLES[flag]}."
    )


def present_columns(options: ReadOptions, table: Table) -> dict[str, str | None]:
    """Return the entries of `options.columns` whose columns this table has."""
    known = {canonical(name) for name in table.header}
    return {
        role: name
        for role, name in (options.columns or {}).items()
        if all(canonical(each) in known for each in options.chosen[role])
    }


def _find_named(table: Table, names: Sequence[str], flag: str) -> list[str]:
    """Find the columns that the caller named, ignoring case and punctuation if need be."""
    found = []
    for name in names:
        matches = [each for each in table.header if canonical(each) == canonical(name)]
        if name not in matches and len(matches) != 1:
            hint = suggestion(name, table.header) or f" It has {', '.join(table.header[:25])}."
            raise GeoIEError(f"{flag} names {name!r}, which {table.label} does not have.{hint}")
        found.append(name if name in matches else matches[0])
    return found


def _detect(
    table: Table, role: str, unused: list[str], required: bool, options: ReadOptions, flag: str
) -> list[str]:
    """Find the column for a role by its name and, for times, by its content too.

    The result is empty, one name, or the names of a date and a time of day. Several candidates with
    different values raise an error.
    """
    rows = table.rows
    names = [name for name in unused if canonical(name) in SPELLINGS[role]]
    names = names or [name for name in unused if canonical(name) in FALLBACKS.get(role, ())]
    if table.has("user", options):  # in a table of visits, `id` is the visit's own id
        names = [name for name in names if canonical(name) != "id"]
    filled = [name for name in names if rows[name].null_count() < rows.height]
    names = filled or (names[:1] if required or role in ("lat", "lon") else [])
    listed = names
    if role == "time":
        samples = {
            name: as_text(rows[name].drop_nulls().head(_SAMPLE_ROWS))
            for name in unused
            if (may_name_time(name) or name in names) and is_scalar(rows[name])
        }
        hinted = [name for name, sample in samples.items() if looks_like_times(sample)]
        clocks = [name for name in names if name in samples and is_time_of_day(samples[name])]
        dates = [name for name in names if name not in clocks]
        if len(clocks) == len(dates) == 1 and "date" in canonical(dates[0]):
            return dates + clocks
        names = names or hinted
        listed = [name for name in unused if name in names or name in hinted]
    if len(names) > 1 and not _same_values([rows[name] for name in names], role, options):
        raise GeoIEError(
            f"In {table.label}, {', '.join(listed)} could each be the {role}, and they differ.\n"
            f"Choose one, as in {flag} {role}={listed[-1]}"
            + ("." if required else f", or none with {flag} {role}=")
        )
    return names[:1]


def _same_values(columns: list[pl.Series], role: str, options: ReadOptions) -> bool:
    if not all(map(is_scalar, columns)):
        return False
    first, *others = [as_text(column) for column in columns]
    if all(first.equals(other) for other in others):
        return True
    if role != "time":
        return False
    first, *others = [parse_times(column, options.date_order)[0] for column in columns]
    return all(first.equals(other) for other in others)


def _column(table: Table, role: str, names: list[str]) -> pl.Series:
    """Return a role's values. Lists of categories are reduced, and a date and time joined."""
    first, *clock = [table.rows[name] for name in names]
    if role == "category" and first.dtype == pl.List(pl.String):
        return _most_common_category(first)
    if not is_scalar(first):
        raise GeoIEError(
            f"The column {first.name!r} of {table.label} holds {first.dtype.base_type()} values. "
            f"Give {role} as plain text or numbers."
        )
    if role == "category" and canonical(first.name).endswith("categories"):
        return _most_common_category(_split(first))
    if not clock:
        return first
    # Spreadsheets keep a date as its midnight, and a time of day on their day zero.
    day = as_text(first).str.replace(r"[T ]00:00:00(\.0+)?(\+00:00)?$", "")
    return day + " " + as_text(clock[0]).str.replace(r"^1899-12-3\d[T ]", "")


def _split(column: pl.Series) -> pl.Series:
    return as_text(column).str.replace_all(r'^\[|"|\]$', "").str.split(",")


def _most_common_category(lists: pl.Series) -> pl.Series:
    """Pick from each list the category that most rows share: Restaurants rather than Tacos."""
    frame = lists.to_frame("value").with_row_index().explode("value", empty_as_null=True)
    frame = frame.with_columns(pl.col("value").str.strip_chars())
    ranked = frame.sort("index", -pl.len().over("value").cast(pl.Int64), "value")
    return ranked.unique("index", keep="first", maintain_order=True)["value"]
