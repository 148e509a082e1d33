"""From raw tables to `Visits` and a catalogue."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from geoie.data.catalogue import Catalogue
from geoie.data.reading.ids import MISSING, Coded
from geoie.data.reading.names import ROLES, plain
from geoie.data.reading.numbers import parse_counts, parse_degrees
from geoie.data.reading.options import Options
from geoie.data.reading.pois import DETAILS, describe_details, describe_places, read_positions
from geoie.data.reading.roles import missing_columns
from geoie.data.reading.rows import MAX_COUNT, Rows
from geoie.data.reading.sources import Found
from geoie.data.reading.table import Table
from geoie.data.reading.times import parse_times
from geoie.data.report import ReadingReport, counted
from geoie.data.sorting import sorted_order, take
from geoie.data.visits import SORT_KEYS, UTC_ONLY, Visits, valid_offsets
from geoie.errors import GeoIEError

UNKNOWN_POI = "POI not in the POI table"
DUPLICATE = "duplicate"
_MENDS = {
    "invalid time": "Name the right column with --column time=NAME, or none with --column time=",
    "invalid count": "Name the right column with --column count=NAME, or none with --column count=",
    UNKNOWN_POI: "Check that --pois belongs to these visits and spells ids in the same way.",
    "rounded": "A spreadsheet or a float has dropped digits. Export the ids again, as text.",
    "fields": "Put quotes around values that hold the separator, decimal commas included.",
    "": "Check the columns (--column OURS=YOURS). Positions must be in decimal degrees.",
}


def clean_pois(found: Found, options: Options, report: ReadingReport) -> pl.DataFrame:
    roles = ("poi", "lat", "lon")
    rows = Rows(found.pois or found.others[:1], (*roles, *DETAILS), roles, options, report, True)
    (pois,) = rows.ids("poi")
    lat, lon = read_positions(rows)
    rows.check_enough_left(_MENDS)
    table = describe_places(rows, pois.only(rows.keep), lat, lon)
    if found.categories:
        roles_there = ("poi", "category")
        rows = Rows(found.categories, roles_there, roles_there, Options(), report, True)
        table = _with_details(table, rows, rows.ids("poi")[0])
    return table


def clean_visits(
    found: Found, known: pl.DataFrame | None, options: Options, report: ReadingReport
) -> Visits:
    rows = Rows(found.timed or found.visits, ROLES, ("user", "poi"), options, report)
    report.layout, report.columns = rows.tables[0].layout, rows.names
    _check_positions_exist(rows, known)
    users, pois = rows.ids("user", "poi")
    columns = _measures(rows)
    if found.timed:
        columns["part"] = _parts_by_pair(found.visits, rows, users, pois)
    elif (parts := rows.parts) is not None:
        columns["part"] = parts
    table, poi = _locate(rows, pois, known)
    users = users.only(rows.keep)
    columns = _in_order(rows, columns | {"user": users.codes, "poi": poi})
    columns.setdefault("count", np.ones(len(columns["user"]), np.float32))
    return Visits(users.labels.alias("user"), Catalogue(table), report=report, **columns)


def _in_order(rows: Rows, columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The kept rows, sorted, without exact copies of timed ones."""
    # Skipped rows have the user MISSING, so they come first.
    order = sorted_order([columns[name] for name in SORT_KEYS if name in columns])
    order = order[len(order) - np.count_nonzero(rows.keep) :]
    columns = {name: take(column, order) for name, column in columns.items()}
    if "time" not in columns or not len(copies := _copies(columns)):
        return columns
    rows.record(DUPLICATE, np.sort(order[copies]))
    kept = {name: np.delete(column, copies) for name, column in columns.items()}
    if "utc_offset" in kept:  # the highest wins: it is a real one if any is, in any row order
        originals = copies - np.arange(len(copies)) - 1
        np.maximum.at(kept["utc_offset"], originals, columns["utc_offset"][copies])
    return kept


def _check_positions_exist(rows: Rows, known: pl.DataFrame | None) -> None:
    missing = [role for role in ("lat", "lon") if role not in rows]
    if known is None and len(missing) == 1:
        raise GeoIEError(missing_columns(rows.tables[0], missing, "--column"))
    if known is None and missing:
        raise GeoIEError(
            f"{rows.label} has no coordinates. Give a table of POIs with --pois FILE, "
            "or name the columns with --column lat=NAME --column lon=NAME."
        )


