"""Turn raw tables into `Visits` and a table of POIs, and record the rows that are skipped."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from geoie.data.catalogue import Catalogue
from geoie.data.reading.feedback import read_events, read_ratings
from geoie.data.reading.ids import MISSING, EncodedColumn, as_text
from geoie.data.reading.names import SPELLINGS, canonical
from geoie.data.reading.numbers import parse_counts, parse_floats
from geoie.data.reading.options import ReadOptions
from geoie.data.reading.pois import DETAILS, add_details, place_pois
from geoie.data.reading.roles import describe_missing
from geoie.data.reading.rows import MAX_COUNT, RawRows
from geoie.data.reading.sources import SourceTables, part_named
from geoie.data.reading.table import Table
from geoie.data.reading.times import parse_times
from geoie.data.report import ReadingReport, counted
from geoie.data.sorting import sorted_order, take
from geoie.data.visits import SORT_KEYS, UTC_ONLY, Visits, valid_offsets
from geoie.errors import GeoIEError

UNKNOWN_POI = "POI not in the POI table"
DUPLICATE = "duplicate"
# The advice to give when most rows are skipped, by a phrase in the commonest reason.
_HINTS = {
    "invalid time": "Choose a column with columns={'time': 'NAME'}, or columns={'time': None}.",
    "invalid count": "Choose a column with columns={'count': 'NAME'}, or columns={'count': None}.",
    "invalid split": "A split column holds the words train, validation (or val or dev) and test.",
    UNKNOWN_POI: "Check that the POI table belongs to these visits and spells ids in the same way.",
    "rounded": "A spreadsheet or a float has dropped digits. Export the ids again, as text.",
    "fields": "Put quotes around values that hold the separator, decimal commas included.",
    "": "Check the columns, and name them with columns= if need be. Positions must be in degrees.",
}


def clean_pois(found: SourceTables, options: ReadOptions, report: ReadingReport) -> pl.DataFrame:
    """Return one row for each POI, sorted by id: poi, lat, lon and all else that is known."""
    tables, required = found.pois or found.others[:1], ("poi", "lat", "lon")
    users = ["user"] if tables[0].has("user", options) else []  # `name` may be theirs
    rows = RawRows(tables, (*required, *DETAILS, *users), required, options, report, "poi_")
    (pois,) = rows.ids("poi")
    table = add_details(place_pois(rows, pois)[0], rows, pois)
    rows.require_most_valid(_HINTS)
    if found.categories:
        roles = ("poi", "category")
        rows = RawRows(found.categories, roles, roles, ReadOptions(), report, "poi_")
        table = add_details(table, rows, rows.ids("poi")[0])
    return table


def clean_visits(
    found: SourceTables, poi_table: pl.DataFrame | None, options: ReadOptions, report: ReadingReport
) -> Visits:
    """Build `Visits` from the tables of visits. `poi_table` is a result of `clean_pois`."""
    roles = [role for role in SPELLINGS if role != "geometry"]
    rows = RawRows(found.timed or found.visits, roles, ("user", "poi"), options, report)
    report.layout, report.columns = rows.tables[0].layout, rows.names
    if poi_table is None:
        _check_positions_exist(rows)
    negative = read_events(rows)
    users, pois = rows.ids("user", "poi")
    columns = _times_and_counts(rows)
    if "split" in rows:
        words = as_text(rows.raw["split"])
        meanings = {word: part_named(word) for word in words.drop_nulls().unique()}
        named = words.replace_strict(meanings, default=None, return_dtype=pl.Int8)
        rows.skip("invalid split", named.is_null().to_numpy(), "split")
        columns["part"] = named.fill_null(0).to_numpy()
    elif found.timed:
        columns["part"] = _parts_by_pair(found.visits, rows, users, pois)
    elif (parts := rows.parts) is not None:
        columns["part"] = parts
    table, poi = _resolve_pois(rows, pois, poi_table)
    if np.any(disliked := negative | read_ratings(rows)):
        columns["disliked"] = np.asarray(disliked)
    users = users.filter(rows.keep)
    columns = _sort_and_dedupe(rows, columns | {"user": users.codes, "poi": poi})
    columns.setdefault("count", np.ones(len(columns["user"]), np.float32))
    return Visits(users.labels.alias("user"), Catalogue(table), report=report, **columns)


def _sort_and_dedupe(rows: RawRows, columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Sort the kept rows and, if they have times, drop the duplicates."""
    # Skipped rows have the user MISSING, so they come first.
    order = sorted_order([columns[name] for name in SORT_KEYS if name in columns])
    order = order[len(order) - np.count_nonzero(rows.keep) :]
    columns = {name: take(column, order) for name, column in columns.items()}
    if "time" not in columns or not len(duplicates := _duplicate_rows(columns)):
        return columns
    rows.record(DUPLICATE, np.sort(order[duplicates]))
    kept = {name: np.delete(column, duplicates) for name, column in columns.items()}
    if "utc_offset" in kept:  # keep the highest: it is a real offset if any is, in any row order
        originals = duplicates - np.arange(len(duplicates)) - 1
        np.maximum.at(kept["utc_offset"], originals, columns["utc_offset"][duplicates])
    return kept


