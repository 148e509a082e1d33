"""A source's rows before any of them is judged."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Self

import polars as pl

from geoie.data.reading.names import hints_at_time, plain, role_of
from geoie.data.reading.options import Options

LINE = "<line>"
FLAW = "<flaw>"  # why a row could not be split into its fields
HEADER_SEARCH_ROWS = 50
_BATCH_ROWS = 50_000


@dataclass(eq=False, repr=False)
class Table:
    label: str
    layout: str
    header: list[str]  # all of the source's columns
    rows: pl.DataFrame  # those that may matter; LINE and FLAW if need be
    notes: list[str] = field(default_factory=list)
    first_line: int = 1  # of rows without LINE, which take a line each
    part: int | None = None

    @classmethod
    def of_frame(cls, label: str, layout: str, frame: pl.LazyFrame, options: Options) -> Self:
        header = frame.collect_schema().names()
        return cls(
            label,
            layout,
            header,
            frame.select(pl.selectors.by_name(useful(header, options))).collect(),
        )

    def line(self, row: int) -> int:
        return self.rows[LINE][row] if LINE in self.rows else self.first_line + row

    def has(self, role: str, options: Options) -> bool:
        return role in roles_among(self.header, options)


def useful(header: Sequence[str], options: Options) -> list[str]:
    chosen = {plain(name) for names in options.chosen.values() for name in names}
    return [
        name for name in header if role_of(name) or hints_at_time(name) or plain(name) in chosen
    ]


def role_for(name: str, options: Options) -> str | None:
    for role, names in options.chosen.items():
        if plain(name) in map(plain, names):
            return role
    return role_of(name)


def roles_among(cells: Iterable[str | None], options: Options) -> set[str]:
    return {role for cell in cells if cell and (role := role_for(cell, options))}


def find_header(rows: Sequence[Sequence[str | None]], options: Options) -> tuple[int, int]:
    """How many of our columns the likeliest header names, and which row it is."""
    scores = [len(roles_among(row, options)) for row in rows[:HEADER_SEARCH_ROWS]] or [0]
    return max(scores), scores.index(max(scores))


def distinct_names(cells: Sequence[str | None]) -> list[str]:
    """A repeated name gains underscores, so it still counts as a candidate for the same role."""
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = (cell or "").strip() or f"column {number}"
        while name in names:
            name += "_"
        names[name] = None
    return list(names)


def gather(rows: Iterable[Sequence[object]], names: Sequence[str]) -> pl.DataFrame:
    """From rows of a line number, a flaw and then text, never all held as Python objects."""
    schema = pl.Schema({LINE: pl.UInt32, FLAW: pl.String, **dict.fromkeys(names, pl.String)})
    pieces, remaining = [pl.DataFrame(schema=schema)], iter(rows)
    while batch := list(islice(remaining, _BATCH_ROWS)):
        pieces.append(pl.DataFrame(list(zip(*batch, strict=True)), schema=schema, orient="col"))
    return pl.concat(pieces)
