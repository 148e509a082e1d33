"""Read JSON Lines and GeoJSON with Polars, after rewriting a file that it would not accept."""

import json
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

import polars as pl

from geoie.data.reading.options import ReadOptions
from geoie.data.reading.table import LINE, PARSE_ERROR, Table
from geoie.data.reading.text import mapped_text, open_text
from geoie.errors import EmptySourceError, GeoIEError
from geoie.runtime.files import first_bytes

_BAD_LINE = {PARSE_ERROR: "not a JSON object"}
_LINES_SEARCHED_FOR_KEYS = 10_000


def read_json(path: Path, label: str, options: ReadOptions) -> Table:
    is_geojson = re.search(rb'"type"\s*:\s*"Feature', first_bytes(path))
    if not is_geojson:
        with mapped_text(path, label), path.open("rb") as file, suppress(pl.exceptions.PolarsError):
            if not options.encoding and (table := _read_lines(file, label, options)):
                return table
    notes: list[str] = []
    with open_text(path, label, options.encoding, notes) as text, tempfile.TemporaryFile() as copy:
        features = _record(text.read()).get("features") if is_geojson else None
        if features == []:
            raise EmptySourceError(f"{label} has no features. Export it again.")
        text.seek(0)
        for record in map(_record, map(json.dumps, features) if features else text):
            # Half an emoji is valid JSON, but not valid UTF-8.
            copy.write(json.dumps(record, ensure_ascii=False).encode(errors="replace") + b"\n")
        if table := _read_lines(copy, label, options, lenient=True):
            table.notes += notes
            return table
    raise GeoIEError(
        f"{label} is not JSON Lines or GeoJSON. Write one object a line, as `jq -c '.[]'` does."
    )


def _read_lines(
    file: IO[bytes], label: str, options: ReadOptions, lenient: bool = False
) -> Table | None:
    """Read every value as text. The result is None if the first lines hold no object."""
    file.seek(0)
    schema = _schema([_record(line) for line in islice(file, _LINES_SEARCHED_FOR_KEYS)])
    if not schema.keys() - {PARSE_ERROR}:
        return None
    file.seek(0)
    lines = pl.scan_lines(file, name="text").with_row_index(LINE, 1)
    numbers = lines.filter(pl.col("text").str.contains(r"\S")).select(LINE).collect()
    scan = pl.scan_ndjson(file, schema=schema | {PARSE_ERROR: pl.String}, ignore_errors=lenient)
    table = Table.of_frame(label, "jsonl", scan, options)
    table.rows = table.rows.with_columns(numbers)
    return table


def _record(line: str | bytes) -> dict[str, Any]:
    """Parse a line. The properties of a GeoJSON feature move up beside its id and geometry."""
    try:
        record = json.loads(line, parse_constant=str) if line.strip() else {}
    except ValueError, RecursionError:
        return _BAD_LINE
    if isinstance(record, dict) and {"geometry", "properties"} <= record.keys():
        own = {key: value for key, value in record.items() if key not in ("type", "properties")}
        return own | (record["properties"] if isinstance(record["properties"], dict) else {})
    return record if isinstance(record, dict) else _BAD_LINE


def _schema(records: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Type each object as a struct, except a geometry, and every other value as text."""
    objects: dict[str, list[dict[str, Any]]] = {key: [] for record in records for key in record}
    for record in records:
        for key, value in record.items():
            if value and isinstance(value, dict) and not {"type", "coordinates"} <= value.keys():
                objects[key].append(value)
    return {key: pl.Struct(_schema(each)) if each else pl.String for key, each in objects.items()}
