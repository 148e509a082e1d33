"""The result of parsing one file, sheet, query or frame, and helpers for the parsers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Self

import polars as pl

from geoie.data.reading.names import canonical, may_name_time, role_of
from geoie.data.reading.options import ReadOptions

# The names of two extra columns that a parser may add.
LINE = "<line>"  # the line on which a row starts
PARSE_ERROR = "<parse error>"  # why a row could not be split into its fields
HEADER_SEARCH_ROWS = 50
_BATCH_ROWS = 50_000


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
        header = frame.collect_schema().names()
        return cls(
            label,
            layout,
            header,
            frame.select(pl.selectors.by_name(needed_columns(header, options))).collect(),
        )

    def line(self, row: int) -> int:
        return self.rows[LINE][row] if LINE in self.rows else self.first_line + row

    def has(self, role: str, options: ReadOptions) -> bool:
        return role in roles_among(self.header, options)


def needed_columns(header: Sequence[str], options: ReadOptions) -> list[str]:
    """Return the columns that may play a role, so that the others need not be loaded."""
    chosen = {canonical(name) for names in options.chosen.values() for name in names}
    return [
        name for name in header if role_of(name) or may_name_time(name) or canonical(name) in chosen
    ]


def role_for(name: str, options: ReadOptions) -> str | None:
    for role, names in options.chosen.items():
        if canonical(name) in map(canonical, names):
            return role
    return role_of(name)


def roles_among(cells: Iterable[str | None], options: ReadOptions) -> set[str]:
    return {role for cell in cells if cell and (role := role_for(cell, options))}


def find_header(rows: Sequence[Sequence[str | None]], options: ReadOptions) -> tuple[int, int]:
    """Return how many roles the likeliest header row names, and the index of that row."""
    scores = [len(roles_among(row, options)) for row in rows[:HEADER_SEARCH_ROWS]] or [0]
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