def _measures(rows: Rows) -> dict[str, np.ndarray]:
    columns = {}
    if "time" in rows:
        times, offsets = parse_times(rows.raw["time"], rows.options.date_order)
        rows.skip("invalid time", times.is_null().to_numpy(), "time")
        columns["time"] = times.fill_null(times.max() or 0).to_numpy()
        if "utc_offset" in rows:
            offsets = valid_offsets(parse_degrees(rows.raw["utc_offset"]), offsets)
        if np.any(offsets != UTC_ONLY):
            columns["utc_offset"] = np.full(len(times), offsets, np.int16)
    if "count" in rows:
        columns["count"] = counts = parse_counts(rows.raw, rows.options.decimal)
        rows.skip("invalid count", ~((counts > 0) & (counts <= MAX_COUNT)), "count")
        rows.report.notes += _doubts_about(counts, rows)
    return columns


def _doubts_about(counts: np.ndarray, rows: Rows) -> Iterator[str]:
    name, mend = rows.names["count"], "To take each row as one visit, give --column count="
    if "time" in rows and plain(name) != "count" and "count" not in rows.options.chosen:
        yield f"Took {name} as each row's number of visits, not as a POI's total. {mend}"
    # In real visits, once is more common than any other number of times.
    once, four_times = np.count_nonzero(counts == 1), np.count_nonzero(counts == 4)
    if four_times > max(2 * int(once), len(counts) // 10, 20):
        yield f"The counts look like star ratings: 4 is far more common than 1. {mend}"


def _locate(rows: Rows, pois: Coded, known: pl.DataFrame | None) -> tuple[pl.DataFrame, np.ndarray]:
    """The catalogue's table and each row's place in it. A POI table overrides the visits."""
    if known is None:
        lat, lon = read_positions(rows)
        rows.check_enough_left(_MENDS)
        pois = pois.only(rows.keep)
        return describe_places(rows, pois, lat, lon), pois.codes
    absent = pois.places_in(known["poi"]) == MISSING
    table = known
    if "lat" in rows and "lon" in rows:
        rows.skip(UNKNOWN_POI, absent & rows.raw["lat"].is_null().to_numpy(), "poi")
        lat, lon = read_positions(rows, absent)
        if (fresh := absent & rows.keep).any():
            added = describe_places(rows, pois.only(fresh), lat, lon)
            table = pl.concat([known, added], how="diagonal").sort("poi")
            rows.report.notes.append(
                f"Placed {counted(len(added), 'POI')} that the POI table lacks by the visits."
            )
        rows.check_enough_left(_MENDS)
        table = _with_details(table, rows, pois, ~absent)
    else:
        rows.skip(UNKNOWN_POI, absent, "poi")
        rows.check_enough_left(_MENDS)
        table = _with_details(table, rows, pois)
    return table, pois.places_in(table["poi"])


def _with_details(
    table: pl.DataFrame, rows: Rows, pois: Coded, among: np.ndarray | bool = True
) -> pl.DataFrame:
    """Fills the names and categories that the table lacks from these rows."""
    if not any(role in rows for role in DETAILS):
        return table
    kept = pois.only(rows.keep & among)
    details = pl.DataFrame([kept.labels.alias("poi"), *describe_details(rows, kept)])
    aligned = table.select("poi").join(details, on="poi", how="left", maintain_order="left")
    filled = {
        role: pl.coalesce(frame[role] for frame in (table, aligned) if role in frame)
        for role in DETAILS
        if role in table or role in aligned
    }
    return table.select("poi", "lat", "lon", **filled)


def _parts_by_pair(split: Sequence[Table], rows: Rows, users: Coded, pois: Coded) -> np.ndarray:
    """Liu et al. split (user, POI) pairs; each timed check-in falls in its pair's first part."""
    pair = ("user", "poi")
    listed = Rows(split, pair, pair, Options(), ReadingReport())
    their_users, their_pois = listed.ids(*pair)
    parts = pl.DataFrame(
        {
            "user": their_users.places_in(users.labels),
            "poi": their_pois.places_in(pois.labels),
            "part": listed.parts,
        }
    )
    part = pl.DataFrame({"user": users.codes, "poi": pois.codes}).join(
        parts.group_by(pair).min(), on=pair, how="left", maintain_order="left"
    )["part"]
    rows.skip("not in the published split", part.is_null().to_numpy())
    return part.fill_null(0).to_numpy()


def _copies(columns: dict[str, np.ndarray]) -> np.ndarray:
    """Which sorted rows repeat the one before in every column."""
    rows = np.flatnonzero(columns["time"][1:] == columns["time"][:-1]) + 1
    for name in columns.keys() & SORT_KEYS:
        rows = rows[columns[name][rows] == columns[name][rows - 1]]
    return rows
