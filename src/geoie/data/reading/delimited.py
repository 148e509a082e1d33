"""Read CSV and other delimited text.

Polars reads a well-formed UTF-8 file. Python's csv module reads any other, because it accepts all
line ends, survives stray quotes and reports each record's line.
"""

import csv
import io
import mmap
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

import polars as pl

from geoie.data.reading.downcasting import collect_downcast
from geoie.data.reading.ids import unescape_formulas
from geoie.data.reading.layouts import Layout, forced_layouts, recognise
from geoie.data.reading.options import ReadOptions
from geoie.data.reading.table import (
    HEADER_SEARCH_ROWS,
    LINE,
    Table,
    distinct_names,
    find_header,
    needed_columns,
    rows_to_frame,
)
from geoie.data.reading.text import mapped_text, open_text
from geoie.errors import GeoIEError

SEPARATORS = ("\t", ",", ";", "|")
TOO_MANY_FIELDS = "more fields than columns"
CUT_SHORT = "last line cut short"
# Spark and MySQL write a quote within quotes as \" where others double it.
_ESCAPED_QUOTE = re.compile(rb'\\"(?:[^",;|\t\r\n]|"[,;|\t\r\n](?! ))')


@dataclass(frozen=True)
class _Dialect:
    """How a delimited file is laid out."""

    separator: str
    lines_above: int  # the number of lines before the first row of data
    header: list[str]
    layout: str | None = None  # the name of the layout, if the file has no header

    def needed_columns(self, options: ReadOptions) -> list[str]:
        return self.header if self.layout else needed_columns(self.header, options)


def read_delimited(
    path: Path, label: str, layouts: Sequence[Layout], options: ReadOptions
) -> Table:
    notes: list[str] = []
    with mapped_text(path, label) as content, path.open("rb") as file:
        found = None if options.encoding else _read_with_polars(file, content, layouts, options)
        escaped = found is None and _ESCAPED_QUOTE.search(content) is not None
    if found is None:
        with open_text(path, label, options.encoding, notes) as text:
            lines = map(_double_quotes, text) if escaped else text
            head = list(islice(lines, HEADER_SEARCH_ROWS))
            dialect = _sniff(head, layouts, options)
            if any("\0" in name for name in dialect.header):
                raise GeoIEError(
                    f"{label} is not text. If it is UTF-16 without a byte-order mark, "
                    "give encoding='utf-16-le'."
                )
            names = dialect.needed_columns(options)
            found = dialect, rows_to_frame(_rows(chain(head, lines), dialect, names), names)
    dialect, rows = found
    rows = rows.with_columns(unescape_formulas(each, options.role_for(each.name)) for each in rows)
    layout = dialect.layout or ("tsv" if dialect.separator == "\t" else "csv")
    table = Table(label, layout, dialect.header, rows, notes, dialect.lines_above + 1)
    if layout == "yuan":  # the check-ins were collected from August 2010
        day = pl.col("day").cast(pl.String).str.strip_chars().cast(pl.UInt16, strict=False)
        date = pl.date(2010, 8, 1) + pl.duration(days=day)
        table.rows = rows.with_columns(time=pl.format("{} {}", date, "clock"))
        table.header.append("time")
        notes.append("This layout has day numbers, not dates: day 0 is taken as 2010-08-01.")
    return table


def _read_with_polars(
    file: BinaryIO, content: mmap.mmap, layouts: Sequence[Layout], options: ReadOptions
) -> tuple[_Dialect, pl.DataFrame] | None:
    """Read a well-formed UTF-8 file, or return None if it needs the slower parser."""
    try:
        head = b"".join(content.readline() for _ in range(HEADER_SEARCH_ROWS)).decode("utf-8-sig")
        dialect = _sniff(io.StringIO(head, newline="").readlines(), layouts, options)
        quoted = content.find(b'"', 0) >= 0
        last = content[content.rfind(b"\n", 0) + 1 :].decode()
        if (
            "\r" in head.replace("\r\n", "")
            or "\0" in head
            or (quoted and content.find(f'{dialect.separator} "'.encode(), 0) >= 0)
            or (quoted and content.find(b"\\", 0) >= 0 and _ESCAPED_QUOTE.search(content))
            or (last and len(next(_records([last], dialect.separator))[1]) < len(dialect.header))
        ):
            return None
        scan = pl.scan_csv(
            file,
            has_header=False,
            separator=dialect.separator,
            skip_lines=dialect.lines_above,
            schema=dict.fromkeys(dialect.header, pl.String),
        )
        roles = {name: options.role_for(name) for name in dialect.needed_columns(options)}
        if quoted:
            breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
            scan, roles = scan.with_columns(breaks.alias(LINE)), {**roles, LINE: None}
        # The scan keeps every column: given only some, Polars overlooks surplus fields.
        rows = collect_downcast(scan, roles)
    except UnicodeDecodeError, pl.exceptions.PolarsError:
        return None
    if quoted:
        above = pl.col(LINE).cum_sum().shift(fill_value=0)
        rows = rows.with_columns(above + pl.row_index() + dialect.lines_above + 1)
    return dialect, rows


