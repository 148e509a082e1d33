"""Read JSON Lines: with Polars if the file is well formed, and otherwise line by line."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from geoie.data.reading.options import ReadOptions
from geoie.data.reading.table import LINE, Table, needed_columns, rows_to_frame
from geoie.data.reading.text import mapped_text, open_text
from geoie.errors import GeoIEError

NOT_AN_OBJECT = "not a JSON object"
_LINES_SEARCHED_FOR_KEYS = 10_000


def read_json_lines(path: Path, label: str, options: ReadOptions) -> Table:
    with mapped_text(path, label) as content:
        head = [content.readline() for _ in range(_LINES_SEARCHED_FOR_KEYS)]
    if not options.encoding and (header := _keys(head)):
        try:
            return Table(
                label, "jsonl", header, _read_with_polars(path, needed_columns(header, options))
            )
        except pl.exceptions.PolarsError:
            pass
    notes: list[str] = []
    with open_text(path, label, options.encoding, notes) as text:
        if not (header := _keys(islice(text, _LINES_SEARCHED_FOR_KEYS))):
            raise GeoIEError(
                f"{label} is not JSON Lines. Write one object a line, as `jq -c '.[]'` does."
            )
        text.seek(0)
        names = needed_columns(header, options)
        return Table(label, "jsonl", header, rows_to_frame(_rows(text, names), names), notes)


def _read_with_polars(path: Path, names: list[str]) -> pl.DataFrame:
    with path.open("rb") as file:
        rows = pl.read_ndjson(file, schema=dict.fromkeys(names, pl.String))
    with path.open("rb") as file:
        lines = pl.scan_lines(file, name="text").with_row_index(LINE, 1)
        return rows.hstack(lines.filter(pl.col("text").str.contains(r"\S")).select(LINE).collect())


def _object(line: str | bytes) -> dict[str, Any] | None:
    try:
        parsed = json.loads(line, parse_int=str, parse_constant=str)
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def _keys(lines: Iterable[str | bytes]) -> list[str]:
    return list({key: None for line in lines if line for key in _object(line) or ()})


def _rows(lines: Iterable[str], names: list[str]) -> Iterator[list[object]]:
    for number, line in enumerate(lines, 1):
        parsed = _object(line)
        parse_error = NOT_AN_OBJECT if parsed is None and line.strip() else None
        yield [number, parse_error, *[_text((parsed or {}).get(name)) for name in names]]


def _text(value: Any) -> str | None:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")  # as Polars writes it
    if isinstance(value, list | dict | bool):
        value = json.dumps(value, ensure_ascii=False)
    return value and value.encode(errors="replace").decode()  # half an emoji is valid JSON
