"""Read visits and POIs from files, databases and data frames.

Reading has three steps. `sources` finds the tables in a source and parses each into a `Table`.
`roles` decides which column plays each role (user, poi, time and so on). `cleaning` parses the
values, skips the bad rows and builds `Visits`.
"""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from geoie.data.catalogue import Catalogue
from geoie.data.reading.cleaning import clean_pois, clean_visits
from geoie.data.reading.names import FOREIGN_IDS, POI_IDS, canonical, matching
from geoie.data.reading.options import ReadOptions
from geoie.data.reading.pois import DETAILS
from geoie.data.reading.roles import describe_missing
from geoie.data.reading.sources import SourceTables, find_tables
from geoie.data.reading.table import Table
from geoie.data.report import ReadingReport
from geoie.data.visits import Visits
from geoie.errors import EmptySourceError, GeoIEError
from geoie.runtime.forking import refuse_after_fork

log = logging.getLogger("geoie")
_SHARED_ROLES = ("poi", "lat", "lon", "geometry", *DETAILS)


def read(
    source: Any,
    pois: Any = None,
    *,
    columns: Mapping[str, str | None] | None = None,
    format: str | None = None,
    query: str | None = None,
    poi_columns: Mapping[str, str | None] | None = None,
    poi_format: str | None = None,
    poi_query: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    strict: bool = False,
) -> Visits:
    """Read and clean a table of visits.

    Rows that cannot be used are skipped, logged as warnings and listed in `Visits.report`.

    Args:
        source: A file, folder, glob, database URL, or a polars, pandas or Arrow frame.
        pois: A table of POIs, from any such source. It overrides the POI columns of the visits,
            and its other columns are kept as attributes.
        columns: Maps a standard column name to the source's, as in `{"time": "Local_Time"}`.
            A value of None ignores that column.
        format: The name of a layout, or the columns of a headerless file: "user,poi,lat,lon".
        query: The SQL that selects the visits from a database.
        poi_columns: As `columns`, for the POI table.
        poi_format: As `format`, for the POI table.
        poi_query: As `query`, for the POI table. Without `pois`, it runs on `source`.
        sheet: The workbook sheet that holds the visits.
        encoding: The text encoding, if it is not UTF-8, UTF-16 or Western European.
        date_order: "dmy", "mdy" or "ymd", for dates such as 3/4/2012 that are ambiguous.
        decimal: The decimal mark, "." or ",", for counts such as 1.200 that are ambiguous.
        strict: Whether to raise an error at a bad row instead of skipping it.

    Returns:
        The visits, sorted by user and time, with the catalogue of POIs.

    Raises:
        GeoIEError: If the source cannot be read, or most of its rows are unusable.

    Example:
        >>> visits = geoie.read("visits.csv", pois="pois.csv", columns={"count": None})
        >>> visits.report.skipped
    """
    options = ReadOptions(format, columns, query, sheet, encoding, date_order, decimal, strict)
    refuse_after_fork("read")
    report = ReadingReport()
    found = find_tables(source, options)
    _require_visits(found, options)
    shared = {role: name for role, name in (columns or {}).items() if role in _SHARED_ROLES}
    own = dict(poi_columns or {})
    poi_options = ReadOptions(poi_format, shared | own, poi_query, None, encoding, strict=strict)
    if poi_query and pois is None:
        pois = source
    poi_table = pois.full_table if isinstance(pois, Catalogue) else None
    if poi_table is None and (pois is not None or found.pois):
        try:
            poi_source = found if pois is None else _find_pois(pois, poi_options)
            header = (poi_source.pois or poi_source.others)[0].header
            options, in_pois = _share_columns(options, found.visits[0], shared, header)
            poi_table = clean_pois(poi_source, replace(poi_options, columns=in_pois | own), report)
        except EmptySourceError as error:  # beside real visits, this is no day without visits
            raise GeoIEError(str(error)) from None
    if len(found.visits) > 1 and found.visits[0].part is None:
        report.notes.append(f"Read {len(found.visits):,} files as one table of visits.")
    if unused := [table.label for table in found.others]:
        report.notes.append(f"Not used: {', '.join(unused[:6])}.")
    visits = clean_visits(found, poi_table, options, report)
    _warn(report)
    if poi_table is None:
        return visits
    # A model's catalogue also holds POIs that are known only from visits, and they must stay so.
    declared = pois.ids.filter(pois.declared) if isinstance(pois, Catalogue) else poi_table["poi"]
    flags = visits.catalogue.ids.is_in(declared.implode()).to_numpy()
    return replace(visits, catalogue=Catalogue(visits.catalogue.full_table, flags))


