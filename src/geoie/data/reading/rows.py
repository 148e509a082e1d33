"""The rows of one or more tables while they are being cleaned."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import polars as pl

from geoie.data.reading.downcasting import concat_frames
from geoie.data.reading.ids import MISSING, EncodedColumn, as_text, encode, format_warnings
from geoie.data.reading.names import canonical
from geoie.data.reading.options import ReadOptions
from geoie.data.reading.roles import assign_roles, describe_missing
from geoie.data.reading.table import PARSE_ERROR, Table
from geoie.data.report import Example, ReadingReport, Skipped
from geoie.errors import EmptySourceError, GeoIEError
from geoie.runtime.threads import parallel_map

MAX_EXAMPLES = 5
MAX_COUNT = 10**9
_SAMPLE_ROWS = 50_000
_ROUNDED_ID = r"^\d([.,]\d+)?E\+\d\d$"


class RawRows:
    """The unparsed rows of some tables, with a mask of those that have not been skipped.

    Attributes:
        raw: The concatenated rows, with each column renamed to its role.
        keep: One flag for each row, which `skip` clears.
        names: The source's column name for each role that was found.
        prefix: "poi_" for a table of POIs, whose keywords error messages then suggest.
    """

    def __init__(
        self,
        tables: Sequence[Table],
        roles: Sequence[str],
        required: Sequence[str],
        options: ReadOptions,
        report: ReadingReport,
        prefix: str = "",
    ) -> None:
        self.tables, self.options, self.report, self.prefix = tables, options, report, prefix
        assigned = [assign_roles(table, roles, required, options, prefix) for table in tables]
        self.names = {role: name for _, names in assigned for role, name in names.items()}
        for table, (frame, names) in zip(tables, assigned, strict=True):
            report.notes += table.notes
            lacking = (self.names.keys() - names) & {"lat", "lon", "time", "count"}
            if lacking and frame.height:
                raise GeoIEError(describe_missing(table, sorted(lacking), prefix))
        frames = [frame for frame, _ in assigned]
        self._starts = [0, *accumulate(map(len, frames))]
        self.raw = concat_frames(frames)
        self.keep = np.ones(self.raw.height, np.bool_)
        self._faults: dict[str, tuple[int, Example]] = {}
        if PARSE_ERROR in self.raw:
            for parse_error in self.raw[PARSE_ERROR].drop_nulls().unique().sort():
                self.skip(parse_error, self.raw[PARSE_ERROR].eq_missing(parse_error).to_numpy())
            self.raw = self.raw.drop(PARSE_ERROR)
        if "user" in self and "name" not in options.chosen and (owner := self._other_named()):
            report.notes.append(f"Ignored the column {self.names.pop('name')}: it names {owner}.")
            self.raw = self.raw.drop("name")

    def __contains__(self, role: str) -> bool:
        return role in self.names

    @property
    def label(self) -> str:
        return self.tables[0].label + (" and the files beside it" if self.tables[1:] else "")

    @property
    def parts(self) -> np.ndarray | None:
        """Return each row's part of a published split, or None if the tables are no split."""
        if self.tables[0].part is None:
            return None
        parts = np.array([table.part for table in self.tables], np.int8)
        return np.repeat(parts, np.diff(self._starts))

    def ids(self, *roles: str) -> list[EncodedColumn]:
        """Encode these id columns, and skip rows without a valid id. Blank rows go unreported."""
        found = parallel_map(encode, [self.raw[role] for role in roles])
        for role, coded in zip(roles, found, strict=True):
            if (missing := coded.codes == MISSING).any():
                self._drop_blank(np.flatnonzero(missing & self.keep))
                self.skip(f"no {role} id", missing)
            self.skip(f"{role} id rounded to a number", coded.matches(_ROUNDED_ID), role)
            self.report.notes += format_warnings(coded.labels, role, self.label)
        return found

    def skip(self, reason: str, bad: np.ndarray, *shown: str, faulty: bool = True) -> None:
        """Skip and report the `bad` rows. Only `faulty` ones can stop the reading.

        `bad` is a boolean mask or sorted row indices. The report quotes the `shown` columns.
        """
        rows = np.flatnonzero(bad) if bad.dtype == np.bool_ else bad
        rows = rows[self.keep[rows]]
        if not len(rows):
            return
        self.keep[rows] = False
        first = self.record(reason, rows, *shown)
        if faulty:
            self._faults[reason] = len(rows), first
        if faulty and self.options.strict:
            raise GeoIEError(f"{first}: {reason}. Fix the row, or drop strict=True to skip it.")

    def sample(self, *roles: str) -> pl.DataFrame:
        """Return the distinct complete combinations of these roles in the first rows."""
        return self.raw.head(_SAMPLE_ROWS).select(roles).drop_nulls().unique()

    def record(self, reason: str, rows: np.ndarray, *shown: str) -> Example:
        """Add these rows to the report under `reason`, and return the first as an example."""
        examples = [self._example(int(row), shown) for row in rows[:MAX_EXAMPLES]]
        suffix = " in the POI table" if self.prefix else ""
        skipped = self.report.skipped.setdefault(reason + suffix, Skipped())
        skipped.count += len(rows)
        if "count" in self:
            counts = as_text(self.raw["count"].gather(rows)).cast(pl.Float64, strict=False)
            skipped.visits += float(counts.filter(counts.is_between(0, MAX_COUNT)).sum())
        skipped.examples += examples[: MAX_EXAMPLES - len(skipped.examples)]
        return examples[0]

    def require_most_valid(self, hints: dict[str, str]) -> None:
        """Raise an error if more than half of the rows were skipped.

        The message gives the first hint whose key occurs in the commonest reason.
        """
        left = int(np.count_nonzero(self.keep))
        total = left + sum(count for count, _ in self._faults.values())
        if not total:
            raise EmptySourceError(
                f"{self.label} has no rows of data. Check the export or the query."
            )
        if 2 * left < total:
            reason, (_, example) = max(self._faults.items(), key=lambda item: item[1][0])
            hint = next((text for word, text in hints.items() if word in reason), hints[""])
            raise GeoIEError(
                f"{total - left:,} of {total:,} rows are unusable. "
                f"The commonest cause: {reason}, as at {example}.\n{hint}"
            )

    def _other_named(self) -> str | None:
        """Return what a column called just `name` or `title` goes with, if not with the POI."""
        if (column := canonical(self.names.get("name", ""))) not in ("name", "title"):
            return None
        sample = self.sample("user", "poi", "name")
        by_user, by_poi = (sample.n_unique([role, "name"]) for role in ("user", "poi"))
        varies = sample["poi"].n_unique() < 0.9 * by_poi
        if column == "title":
            return "the visits or reviews" if varies else None
        one_each = sample["user"].n_unique() >= max(2, 0.9 * by_user)
        return "the users" if one_each and (by_user < by_poi or varies) else None

    def _drop_blank(self, suspects: np.ndarray) -> None:
        """Drop those of the `suspects` rows that are empty in every column."""
        for column in self.raw:
            suspects = suspects[encode(column[suspects], missing=[""]).codes == MISSING]
        self.keep[suspects] = False

    def _example(self, row: int, shown: Sequence[str]) -> Example:
        number = bisect_right(self._starts, row) - 1
        table = self.tables[number]
        values = [self.raw[role][row] for role in shown]
        values = ["" if value is None else str(value)[:60] for value in values]
        line = table.line(row - self._starts[number])
        return Example(table.label, line, ", ".join(values) if shown else None)