def _check_positions_exist(rows: RawRows) -> None:
    missing = [role for role in ("lat", "lon") if role not in rows]
    if len(missing) == 1:
        raise GeoIEError(describe_missing(rows.tables[0], missing))
    if missing:
        raise GeoIEError(
            f"{rows.label} has no coordinates among {', '.join(rows.tables[0].header[:25])}.\n"
            "Give pois='FILE', or name the columns with columns={'lat': 'NAME', 'lon': 'NAME'}."
        )


def _times_and_counts(rows: RawRows) -> dict[str, np.ndarray]:
    """Parse the times, UTC offsets and counts, and skip the rows where they are invalid."""
    columns = {}
    if "time" in rows:
        times, offsets = parse_times(rows.raw["time"], rows.options.date_order)
        rows.skip("invalid time", times.is_null().to_numpy(), "time")
        columns["time"] = times.fill_null(times.max() or 0).to_numpy()
        if "utc_offset" in rows:
            offsets = valid_offsets(parse_floats(rows.raw["utc_offset"]), offsets)
        if np.any(offsets != UTC_ONLY):
            columns["utc_offset"] = np.full(len(times), offsets, np.int16)
    if "count" in rows:
        columns["count"] = counts = parse_counts(rows.raw, rows.options.decimal)
        rows.skip("invalid count", ~((counts > 0) & (counts <= MAX_COUNT)), "count")
        rows.report.notes += _count_warnings(counts, rows)
    return columns


def _count_warnings(counts: np.ndarray, rows: RawRows) -> Iterator[str]:
    """Yield a warning for each sign that the count column does not count visits."""
    name, hint = rows.names["count"], "To take each row as one visit, give columns={'count': None}"
    if "time" in rows and canonical(name) != "count" and "count" not in rows.options.chosen:
        yield f"Took {name} as each row's number of visits, not as a POI's total. {hint}"
    # In real visits, once is more common than any other number of times.
    once, four_times = np.count_nonzero(counts == 1), np.count_nonzero(counts == 4)
    if four_times > max(2 * int(once), len(counts) // 10, 20):
        yield f"The counts look like star ratings: 4 is far more common than 1. {hint}"


def _resolve_pois(
    rows: RawRows, pois: EncodedColumn, poi_table: pl.DataFrame | None
) -> tuple[pl.DataFrame, np.ndarray]:
    """Return the catalogue's table and, for each visit, the row of its POI in that table.

    The POI table takes precedence. A POI that it lacks is added if the visits give its position,
    and otherwise those visits are skipped.
    """
    if poi_table is None:
        table, pois = place_pois(rows, pois)
    else:
        table, absent = poi_table, pois.indices_in(poi_table["poi"]) == MISSING
        _check_id_formats(pois.labels, poi_table["poi"])
        if "lat" in rows and "lon" in rows and absent.any():
            if len(added := place_pois(rows, pois, absent)[0]):
                table = pl.concat([poi_table, added], how="diagonal").sort("poi")
                rows.report.notes.append(
                    f"Placed {counted(len(added), 'POI')} that the POI table lacks by the visits."
                )
        else:
            rows.skip(UNKNOWN_POI, absent, "poi")
    rows.require_most_valid(_HINTS)
    table = add_details(table, rows, pois)
    return table, pois.indices_in(table["poi"])


def _check_id_formats(visited: pl.Series, listed: pl.Series) -> None:
    """Refuse ids that mostly match those of the POI table only in another format, as 1.0 and 1."""
    absent = visited.filter(~visited.is_in(listed.implode()))
    if 2 * len(absent) <= len(visited):
        return
    plain = pl.first().str.to_lowercase().str.replace_all(r"^0+|\.0+$|[-,\s]", "").alias("plain")
    ours, theirs = (ids.to_frame("id").with_columns(plain) for ids in (absent, listed))
    if 2 * len(pairs := ours.join(theirs, "plain", maintain_order="left")) > len(absent):
        raise GeoIEError(
            f"The visits' POI {pairs['id'][0]!r} and the POI table's {pairs['id_right'][0]!r} "
            "differ only in format. Ids are compared as text, so export both in the same way."
        )


def _parts_by_pair(
    split: Sequence[Table], rows: RawRows, users: EncodedColumn, pois: EncodedColumn
) -> np.ndarray:
    """Assign each timed check-in to the earliest part of the split that lists its user and POI.

    Liu et al. publish a split of (user, POI) pairs, and the check-ins in a separate file.
    """
    pair = ("user", "poi")
    listed = RawRows(split, pair, pair, ReadOptions(), ReadingReport())
    split_users, split_pois = listed.ids(*pair)
    user, poi = split_users.indices_in(users.labels), split_pois.indices_in(pois.labels)
    parts = pl.DataFrame({"user": user, "poi": poi, "part": listed.parts})
    part = pl.DataFrame({"user": users.codes, "poi": pois.codes}).join(
        parts.group_by(pair).min(), on=pair, how="left", maintain_order="left"
    )["part"]
    rows.skip("not in the published split", part.is_null().to_numpy())
    return part.fill_null(0).to_numpy()


def _duplicate_rows(columns: dict[str, np.ndarray]) -> np.ndarray:
    """Return the indices of the sorted rows that equal the previous row in every sort key."""
    rows = np.flatnonzero(columns["time"][1:] == columns["time"][:-1]) + 1
    for name in columns.keys() & SORT_KEYS:
        rows = rows[columns[name][rows] == columns[name][rows - 1]]
    return rows
