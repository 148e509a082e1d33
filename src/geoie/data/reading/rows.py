"""The rows of one or more tables under our column names, and which of them are still in."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import polars as pl

from geoie.data.reading.downcasting import stacked
from geoie.data.reading.ids import MISSING, Coded, as_text, encode
from geoie.data.reading.options import Options
from geoie.data.reading.roles import assign_roles, missing_columns
from geoie.data.reading.table import FLAW, Table
from geoie.data.report import Example, ReadingReport, Skipped
from geoie.errors import GeoIEError
from geoie.runtime.threads import parallel_map

EXAMPLES = 5
MAX_COUNT = 10**9
_ROUNDED_ID = r"^\d([.,]\d+)?E\+\d\d$"


class Rows:
    def __init__(
        self,
        tables: Sequence[Table],
        roles: Sequence[str],
        required: Sequence[str],
        options: Options,
        report: ReadingReport,
        of_pois: bool = False,
    ) -> None:
        self.tables, self.options, self.report = tables, options, report
        self._suffix = " in the POI table" if of_pois else ""
        flag = self.flag = "--poi-column" if of_pois else "--column"
        assigned = [assign_roles(table, roles, required, options, flag) for table in tables]
        self.names = {role: name for _, names in assigned for role, name in names.items()}
        for table, (frame, names) in zip(tables, assigned, strict=True):
            report.notes += table.notes
            lacking = self.names.keys() - names - {"name", "category", "utc_offset"}
            if lacking and frame.height:
                raise GeoIEError(missing_columns(table, sorted(lacking), flag))
        frames = [frame for frame, _ in assigned]
        self._starts = [0, *accumulate(map(len, frames))]
        self.raw = stacked(frames)
        self.keep = np.ones(self.raw.height, np.bool_)
        self._blank = 0
        self._skipped: dict[str, tuple[int, Example]] = {}
        if FLAW in self.raw:
            for flaw in self.raw[FLAW].drop_nulls().unique().sort():
                self.skip(flaw, self.raw[FLAW].eq_missing(flaw).to_numpy())

    def __contains__(self, role: str) -> bool:
        return role in self.names

    @property
    def label(self) -> str:
        return self.tables[0].label + (" and the files beside it" if self.tables[1:] else "")

    @property
    def parts(self) -> np.ndarray | None:
        if self.tables[0].part is None:
            return None
        parts = np.array([table.part for table in self.tables], np.int8)
        return np.repeat(parts, np.diff(self._starts))

    def ids(self, *roles: str) -> list[Coded]:
        """Skips the rows without these ids. Wholly empty rows go without a word."""
        found = parallel_map(encode, [self.raw[role] for role in roles])
        for role, coded in zip(roles, found, strict=True):
            if (missing := coded.codes == MISSING).any():
                self._drop_blank(np.flatnonzero(missing & self.keep))
                self.skip(f"no {role} id", missing)
            if (rounded := coded.matching(_ROUNDED_ID)) is not None:
                self.skip(f"{role} id rounded to a number", rounded, role)
            if len(coded.labels) and _formatted_as_numbers(coded.labels):
                self.report.notes.append(
                    f"Some {role} ids in {self.label} look formatted as numbers, like 12.0 or "
                    "1,200. They are kept as written; export them as text to match other tables."
                )
        return found

    def skip(self, reason: str, bad: np.ndarray, *shown: str) -> None:
        """`bad` is a flag for each row, or row numbers in order."""
        rows = np.flatnonzero(bad) if bad.dtype == np.bool_ else bad
        rows = rows[self.keep[rows]]
        if not len(rows):
            return
        self.keep[rows] = False
        first = self.record(reason, rows, *shown)
        self._skipped[reason] = len(rows), first
        if self.options.strict:
            raise GeoIEError(f"{first}: {reason}. Mend the row, or drop --strict to skip it.")

    def record(self, reason: str, rows: np.ndarray, *shown: str) -> Example:
        examples = [self._example(int(row), shown) for row in rows[:EXAMPLES]]
        skipped = self.report.skipped.setdefault(reason + self._suffix, Skipped())
        skipped.count += len(rows)
        if "count" in self:
            counts = as_text(self.raw["count"].gather(rows)).cast(pl.Float64, strict=False)
            skipped.visits += float(counts.filter(counts.is_between(0, MAX_COUNT)).sum())
        skipped.examples += examples[: EXAMPLES - len(skipped.examples)]
        return examples[0]

    def check_enough_left(self, mends: dict[str, str]) -> None:
        total, left = len(self.keep) - self._blank, int(np.count_nonzero(self.keep))
        if not total:
            raise GeoIEError(f"{self.label} has no rows of data. Check the export or the query.")
        if 2 * left < total:
            reason, (_, example) = max(self._skipped.items(), key=lambda item: item[1][0])
            mend = next((text for word, text in mends.items() if word in reason), mends[""])
            raise GeoIEError(
                f"{total - left:,} of {total:,} rows are unusable. "
                f"The commonest cause: {reason}, as at {example}.\n{mend}"
            )

    def _drop_blank(self, suspects: np.ndarray) -> None:
        for column in self.raw:
            suspects = suspects[encode(column[suspects]).codes == MISSING]
        self.keep[suspects] = False
        self._blank += len(suspects)

    def _example(self, row: int, shown: Sequence[str]) -> Example:
        number = bisect_right(self._starts, row) - 1
        table = self.tables[number]
        values = [self.raw[role][row] for role in shown]
        values = ["" if value is None else str(value)[:60] for value in values]
        line = table.line(row - self._starts[number])
        return Example(table.label, line, ", ".join(values) if shown else None)


def _formatted_as_numbers(ids: pl.Series) -> bool:
    sample = ids.gather_every(len(ids) // 1000 + 1)
    formatted = sample.str.contains(r"^(\d+\.0|\d{1,3}([,.\s]\d{3})+)$")
    return formatted.any() and (formatted | sample.str.contains(r"^\d+$")).all()
