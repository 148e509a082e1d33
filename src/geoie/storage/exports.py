"""Writing result tables as CSV, Parquet, JSON Lines or GeoJSON, one piece at a time."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from geoie.errors import GeoIEError
from geoie.runtime.files import atomic, check_kind, first_bytes

TERMINAL_ROWS = 200
_FEATURES_AT_ONCE = 20_000
_GEOJSON_START = '{"type": "FeatureCollection", "features": ['
# Every table of results has all the columns of one of these sets.
_RESULT_COLUMNS = (
    {"rank", "score"},
    {"rank", "strength"},
    {"part", "share"},
    {"influence", "susceptibility"},
    {"model", "fit_seconds"},
)
_ID_COLUMNS = pl.selectors.matches(r"(^|_)(user|poi)$")


def write_tables(pieces: Iterable[pl.DataFrame], path: Path | None) -> None:
    """Stream the pieces of one table to a file, or to standard output."""
    pieces = iter(pieces)
    if path is None:
        (_show if sys.stdout.isatty() else _pipe)(pieces)
        return
    first = list(islice(pieces, 1))
    check_output(path, first[0].columns if first else ())
    with atomic(path) as scratch:
        _WRITERS[path.suffix.lower()](chain(first, pieces), scratch)


def check_output(path: Path | None, columns: Sequence[str] = ()) -> None:
    """Raise if `write_tables` could not write this path. Call it before starting long work.

    An existing file is replaced only if it is a table of results, or has exactly these `columns`.
    """
    if path is None:
        return
    if path.suffix.lower() not in _WRITERS:
        raise GeoIEError(f"Cannot write {path}: end its name in one of {', '.join(_WRITERS)}.")

    def is_replaceable(target: Path) -> bool:
        found = _columns_of(target, path.suffix.lower())
        return found == set(columns) != set() or any(each <= found for each in _RESULT_COLUMNS)

    check_kind(path, is_replaceable, "a table from geoie")


def _columns_of(path: Path, suffix: str) -> set[str]:
    """Return the columns of a file that `write_tables` may have written."""
    if suffix == ".parquet":
        with suppress(pl.exceptions.PolarsError), path.open("rb") as file:
            return set(pl.read_parquet_schema(file))
        return set()
    lines = first_bytes(path, 1 << 16).decode(errors="replace").splitlines()
    if suffix == ".csv":
        return set(lines[0].split(","))
    if lines == [_GEOJSON_START, "]}"]:  # lists that happened to be empty
        return set(_RESULT_COLUMNS[0])
    record = lines[0] if suffix == ".jsonl" else "".join(lines[1:2]).partition('"properties"')[2]
    keys = set(re.findall(r'"([^"]+)":', record.partition("}")[0]))
    return keys if suffix == ".jsonl" else keys | {"lat", "lon"}


def geojson_features(frame: pl.DataFrame) -> list[dict[str, Any]]:
    """Return a GeoJSON point for each row, with the row's other columns as its properties."""
    if not {"lat", "lon"} <= set(frame.columns):
        raise GeoIEError("GeoJSON needs positions, which this table lacks. Write .csv instead.")
    # Through JSON, so that times are text, NaN is null and float32 keeps its short form.
    rows = json.loads(frame.write_json())
    points = [[row.pop("lon"), row.pop("lat")] for row in rows]
    return [
        {
            "type": "Feature",
            "geometry": None if None in point else {"type": "Point", "coordinates": point},
            "properties": row,
        }
        for point, row in zip(points, rows, strict=True)
    ]


def _spreadsheet_safe(piece: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before text such as `=1+1`, so that a spreadsheet does not run it."""
    from geoie.data.reading.ids import FORMULA, FORMULA_ID, escape_formulas

    piece = piece.with_columns(pl.selectors.by_dtype(pl.List(pl.String)).list.join(", "))
    text = pl.selectors.string(include_categorical=True) | pl.selectors.enum()
    return piece.with_columns(
        escape_formulas(text & _ID_COLUMNS, FORMULA_ID),
        escape_formulas(text - _ID_COLUMNS, FORMULA),
    )


def _write_csv(pieces: Iterator[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        for number, piece in enumerate(pieces):
            _spreadsheet_safe(piece).write_csv(file, include_header=number == 0)


def _write_json_lines(pieces: Iterator[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        for piece in pieces:
            piece.write_ndjson(file)


def _write_parquet(pieces: Iterator[pl.DataFrame], path: Path) -> None:
    """Stage the pieces on disk and then merge them, because Polars cannot append to Parquet."""
    waiting = []
    for number, piece in enumerate(chain([next(pieces, pl.DataFrame())], pieces)):
        waiting.append(path.with_name(f"{number}.arrow"))
        piece.write_ipc(waiting[-1], compression="lz4")
    pl.scan_ipc(waiting, glob=False, hive_partitioning=False).sink_parquet(path)


def _write_geojson(pieces: Iterator[pl.DataFrame], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write(_GEOJSON_START)
        separator = "\n"
        for piece in pieces:
            for rows in piece.iter_slices(_FEATURES_AT_ONCE):
                file.write(separator + json.dumps(geojson_features(rows), ensure_ascii=False)[1:-1])
                separator = ",\n"
        file.write("\n]}\n")


def _pipe(pieces: Iterator[pl.DataFrame]) -> None:
    """Write CSV to standard output, as UTF-8 whatever the locale."""
    sys.stdout.flush()
    for number, piece in enumerate(pieces):
        text = _spreadsheet_safe(piece).write_csv(include_header=number == 0)
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.write(text.encode())
        else:  # a notebook's
            sys.stdout.write(text)
    sys.stdout.flush()


def _show(pieces: Iterator[pl.DataFrame]) -> None:
    """Print the first rows as an aligned table. Later pieces are never computed."""
    from rich.cells import cell_len, set_cell_size

    shown: list[pl.DataFrame] = []
    for piece in pieces:
        shown.append(piece.head(TERMINAL_ROWS + 1))
        if sum(map(len, shown)) > TERMINAL_ROWS:
            break
    table = pl.concat(shown) if shown else pl.DataFrame()
    columns = []
    for column in table.head(TERMINAL_ROWS):
        cells = [column.name, *map(_cell, column)]
        width = max(map(cell_len, cells))
        pad = str.rjust if column.dtype.is_numeric() else set_cell_size
        columns.append([pad(cell, width) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    if len(table) > TERMINAL_ROWS:
        lines.append(f"The first {TERMINAL_ROWS} rows. For all of them, give -o FILE or a pipe.")
    encoding = sys.stdout.encoding
    print("\n".join(lines).encode(encoding, "replace").decode(encoding))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if abs(value) >= 0.01 or not value else f"{value:.2e}"
    # Control characters in a name could move the cursor or break the row.
    return "" if value is None else "".join(c if c.isprintable() else " " for c in str(value))


_WRITERS: dict[str, Callable[[Iterator[pl.DataFrame], Path], None]] = {
    ".csv": _write_csv,
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
    ".geojson": _write_geojson,
}
