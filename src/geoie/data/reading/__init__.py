"""From the files, databases and frames that people have to `Visits`."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

from geoie.data.catalogue import Catalogue
from geoie.data.reading.cleaning import clean_pois, clean_visits
from geoie.data.reading.options import Keywords, Options
from geoie.data.reading.roles import missing_columns, present_columns
from geoie.data.reading.sources import Found, find_tables
from geoie.data.reading.table import Table
from geoie.data.report import ReadingReport
from geoie.data.visits import Visits
from geoie.errors import GeoIEError

log = logging.getLogger("geoie")
_POI_ROLES = ("poi", "lat", "lon", "name", "category")


def read(
    source: Any,
    pois: Any = None,
    *,
    poi_columns: Mapping[str, str | None] | None = None,
    poi_format: str | None = None,
    poi_query: str | None = None,
    **keywords: Unpack[Keywords],
) -> Visits:
    """Read visits from a file, folder, glob, database URL, or polars or pandas frame.

    Rows that cannot be used are skipped, logged as warnings and listed in `Visits.report`.

    Args:
        pois: A table of POIs, from any such source. It overrides what the visits say of them.
        columns: Our names to yours, as in `{"time": "Local_Time"}`. None ignores a column.
        format: A layout's name, or the columns of a file without a header: "user,poi,lat,lon".
        query: The SQL that selects the visits.
        poi_columns, poi_format, poi_query: The same three, for the POI table.
        sheet: The workbook sheet that holds the visits.
        encoding: Of text that is neither UTF-8, UTF-16 nor Western European.
        date_order: "dmy", "mdy" or "ymd", where the dates do not show it.
        decimal: "." or ",", where a count such as 1.200 does not show it.
        strict: Refuse a bad row instead of skipping it.
    """
    options, report = Options(**keywords), ReadingReport()
    found = find_tables(source, options)
    _require_visits(found, options)
    poi_options = Options(
        columns={role: name for role, name in (options.columns or {}).items() if role in _POI_ROLES}
        | dict(poi_columns or {}),
        format=poi_format,
        query=poi_query,
        encoding=options.encoding,
        strict=options.strict,
    )
    if poi_query and pois is None:
        pois = source
    places = found if pois is None else _find_pois(pois, poi_options)
    known = None
    if places.pois or pois is not None:
        # `columns` serves whichever of the two tables has the column that it names.
        there = present_columns(poi_options, (places.pois or places.others)[0])
        here = present_columns(options, found.visits[0])
        poi_options = replace(poi_options, columns=there | dict(poi_columns or {}))
        given = (options.columns or {}).items()
        mine = {role: name for role, name in given if role in here or there.get(role) != name}
        options = replace(options, columns=mine)
        known = clean_pois(places, poi_options, report)
    if len(found.visits) > 1 and found.visits[0].part is None:
        report.notes.append(f"Read {len(found.visits):,} files as one table of visits.")
    if unused := [table.label for table in found.others]:
        report.notes.append(f"Not used: {', '.join(unused[:6])}.")
    visits = clean_visits(found, known, options, report)
    _warn(report)
    return visits


def read_pois(source: Any, **keywords: Unpack[Keywords]) -> Catalogue:
    """Read a table of POIs alone. The sources and keywords are those of `read`."""
    options, report = Options(**keywords), ReadingReport()
    table = clean_pois(_find_pois(source, options), options, report)
    _warn(report)
    return Catalogue(table)


def _find_pois(source: Any, options: Options) -> Found:
    found = find_tables(source.table if isinstance(source, Catalogue) else source, options, True)
    found.others += found.visits + found.categories
    if not (found.pois or found.others):
        raise GeoIEError("The table of POIs is empty. Export it again.")
    return found


def _require_visits(found: Found, options: Options) -> None:
    if found.visits:
        return
    if found.pois and not found.others and not _may_be_visits(found.pois[0], options):
        raise GeoIEError(
            f"{found.pois[0].label} holds POIs only: it has no column of users.\n"
            "Give it with --pois beside a file of visits, or name the users: --column user=NAME."
        )
    tables = found.others + found.pois + found.categories
    if not tables:
        raise GeoIEError("There are no rows of data. Export the visits again.")
    missing = [role for role in ("user", "poi") if not tables[0].has(role, options)]
    raise GeoIEError(missing_columns(tables[0], missing or ["user"], "--column"))


def _may_be_visits(table: Table, options: Options) -> bool:
    return table.has("time", options) or "user" in options.chosen


def _warn(report: ReadingReport) -> None:
    for warning in report.warnings():
        log.warning("%s", warning)
