"""Turn raw tables into `Visits` and a table of POIs, and record the rows that are skipped."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from geoie.data.catalogue import Catalogue
from geoie.data.reading.ids import MISSING, EncodedColumn
from geoie.data.reading.names import ROLES, canonical
from geoie.data.reading.numbers import parse_counts, parse_floats
from geoie.data.reading.options import ReadOptions
from geoie.data.reading.pois import DETAILS, build_poi_table, detail_columns, read_positions
from geoie.data.reading.roles import describe_missing
from geoie.data.reading.rows import MAX_COUNT, RawRows
from geoie.data.reading.sources import SourceTables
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
    "invalid time": "Name the right column with --column time=NAME, or none with --column time=",
    "invalid count": "Name the right column with --column count=NAME, or none with --column count=",
    UNKNOWN_POI: "Check that --pois belongs to these visits and spells ids in the same way.",
    "rounded": "A spreadsheet or a float has dropped digits. Export the ids again, as text.",
    "fields": "Put quotes around values that hold the separator, decimal commas included.",
    "": "Check the columns (--column OURS=YOURS). Positions must be in decimal degrees.",
}


def clean_pois(found: SourceTables, options: ReadOptions, report: ReadingReport) -> pl.DataFrame:
    """Return one row for each POI, sorted by id: poi, lat, lon and any name and category."""
    roles = ("poi", "lat", "lon")
    rows = RawRows(found.pois or found.others[:1], (*roles, *DETAILS), roles, options, report, True)
    (pois,) = rows.ids("poi")
    lat, lon = read_positions(rows)
    rows.require_most_valid(_HINTS)
    table = build_poi_table(rows, pois.filter(rows.keep), lat, lon)
    if found.categories:
        category_roles = ("poi", "category")
        rows = RawRows(
            found.categories, category_roles, category_roles, ReadOptions(), report, True
        )
        table = _fill_details(table, rows, rows.ids("poi")[0])
    return table


def clean_visits(
    found: SourceTables, poi_table: pl.DataFrame | None, options: ReadOptions, report: ReadingReport
) -> Visits:
    """Build `Visits` from the tables of visits. `poi_table` is a result of `clean_pois`."""
    rows = RawRows(found.timed or found.visits, ROLES, ("user", "poi"), options, report)
    report.layout, report.columns = rows.tables[0].layout, rows.names
    if poi_table is None:
        _check_positions_exist(rows)
    users, pois = rows.ids("user", "poi")
    columns = _times_and_counts(rows)
    if found.timed:
        columns["part"] = _parts_by_pair(found.visits, rows, users, pois)
    elif (parts := rows.parts) is not None:
        columns["part"] = parts
    table, poi = _resolve_pois(rows, pois, poi_table)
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
        raise GeoIEError(describe_missing(rows.tables[0], missing, "--column"))
    if missing:
        raise GeoIEError(
            f"{rows.label} has no coordinates. Give a table of POIs with --pois FILE, "
            "or name the columns with --column lat=NAME --column lon=NAME."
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
    name, hint = rows.names["count"], "To take each row as one visit, give --column count="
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
        lat, lon = read_positions(rows)
        rows.require_most_valid(_HINTS)
        pois = pois.filter(rows.keep)
        return build_poi_table(rows, pois, lat, lon), pois.codes
    absent = pois.indices_in(poi_table["poi"]) == MISSING
    table = poi_table
    if "lat" in rows and "lon" in rows:
        rows.skip(UNKNOWN_POI, absent & rows.raw["lat"].is_null().to_numpy(), "poi")
        lat, lon = read_positions(rows, absent)
        if (new := absent & rows.keep).any():
            added = build_poi_table(rows, pois.filter(new), lat, lon)
            table = pl.concat([poi_table, added], how="diagonal").sort("poi")
            rows.report.notes.append(
                f"Placed {counted(len(added), 'POI')} that the POI table lacks by the visits."
            )
    else:
        rows.skip(UNKNOWN_POI, absent, "poi")
    rows.require_most_valid(_HINTS)
    table = _fill_details(table, rows, pois, ~absent)
    return table, pois.indices_in(table["poi"])


def _fill_details(
    table: pl.DataFrame, rows: RawRows, pois: EncodedColumn, mask: np.ndarray | bool = True
) -> pl.DataFrame:
    """Fill the names and categories that `table` lacks from the kept rows within `mask`."""
    if not any(role in rows for role in DETAILS):
        return table
    kept = pois.filter(rows.keep & mask)
    details = pl.DataFrame([kept.labels.alias("poi"), *detail_columns(rows, kept)])
    aligned = table.select("poi").join(details, on="poi", how="left", maintain_order="left")
    filled = {
        role: pl.coalesce(frame[role] for frame in (table, aligned) if role in frame)
        for role in DETAILS
        if role in table or role in aligned
    }
    return table.select("poi", "lat", "lon", **filled)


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
