"""Every timed visit, by user and in time order."""

from typing import NamedTuple, Self

import numpy as np

from geoie.data import csr
from geoie.data.histories import Histories
from geoie.data.sorting import sorted_order

# Values of `utc_offsets` that are no offset:
UTC_ONLY = -32768  # the time is an instant, and the source did not say what the local time was
WALL_CLOCK = -32767  # the source gave the local time alone, which is stored as if it were UTC
SUMMARY = -32766  # from a format-1 file: it also counts undated visits since the pair's last event


class Events(NamedTuple):
    """A CSR table with one row for each person, sorted by time and then by POI within a row."""

    starts: np.ndarray  # int64: row r holds the entries starts[r]:starts[r + 1]
    pois: np.ndarray  # int32
    times: np.ndarray  # int64: microseconds since 1970 in UTC
    utc_offsets: np.ndarray  # int16: minutes ahead of UTC, or UTC_ONLY or WALL_CLOCK
    counts: np.ndarray  # float32: the number of visits that the entry stands for

    @classmethod
    def empty(cls, row_count: int) -> Self:
        """Return rows without any events, as in a log without times."""
        columns = (np.zeros(0, dtype) for dtype in (np.int32, np.int64, np.int16, np.float32))
        return cls(np.zeros(row_count + 1, np.int64), *columns)

    @classmethod
    def from_entries(cls, row_count: int, rows: np.ndarray, *columns: np.ndarray) -> Self:
        """Build the table from entries in any order. `columns` are the four after `starts`."""
        pois, times, _, counts = columns
        order = sorted_order([rows, times, pois, counts])
        return cls(csr.starts_of_rows(rows[order], row_count), *[each[order] for each in columns])

    @property
    def rows(self) -> np.ndarray:
        """The row of each entry."""
        return csr.row_of_each_entry(self.starts)

    def take(self, rows: np.ndarray) -> Events:
        """Return a copy of these rows. A negative row comes out empty."""
        starts, entries = csr.take_rows(self.starts, rows)
        return Events(starts, *[column[entries] for column in self[1:]])

    def where(self, keep: np.ndarray) -> Events:
        """Return the same rows with only the entries flagged in `keep`."""
        return Events(csr.starts_after_filter(self.starts, keep), *[c[keep] for c in self[1:]])

    def to_histories(self) -> Histories:
        """Merge each person's events into one entry for each distinct POI."""
        users = np.arange(len(self.starts) - 1)
        return Histories.from_entries(
            users, self.rows, self.pois, self.counts, self.times, self.times
        )
