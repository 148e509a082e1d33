"""Choose one position, name and other details for each POI, whatever the order of its rows."""

import numpy as np
import polars as pl

from geoie.data.histories import pair_keys
from geoie.data.reading.attributes import typed
from geoie.data.reading.categories import split_categories
from geoie.data.reading.ids import MISSING, MISSING_IDS, MISSING_LABELS, EncodedColumn, encode
from geoie.data.reading.names import matching
from geoie.data.reading.numbers import parse_floats
from geoie.data.reading.rows import RawRows
from geoie.data.report import ReadingReport
from geoie.data.sorting import for_each_chunk
from geoie.errors import GeoIEError
from geoie.runtime.threads import parallel_map

DETAILS = ("name", "category", "categories", "closed", "opening_hours")
_CONFLICTS = {"name": "names", "category": "categories", "categories": "categories"}
_PLURAL = ".*(categories|labels|names|tags|types)"
_LIST = r"(?s)^\[.*\]$"


def place_pois(
    rows: RawRows, pois: EncodedColumn, needed: np.ndarray | bool = True
) -> tuple[pl.DataFrame, EncodedColumn]:
    """Return poi, lat and lon for each POI of the `needed` rows, and skip invalid positions.

    A row without a position is kept if other rows place its POI. `pois` is returned too, encoded
    by the table's rows where that was needed anyway.
    """
    lat, lon = parallel_map(parse_floats, [rows.raw["lat"], rows.raw["lon"]])
    mask = rows.keep & needed
    suspect = np.empty_like(mask)

    def find_suspects(span: slice) -> None:
        north, east = lat[span], lon[span]
        suspect[span] = ~((north >= -60) & (north <= 90) & (north != east) & (np.abs(east) <= 180))

    for_each_chunk(find_suspects, len(mask))
    suspects = np.flatnonzero(suspect & mask)
    north, east = lat[suspects], lon[suspects]
    _check_swap(rows, north, east, lon, mask)
    stand_in = (north == east) & np.isin(north, (0, -1))
    mask[suspects] = (np.abs(north) <= 90) & (np.abs(east) <= 180) & ~stand_in
    placed, has_position = pois.filter_and_flag(mask)
    if len(suspects):
        blank = encode(rows.raw["lat"][suspects], missing=MISSING_LABELS).codes == MISSING
        lost = ~(blank | stand_in) | ~has_position[pois.codes[suspects]]
        rows.skip("invalid latitude", suspects[lost & ~(np.abs(north) <= 90)], "lat")
        rows.skip("invalid longitude", suspects[lost & ~(np.abs(east) <= 180)], "lon")
        for degrees in (0, -1):
            skipped = suspects[lost & stand_in & (north == degrees)]
            # A table of POIs may hold any number that were never geocoded.
            faulty = rows.options.strict or not (rows.prefix and mask.any())
            rows.skip(f"position ({degrees}, {degrees})", skipped, "lat", "lon", faulty=faulty)
    lat, lon = _majority(placed, [lat, lon], "positions", rows.report)
    table = pl.DataFrame({"poi": placed.labels, "lat": lat, "lon": lon})
    return table, placed if np.array_equal(mask, rows.keep) else pois