def _sniff(head: list[str], layouts: Sequence[Layout], options: ReadOptions) -> _Dialect:
    """Detect the separator and the header from the first lines of a file.

    It prefers a separator that reveals known column names, then one with which a published layout
    fits, and last the one that gives the most cells.
    """
    records = {separator: list(_records(head, separator)) or [(1, [])] for separator in SEPARATORS}
    cells = {separator: [row for _, row in found] for separator, found in records.items()}
    widest = max(SEPARATORS, key=lambda separator: sum(map(len, cells[separator])))

    def with_header(separator: str, row: int) -> _Dialect:
        line, names = records[separator][row]
        breaks = sum(name.count("\n") for name in names)
        return _Dialect(separator, line + breaks, distinct_names(names or [""]))

    forced = forced_layouts(options.format)
    headers = {separator: find_header(cells[separator], options) for separator in SEPARATORS}
    best = max(SEPARATORS, key=lambda separator: headers[separator][0])
    if headers[best][0] >= 2 and "," not in (options.format or ""):
        return with_header(best, headers[best][1])
    for separator in SEPARATORS:
        rows = _trim(cells[separator])
        layout = recognise(rows, [each for each in layouts if each in forced or not forced])
        by_width = (each for each in forced if any(len(row) == len(each.columns) for row in rows))
        if layout := layout or next(by_width, None):
            above = next(line for line, row in records[separator] if any(row[1:])) - 1
            return _Dialect(separator, above, distinct_names(layout.columns), layout.name)
    widths = [len(row) for row in cells[widest]]
    return with_header(widest, widths.index(max(widths)))


def _trim(rows: list[list[str]]) -> list[list[str]]:
    """Drop titles, empty rows, and the empty columns that a spreadsheet leaves at the end."""
    rows = [row for row in rows if any(map(str.strip, row[1:]))]
    width = max((index for row in rows for index, cell in enumerate(row, 1) if cell), default=0)
    return [row[:width] for row in rows]


def _rows(text: Iterable[str], dialect: _Dialect, names: list[str]) -> Iterator[list[object]]:
    """Yield the rows for `rows_to_frame`, marking those with too many or too few fields."""
    width = len(dialect.header)
    indices = [dialect.header.index(name) for name in names]
    last_line = ""

    def lines() -> Iterator[str]:
        nonlocal last_line
        for last_line in islice(text, dialect.lines_above, None):  # noqa: UP028
            yield last_line

    for line, cells in _records(lines(), dialect.separator):
        error = None
        if len(cells) > width and any(map(str.strip, cells[width:])):
            error = TOO_MANY_FIELDS
        elif len(cells) < width:
            if any(map(str.strip, cells)) and not last_line.endswith(("\n", "\r")):
                error = CUT_SHORT
            cells += [""] * (width - len(cells))
        yield [line + dialect.lines_above, error, *[cells[index] or None for index in indices]]


def _records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each record with its line number. Quotes that break CSV's rules are kept as text."""
    source, pending, consumed = iter(lines), deque[str](), list[str]()

    def provider() -> Iterator[str]:
        while line := pending.popleft() if pending else next(source, ""):
            consumed.append(line)
            yield line

    number = 1
    while True:
        try:
            for cells in csv.reader(
                provider(), delimiter=separator, skipinitialspace=True, strict=True
            ):
                yield number, cells
                number += len(consumed)
                consumed.clear()
            return
        except csv.Error:
            yield number, [_unquoted(cell.strip()) for cell in consumed[0].split(separator)]
            number += 1
            pending.extendleft(reversed(consumed[1:]))
            consumed.clear()


def _double_quotes(line: str) -> str:
    return re.sub(r'\\(["\\])', lambda match: match[1].replace('"', '""'), line)


def _unquoted(cell: str) -> str:
    return cell[1:-1] if cell.count('"') == 2 and cell[0] == cell[-1] == '"' else cell
