"""Choose one position, name and category for each POI, whatever the order of its rows."""

import numpy as np
import polars as pl

from geoie.data.reading.ids import MISSING, EncodedColumn, encode
from geoie.data.reading.numbers import parse_floats
from geoie.data.reading.rows import RawRows
from geoie.data.report import ReadingReport
from geoie.data.sorting import for_each_chunk
from geoie.errors import GeoIEError
from geoie.runtime.threads import parallel_map

DETAILS = {"name": "names", "category": "categories"}
_SWAP = "swap them with {0} lat={lon} {0} lon={lat}"


def read_positions(
    rows: RawRows, needed: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Parse lat and lon, and skip the rows with an invalid position (among those `needed`)."""
    lat, lon = parallel_map(parse_floats, [rows.raw["lat"], rows.raw["lon"]])
    mask = rows.keep if needed is None else rows.keep & needed
    suspect = np.empty_like(mask)

    def find_suspects(span: slice) -> None:
        north, east = lat[span], lon[span]
        suspect[span] = ~((north >= -60) & (north <= 90) & (north != 0) & (np.abs(east) <= 180))

    for_each_chunk(find_suspects, len(mask))
    suspects = np.flatnonzero(suspect & mask)
    north, east = lat[suspects], lon[suspects]
    _check_swap(rows, north, east, lon, mask)
    rows.skip("invalid latitude", suspects[~(np.abs(north) <= 90)], "lat")
    rows.skip("invalid longitude", suspects[~(np.abs(east) <= 180)], "lon")
    rows.skip("position (0, 0)", suspects[(north == 0) & (east == 0)], "lat", "lon")
    return lat, lon


def _check_swap(
    rows: RawRows, north: np.ndarray, east: np.ndarray, lon: np.ndarray, mask: np.ndarray
) -> None:
    """Raise an error, or add a note, if latitude and longitude seem to be swapped.

    `north` and `east` hold only the suspect positions. `lon` and `mask` cover every row.
    """
    total, hint = int(np.count_nonzero(mask)), _SWAP.format(rows.flag, **rows.names)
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


def build_poi_table(
    rows: RawRows, pois: EncodedColumn, lat: np.ndarray, lon: np.ndarray
) -> pl.DataFrame:
    """Return a table with one row for each label of `pois`."""
    lat, lon = _majority(pois, [lat, lon], "positions", rows.report)
    table = pl.DataFrame({"poi": pois.labels, "lat": lat, "lon": lon})
    return table.with_columns(detail_columns(rows, pois))


def detail_columns(rows: RawRows, pois: EncodedColumn) -> list[pl.Series]:
    """Return the name and category columns that `rows` has, with a row for each POI."""
    details = []
    for role, plural in DETAILS.items():
        if role in rows and len((values := encode(rows.raw[role], free_text=True)).labels):
            voters = EncodedColumn(
                pois.labels, np.where(values.codes == MISSING, MISSING, pois.codes)
            )
            (best,) = _majority(voters, [values.codes], plural, rows.report)
            indices = pl.Series(best).set(pl.Series(best == MISSING), None)
            details.append(values.labels.gather(indices).alias(role))
    return details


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
