"""Format tables as aligned text and JSON, and write results to files."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from geoie.errors import GeoIEError
from geoie.runtime.files import atomic, check_kind, check_writable, first_bytes

# Text near the start of each kind of file, by which an earlier result is recognised.
_MARKS = {".json": b'"manifest"', ".csv": b"fit_seconds", ".tex": b"% data sha256"}
SUFFIXES = tuple(_MARKS)


def check_output(path: str | PathLike[str]) -> Path:
    if Path(path).suffix.lower() not in SUFFIXES:
        raise GeoIEError(f"Cannot write {path}: end its name in {', '.join(SUFFIXES)}.")
    mark = _MARKS[Path(path).suffix.lower()]
    check_kind(Path(path), lambda file: mark in first_bytes(file), "a result of geoie evaluate")
    return check_writable(path)


def write_text(path: str | PathLike[str], text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def as_json(content: Any) -> str:
    return json.dumps(content, indent=1) + "\n"


def number(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)


def with_margin(mean: float, margin: float | None) -> str:
    return f"{mean:.4f}" + ("" if margin is None else f" ± {margin:.4f}")


def cells(table: pl.DataFrame) -> list[list[str]]:
    """Return the header and the rows as lists of text."""
    return [table.columns] + [
        [f"{value:.4f}" if isinstance(value, float) else str(value) for value in row]
        for row in table.fill_null("-").iter_rows()
    ]


def text_table(table: pl.DataFrame) -> str:
    """Align a table's columns in plain text, without cutting it to the terminal's width."""
    rows = cells(table)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
