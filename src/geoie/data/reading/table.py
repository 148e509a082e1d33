"""The result of parsing one file, sheet, query or frame, and helpers for the parsers."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Self

import polars as pl

from geoie.data.reading.names import canonical, may_name_time
from geoie.data.reading.options import ReadOptions
from geoie.data.reading.times import printable

# The names of two extra columns that a parser may add.
LINE = "<line>"  # the line on which a row starts
PARSE_ERROR = "<parse error>"  # why a row could not be split into its fields
HEADER_SEARCH_ROWS = 50
_BATCH_ROWS = 50_000
_WILDCARD = re.compile(r"(^|\.)(\*|\^.*\$)$")  # Polars would expand such a name
_ALSO_VALUES = {"closed", "event", "rating"}  # their names, such as "liked", occur in rows too


@dataclass(eq=False, repr=False)
class Table:
    """One table of a source, under its own column names and not yet validated."""

    label: str  # names the table in messages
    layout: str
    header: list[str]  # all of the source's columns
    rows: pl.DataFrame  # only the relevant columns, and possibly LINE and PARSE_ERROR
    notes: list[str] = field(default_factory=list)
    first_line: int = 1  # the first row's line, if there is no LINE column
    part: int | None = None  # TRAIN, VALIDATION or TEST, in a published split

    @classmethod
    def of_frame(cls, label: str, layout: str, frame: pl.LazyFrame, options: ReadOptions) -> Self:
        """Collect the needed columns, with each field of a struct as a column such as venue.id."""
        leaves = dict(_leaves(frame.collect_schema(), pl.selectors.by_name))
        header = [name for name in leaves if name != PARSE_ERROR]
        needed = {*needed_columns(header, options), PARSE_ERROR}
        rows = frame.select(leaves[name].alias(name) for name in leaves if name in needed).collect()
        return cls(label, layout, header, pl.DataFrame(map(printable, rows)))

    def line(self, row: int) -> int:
        return self.rows[LINE][row] if LINE in self.rows else self.first_line + row

    def has(self, role: str, options: ReadOptions) -> bool:
        return role in roles_among(self.header, options)


def _leaves(schema: Any, select: Any, prefix: str = "") -> Iterator[tuple[str, pl.Expr]]:
    for name, dtype in schema.items():
        column = select(name)
        if not isinstance(dtype, pl.Struct):
            yield prefix + name, column
        elif {"type", "coordinates"} <= dtype.to_schema().keys():  # GeoJSON
            yield prefix + name, column.struct.json_encode()
        else:
            yield from _leaves(dtype.to_schema(), column.struct.field, f"{prefix}{name}.")


def needed_columns(header: Sequence[str], options: ReadOptions) -> list[str]:
    """Return the columns to load: all of a table of POIs, but of visits only those with a role."""
    if "user" not in roles_among(header, options):
        return [name for name in header if not _WILDCARD.search(name)]
    return [
        name
        for name in header
        if options.role_for(name) or may_name_time(name) or canonical(name) in options.extra
    ]


def roles_among(cells: Iterable[str | None], options: ReadOptions) -> set[str]:
    return {role for cell in cells if cell and (role := options.role_for(cell))}


def find_header(rows: Sequence[Sequence[str | None]], options: ReadOptions) -> tuple[int, int]:
    """Return how many roles the likeliest header row names, and the index of that row."""
    found = [roles_among(row, options) for row in rows[:HEADER_SEARCH_ROWS]]
    scores = [len(roles - _ALSO_VALUES) for roles in found] or [0]
    return max(scores), scores.index(max(scores))


def distinct_names(cells: Sequence[str | None]) -> list[str]:
    """Make names unique by appending underscores, which leaves their role unchanged."""
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = (cell or "").strip() or f"column {number}"
        while name in names:
            name += "_"
        names[name] = None
    return list(names)


def rows_to_frame(rows: Iterable[Sequence[object]], names: Sequence[str]) -> pl.DataFrame:
    """Build a frame in batches from rows of the form [line, parse error, *text cells]."""
    schema = pl.Schema({LINE: pl.UInt32, PARSE_ERROR: pl.String, **dict.fromkeys(names, pl.String)})
    pieces, remaining = [pl.DataFrame(schema=schema)], iter(rows)
    while batch := list(islice(remaining, _BATCH_ROWS)):
        pieces.append(pl.DataFrame(list(zip(*batch, strict=True)), schema=schema, orient="col"))
    return pl.concat(pieces)