def read_pois(
    source: Any,
    *,
    columns: Mapping[str, str | None] | None = None,
    format: str | None = None,
    query: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    strict: bool = False,
) -> Catalogue:
    """Read and clean a table of POIs, without visits.

    Args:
        source: Any source that `read` takes, with the columns poi, lat and lon, and optionally
            name, category and others, which are kept as attributes.
        columns: Maps a standard column name to the source's, as in `{"poi": "Code"}`.
        format, query, sheet, encoding, date_order, decimal, strict: As in `read`.

    Returns:
        The catalogue, with one row for each POI.

    Example:
        >>> catalogue = geoie.read_pois("pois.csv")
        >>> visits = geoie.read("visits.csv", pois=catalogue)
    """
    options = ReadOptions(format, columns, query, sheet, encoding, date_order, decimal, strict)
    refuse_after_fork("read")
    report = ReadingReport()
    table = clean_pois(_find_pois(source, options), options, report)
    _warn(report)
    return Catalogue(table, declared=True)


def _share_columns(
    options: ReadOptions, visits: Table, shared: dict[str, str | None], poi_header: list[str]
) -> tuple[ReadOptions, dict[str, str | None]]:
    """Give each entry of `columns` to whichever table has that column: the visits or the POIs."""
    ours, theirs = set(map(canonical, visits.header)), set(map(canonical, poi_header))
    in_pois = {role: name for role, name in shared.items() if not name or canonical(name) in theirs}
    moved = [role for role, name in in_pois.items() if name and canonical(name) not in ours]
    rest = {role: name for role, name in (options.columns or {}).items() if role not in moved}
    if ours == theirs and "user" in rest:  # the visits serve as the POI table, and stay personal
        in_pois["user"] = rest["user"]
    ids = matching(POI_IDS, visits.header) or matching(FOREIGN_IDS, visits.header)
    keys = [name for name in matching(".*(id|idx|index|key)", ids) if canonical(name) in theirs]
    if len(keys) == 1 and "poi" not in shared:  # of several ids, join on the one that both have
        rest["poi"] = in_pois["poi"] = keys[0]
    return replace(options, columns=rest), in_pois


def _find_pois(source: Any, options: ReadOptions) -> SourceTables:
    source = source.full_table if isinstance(source, Catalogue) else source
    found = find_tables(source, options, only_pois=True)
    found.others += found.visits + found.categories
    if not (found.pois or found.others):
        raise EmptySourceError("The table of POIs is empty. Export it again.")
    return found


def _require_visits(found: SourceTables, options: ReadOptions) -> None:
    """Raise an error that explains what is missing if the source has no table of visits."""
    if found.visits:
        return
    timed = any(table.has("time", options) for table in found.pois)
    if found.pois and not (found.others or timed or "user" in options.chosen):
        raise GeoIEError(
            f"{found.pois[0].label} holds POIs only: it has no column of users.\n"
            "Give it as pois= beside the visits, or name the users with columns={'user': 'NAME'}."
        )
    tables = found.others + found.pois + found.categories
    if not tables:
        raise EmptySourceError("There are no rows of data. Export the visits again.")
    missing = [role for role in ("user", "poi") if not tables[0].has(role, options)]
    raise GeoIEError(describe_missing(tables[0], missing or ["user"]))


def _warn(report: ReadingReport) -> None:
    for warning in report.warnings():
        log.warning("%s", warning)
