"""CSV and its kin. Polars reads a well-formed UTF-8 file; Python's csv module reads the rest,
since it takes any line end, survives stray quotes and knows each record's line."""

import csv
import io
import mmap
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import polars as pl

from geoie.data.reading.downcasting import collect_narrow
from geoie.data.reading.layouts import Layout, forced_layouts, recognise
from geoie.data.reading.options import Options
from geoie.data.reading.table import (
    FLAW,
    HEADER_SEARCH_ROWS,
    LINE,
    Table,
    distinct_names,
    find_header,
    gather,
    role_for,
    useful,
)
from geoie.data.reading.text import mapped_text, open_text
from geoie.errors import GeoIEError

SEPARATORS = ("\t", ",", ";", "|")
TOO_MANY_FIELDS = "more fields than columns"
CUT_SHORT = "last line cut short"


@dataclass(frozen=True)
class _Shape:
    separator: str
    lines_above: int  # the first row of data
    header: list[str]
    layout: Layout | None = None

    def useful(self, options: Options) -> list[str]:
        return self.header if self.layout else useful(self.header, options)


def read_delimited(path: Path, label: str, layouts: Sequence[Layout], options: Options) -> Table:
    notes: list[str] = []
    with mapped_text(path, label) as content, path.open("rb") as file:
        found = None if options.encoding else _well_formed(file, content, layouts, options)
    if found is None:
        with open_text(path, label, options.encoding, notes) as text:
            shape = _find_shape(list(islice(text, HEADER_SEARCH_ROWS)), layouts, options)
            if any("\0" in name for name in shape.header):
                raise GeoIEError(
                    f"{label} is not text. If it is UTF-16 without a byte-order mark, "
                    "give --encoding utf-16-le."
                )
            text.seek(0)
            names = shape.useful(options)
            found = shape, gather(_rows(text, shape, names), names)
    shape, rows = found
    if shape.layout is None:
        layout = "tsv" if shape.separator == "\t" else "csv"
        return Table(label, layout, shape.header, rows, notes, shape.lines_above + 1)
    rows = shape.layout.derive(rows)
    header = [name for name in rows.columns if name not in (LINE, FLAW)]
    return Table(label, shape.layout.name, header, rows, notes + shape.layout.notes)


def _well_formed(
    file: BinaryIO, content: mmap.mmap, layouts: Sequence[Layout], options: Options
) -> tuple[_Shape, pl.DataFrame] | None:
    try:
        head = b"".join(content.readline() for _ in range(HEADER_SEARCH_ROWS)).decode("utf-8-sig")
        shape = _find_shape(io.StringIO(head, newline="").readlines(), layouts, options)
        quoted = content.find(b'"', 0) >= 0
        last = content[content.rfind(b"\n", 0) + 1 :].decode()
        if (
            "\r" in head.replace("\r\n", "")
            or "\0" in head
            or (quoted and content.find(f'{shape.separator} "'.encode(), 0) >= 0)
            or (last and len(next(_records([last], shape.separator))[1]) < len(shape.header))
        ):
            return None
        scan = pl.scan_csv(
            file,
            has_header=False,
            separator=shape.separator,
            skip_lines=shape.lines_above,
            schema=dict.fromkeys(shape.header, pl.String),
        )
        roles = {name: role_for(name, options) for name in shape.useful(options)}
        if quoted:
            breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
            scan, roles = scan.with_columns(breaks.alias(LINE)), {**roles, LINE: None}
        # The scan keeps every column: given only some, Polars overlooks surplus fields.
        rows = collect_narrow(scan, roles)
    except (UnicodeDecodeError, pl.exceptions.PolarsError):
        return None
    if quoted:
        above = pl.col(LINE).cum_sum().shift(fill_value=0)
        rows = rows.with_columns(above + pl.row_index() + shape.lines_above + 1)
    return shape, rows


def _find_shape(head: list[str], layouts: Sequence[Layout], options: Options) -> _Shape:
    """The separator is the one that reveals column names we know, or else a published layout."""
    records = {mark: list(_records(head, mark)) or [(1, [])] for mark in SEPARATORS}
    cells = {mark: [row for _, row in found] for mark, found in records.items()}
    widest = max(SEPARATORS, key=lambda mark: sum(map(len, cells[mark])))

    def below(mark: str, row: int) -> _Shape:
        line, names = records[mark][row]
        breaks = sum(name.count("\n") for name in names)
        return _Shape(mark, line + breaks, distinct_names(names or [""]))

    forced = forced_layouts(options.format)
    headers = {mark: find_header(cells[mark], options) for mark in SEPARATORS}
    best = max(SEPARATORS, key=lambda mark: headers[mark][0])
    if headers[best][0] >= 2 and "," not in (options.format or ""):
        return below(best, headers[best][1])
    for mark in SEPARATORS:
        rows = _filled(cells[mark])
        layout = recognise(rows, [each for each in layouts if each in forced or not forced])
        by_width = (each for each in forced if any(len(row) == len(each.columns) for row in rows))
        if layout := layout or next(by_width, None):
            above = next(line for line, row in records[mark] if any(row[1:])) - 1  # titles
            return _Shape(mark, above, distinct_names(layout.columns), layout)
    widths = [len(row) for row in cells[widest]]
    return below(widest, widths.index(max(widths)))


def _filled(rows: list[list[str]]) -> list[list[str]]:
    """Without titles, empty rows, and the empty columns that a spreadsheet leaves at the end."""
    rows = [row for row in rows if any(map(str.strip, row[1:]))]
    width = max((place for row in rows for place, cell in enumerate(row, 1) if cell), default=0)
    return [row[:width] for row in rows]


def _rows(text: io.TextIOWrapper, shape: _Shape, names: list[str]) -> Iterator[list[object]]:
    width = len(shape.header)
    places = [shape.header.index(name) for name in names]
    last_line = ""

    def lines() -> Iterator[str]:
        nonlocal last_line
        for last_line in islice(text, shape.lines_above, None):  # noqa: UP028
            yield last_line

    for line, cells in _records(lines(), shape.separator):
        flaw = None
        if len(cells) > width and any(map(str.strip, cells[width:])):
            flaw = TOO_MANY_FIELDS
        elif len(cells) < width:
            if any(map(str.strip, cells)) and not last_line.endswith(("\n", "\r")):
                flaw = CUT_SHORT
            cells += [""] * (width - len(cells))
        yield [line + shape.lines_above, flaw, *[cells[place] or None for place in places]]


def _records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record with its first line. Quotes that break CSV's rules are plain text."""
    source, again, taken = iter(lines), deque[str](), list[str]()

    def provider() -> Iterator[str]:
        while line := again.popleft() if again else next(source, ""):
            taken.append(line)
            yield line

    number = 1
    while True:
        try:
            for cells in csv.reader(
                provider(), delimiter=separator, skipinitialspace=True, strict=True
            ):
                yield number, cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            yield number, [_unquoted(cell.strip()) for cell in taken[0].split(separator)]
            number += 1
            again.extendleft(reversed(taken[1:]))
            taken.clear()


def _unquoted(cell: str) -> str:
    return cell[1:-1] if cell.count('"') == 2 and cell[0] == cell[-1] == '"' else cell
