"""One position, name and category for each POI, whatever its rows say and in whatever order."""

import numpy as np
import polars as pl

from geoie.data.reading.ids import MISSING, Coded, encode
from geoie.data.reading.numbers import parse_degrees
from geoie.data.reading.rows import Rows
from geoie.data.report import ReadingReport
from geoie.data.sorting import in_pieces
from geoie.errors import GeoIEError
from geoie.runtime.threads import parallel_map

DETAILS = {"name": "names", "category": "categories"}
_SWAP = "swap them with {0} lat={lon} {0} lon={lat}"


def read_positions(rows: Rows, needed: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Skips the rows without a usable position, or those of them that are `needed`."""
    lat, lon = parallel_map(parse_degrees, [rows.raw["lat"], rows.raw["lon"]])
    among = rows.keep if needed is None else rows.keep & needed
    doubtful = np.empty_like(among)

    def screen(span: slice) -> None:
        north, east = lat[span], lon[span]
        doubtful[span] = ~((north >= -60) & (north <= 90) & (north != 0) & (np.abs(east) <= 180))

    in_pieces(screen, len(among))
    few = np.flatnonzero(doubtful & among)
    north, east = lat[few], lon[few]
    _check_swap(rows, north, east, lon, among)
    rows.skip("invalid latitude", few[~(np.abs(north) <= 90)], "lat")
    rows.skip("invalid longitude", few[~(np.abs(east) <= 180)], "lon")
    rows.skip("position (0, 0)", few[(north == 0) & (east == 0)], "lat", "lon")
    return lat, lon


def _check_swap(
    rows: Rows, north: np.ndarray, east: np.ndarray, lon: np.ndarray, among: np.ndarray
) -> None:
    """`north` and `east` are the doubtful positions; `lon` and `among` cover every row."""
    total, mend = int(np.count_nonzero(among)), _SWAP.format(rows.flag, **rows.names)
    swapped = int(np.sum((np.abs(north) > 90) & (np.abs(north) <= 180) & (np.abs(east) <= 90)))
    if 2 * swapped > total or (
        swapped > max(2, total // 10) and swapped > np.sum(among & (np.abs(lon) > 90))
    ):
        raise GeoIEError(
            f"Latitude and longitude seem swapped in {rows.label}: {swapped:,} latitudes "
            f"are beyond 90°.\nIf so, {mend}."
        )
    if 2 * np.count_nonzero(north < -60) > total:
        rows.report.notes.append(
            f"Most of {rows.label} lies in Antarctica. If the coordinates are swapped, {mend}."
        )


def describe_places(rows: Rows, pois: Coded, lat: np.ndarray, lon: np.ndarray) -> pl.DataFrame:
    """A row for each of the labels of `pois`."""
    lat, lon = _settle(pois, [lat, lon], "positions", rows.report)
    table = pl.DataFrame({"poi": pois.labels, "lat": lat, "lon": lon})
    return table.with_columns(describe_details(rows, pois))


def describe_details(rows: Rows, pois: Coded) -> list[pl.Series]:
    details = []
    for role, plural in DETAILS.items():
        if role in rows and len((values := encode(rows.raw[role], prose=True)).labels):
            voters = Coded(pois.labels, np.where(values.codes == MISSING, MISSING, pois.codes))
            (best,) = _settle(voters, [values.codes], plural, rows.report)
            places = pl.Series(best).set(pl.Series(best == MISSING), None)
            details.append(values.labels.gather(places).alias(role))
    return details


def _settle(
    pois: Coded, columns: list[np.ndarray], what: str, report: ReadingReport
) -> list[np.ndarray]:
    """The value that most of a POI's rows give. A tie goes to the category that is the most
    frequent overall, which is the broadest, and otherwise to the lowest value."""
    codes = pois.codes
    torn = np.zeros(len(pois.labels) + 1, np.bool_)  # the last takes the MISSING rows

    def any_value(column: np.ndarray) -> np.ndarray:
        chosen = np.full(len(torn), MISSING, column.dtype)
        chosen[codes] = column

        def compare(span: slice) -> None:
            torn[codes[span][chosen.take(codes[span]) != column[span]]] = True

        in_pieces(compare, len(codes))
        return chosen[:-1]

    settled = parallel_map(any_value, columns)
    torn[-1] = False
    if not torn.any():
        return settled
    report.conflicts[what] = report.conflicts.get(what, 0) + int(torn.sum())
    among = torn[codes]
    values = {str(place): column[among] for place, column in enumerate(columns)}
    votes = pl.DataFrame({"poi": codes[among], **values}).group_by(pl.all()).len()
    breadth = np.bincount(columns[0][codes != MISSING])[votes["0"]] if what == "categories" else 0
    winners = (
        votes.with_columns(breadth=breadth)
        .sort("len", "breadth", *values, descending=[True, True, *[False] * len(values)])
        .unique("poi", keep="first")
    )
    for best, name in zip(settled, values, strict=True):
        best[winners["poi"]] = winners[name]
    return settled