def _check_swap(
    rows: RawRows, north: np.ndarray, east: np.ndarray, lon: np.ndarray, mask: np.ndarray
) -> None:
    """Raise an error, or add a note, if latitude and longitude seem to be swapped.

    `north` and `east` hold only the suspect positions. `lon` and `mask` cover every row.
    """
    total = int(np.count_nonzero(mask))
    swap = {"lat": rows.names["lon"], "lon": rows.names["lat"]}
    hint = f"swap them with {rows.prefix}columns={swap}"
    swapped = int(np.sum((np.abs(north) > 90) & (np.abs(north) <= 180) & (np.abs(east) <= 90)))
    if 2 * swapped > total or (
        swapped > max(2, total // 10) and swapped > np.sum(mask & (np.abs(lon) > 90))
    ):
        raise GeoIEError(
            f"Latitude and longitude seem swapped in {rows.label}: {swapped:,} latitudes "
            f"are beyond 90°.\nIf so, {hint}."
        )
    if 2 * np.count_nonzero(north < -60) > total:
        rows.report.notes.append(
            f"Most of {rows.label} lies in Antarctica. If the coordinates are swapped, {hint}."
        )


def add_details(table: pl.DataFrame, rows: RawRows, pois: EncodedColumn) -> pl.DataFrame:
    """Add the details in `rows` that `table` lacks. Only a table of POIs has further columns."""
    lists = []
    for name in [name for name in rows.raw.columns if name in DETAILS or name not in rows]:
        column = rows.raw[name]
        values = encode(column, True, MISSING_LABELS if name in DETAILS else MISSING_IDS)
        if name not in DETAILS:  # a skipped row of units must not turn numbers into text
            values = values.filter(rows.keep)
        if not len(labels := values.labels):
            continue
        if name in ("category", "categories"):
            labels = split_categories(labels, bool(matching(_PLURAL, [rows.names[name]])))
            if "user" in rows and "categories" not in rows and labels.list.len().le(1).all():
                single = labels.list.first().alias("category")  # lists would cost more time
                if single.count():
                    table = _fill(table, _values_by_poi(rows, pois, values, single))
            else:
                lists.append(_values_by_poi(rows, pois, values, labels.alias("categories")))
        elif name != "name" and (column.dtype == pl.Binary or labels.str.contains(_LIST).all()):
            shown = rows.names.get(name, name)
            rows.report.notes.append(f"Left out the column {shown}: it holds lists or binary data.")
        else:
            is_text = column.dtype == pl.String and rows.tables[0].layout in ("parquet", "frame")
            if not (is_text or name in ("name", "opening_hours")):
                labels = labels.cast(pl.Float64) if column.dtype.is_float() else typed(labels)
            table = _fill(table, _values_by_poi(rows, pois, values, labels.alias(name)))
    return _add_categories(table, pl.concat(lists)) if lists else table


def _add_categories(table: pl.DataFrame, lists: pl.DataFrame) -> pl.DataFrame:
    """Add each POI's main category and, if some POI has several, the column `categories`."""
    labels = lists.explode("categories", empty_as_null=True).drop_nulls()
    labels = labels.unique(maintain_order=True)
    found = labels.group_by("poi").agg(pl.first("categories").alias("category"), "categories")
    if "category" in table:  # a POI keeps the categories that it has
        known = table.drop_nulls("category")
        table = _fill(table, known.select("poi", categories=pl.concat_list("category")))
    table = _fill(table, found)
    return table if (table["categories"].list.len() > 1).any() else table.drop("categories")


def _fill(table: pl.DataFrame, details: pl.DataFrame) -> pl.DataFrame:
    """Add the columns of `details` to the table, and fill the gaps in those that it has."""
    aligned = details
    if not details["poi"].equals(table["poi"]):
        aligned = table.select("poi").join(details, on="poi", how="left", maintain_order="left")
    filled = (pl.coalesce(each.name, each) if each.name in table else each for each in aligned)
    return table.with_columns(filled)


def _values_by_poi(
    rows: RawRows, pois: EncodedColumn, values: EncodedColumn, labels: pl.Series
) -> pl.DataFrame:
    """Return each POI's most frequent value. `labels` has the parsed form of each of `values`.

    A table of POIs may have a row for each of a POI's categories, so the others follow.
    """
    voters = pois.filter(rows.keep & (values.codes != MISSING))
    what = _CONFLICTS.get(labels.name, f"values of {labels.name}")
    (best,) = _majority(voters, [values.codes], what, rows.report)
    pairs = np.column_stack([np.arange(len(best)), best])
    if what == "categories" and "user" not in rows:
        keys = np.sort(pair_keys(voters.codes, values.codes)[voters.codes != MISSING])
        pairs = np.vstack([pairs, np.column_stack(np.divmod(keys, 1 << 32))])
    ids = voters.labels.gather(pairs[:, 0]).alias("poi")
    return pl.DataFrame([ids, labels.gather(pairs[:, 1])])


def _majority(
    pois: EncodedColumn, columns: list[np.ndarray], what: str, report: ReadingReport
) -> list[np.ndarray]:
    """Return each POI's most frequent combination of values, as one array for each column.

    A tie between categories goes to the one that is most frequent overall, and any other tie to the
    lowest value. POIs with several values are counted in the report under `what`.
    """
    codes = pois.codes
    in_conflict = np.zeros(len(pois.labels) + 1, np.bool_)  # the extra last element is for MISSING

    def any_value(column: np.ndarray) -> np.ndarray:
        chosen = np.full(len(in_conflict), MISSING, column.dtype)
        chosen[codes] = column

        def compare(span: slice) -> None:
            in_conflict[codes[span][chosen.take(codes[span]) != column[span]]] = True

        for_each_chunk(compare, len(codes))
        return chosen[:-1]

    result = parallel_map(any_value, columns)
    in_conflict[-1] = False
    if not in_conflict.any():
        return result
    report.conflicts[what] = report.conflicts.get(what, 0) + int(in_conflict.sum())
    mask = in_conflict[codes]
    values = {str(index): column[mask] for index, column in enumerate(columns)}
    votes = pl.DataFrame({"poi": codes[mask], **values}).group_by(pl.all()).len()
    frequency = np.bincount(columns[0][codes != MISSING])[votes["0"]] if what == "categories" else 0
    winners = (
        votes.with_columns(frequency=frequency)
        .sort("len", "frequency", *values, descending=[True, True, *[False] * len(values)])
        .unique("poi", keep="first")
    )
    for best, name in zip(result, values, strict=True):
        best[winners["poi"]] = winners[name]
    return result
