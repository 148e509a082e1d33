"""The user-by-POI matrix: each person's distinct POIs, with counts and first and last times."""

from __future__ import annotations  # so that inspect.signature needs no TYPE_CHECKING import

from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from geoie.data import csr

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NOBODY = -1
NO_TIME = 0
_DAY = 86_400 * 10**6
_CELL_HASH = np.array([0x2545F491, 0x9E3779B97F4A7, 0x5851F42D4C957F2D])


def pair_keys(rows: np.ndarray, pois: np.ndarray) -> np.ndarray:
    """Pack each (row, POI) pair into one int64 that sorts by row and then by POI."""
    return rows.astype(np.int64) << 32 | pois


class Histories(NamedTuple):
    """A CSR matrix with one row for each person, which kernels can take as it is.

    Row r holds the entries `starts[r]:starts[r + 1]`, sorted by POI. Times are microseconds since
    1970 in UTC. In a log without times they are all `NO_TIME`.
    """

    users: np.ndarray  # int32: each row's index in `World.users`, or NOBODY for a new person
    starts: np.ndarray  # int64
    pois: np.ndarray  # int32
    counts: np.ndarray  # float32
    first_times: np.ndarray  # int64
    last_times: np.ndarray  # int64

    @classmethod
    def from_entries(
        cls,
        users: np.ndarray,
        rows: np.ndarray,
        pois: np.ndarray,
        counts: np.ndarray,
        first_times: np.ndarray,
        last_times: np.ndarray,
    ) -> Self:
        """Build the matrix from entries in any order, merging those of the same row and POI."""
        keys = pair_keys(rows, pois)
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        heads = np.flatnonzero(np.diff(keys, prepend=-1))
        return cls(
            users.astype(np.int32),
            np.searchsorted(keys[heads], np.arange(len(users) + 1) << 32),
            pois[order[heads]].astype(np.int32),
            np.add.reduceat(counts[order], heads, dtype=np.float64).astype(np.float32),
            np.minimum.reduceat(first_times[order], heads),
            np.maximum.reduceat(last_times[order], heads),
        )

    @property
    def size(self) -> int:
        return len(self.users)

    @property
    def lengths(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    @property
    def rows(self) -> np.ndarray:
        """The row of each entry."""
        return csr.row_of_each_entry(self.starts)

    @property
    def entries(self) -> tuple[np.ndarray, ...]:
        return self.pois, self.counts, self.first_times, self.last_times

    @property
    def timed(self) -> bool:
        return bool(self.last_times.any())

    def end_time(self) -> int:
        """Return the time of the log's last visit, ignoring visits dated far past the rest.

        Those are typing errors, wrong clocks or placeholders such as the year 2099.
        """
        if not self.timed:
            return NO_TIME
        times = np.sort(self.last_times)
        size = len(times)
        span, gaps = times[size * 9 // 10] - times[size // 10], np.diff(times)
        suspect = gaps > 5 * 365 * _DAY
        suspect[: size // 2] = False
        last_few = slice(-(1 + size // 100), None)
        suspect[last_few] |= gaps[last_few] > max(30 * _DAY, span // 2)
        return int(times[suspect.argmax() if suspect.any() else -1])

    def visitors(self, poi_count: int) -> np.ndarray:
        """Count the distinct visitors of each POI."""
        return np.bincount(self.pois, minlength=poi_count)

    def by_cell(self, points: np.ndarray, cell_km: float) -> np.ndarray:
        """Give each entry a group number, shared by one person's POIs within one cell of a grid."""
        cells = (np.floor(points / cell_km).astype(np.int64) * _CELL_HASH).sum(axis=1)
        return np.unique(
            cells[self.pois] + (self.rows.astype(np.int64) << 32), return_inverse=True
        )[1]

    def in_spatial_order(self, rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Sort non-empty rows by one POI of each, given each POI's position in a spatial order."""
        return rows[np.argsort(positions[self.pois[self.starts[rows]]], kind="stable")]

    def slice_rows(self, rows: slice) -> Histories:
        """Return consecutive rows, which share their memory with this matrix."""
        starts = self.starts[rows.start : rows.stop + 1]
        span = slice(starts[0], starts[-1])
        return Histories(
            self.users[rows], starts - starts[0], *[column[span] for column in self.entries]
        )

    def take(self, rows: np.ndarray) -> Histories:
        """Return a copy of these rows. The row NOBODY comes out as a new person's empty one."""
        starts, entries = csr.take_rows(self.starts, rows)
        users = np.full(len(rows), NOBODY, np.int32)
        users[rows >= 0] = self.users[rows[rows >= 0]]
        return Histories(users, starts, *[column[entries] for column in self.entries])

    def where(self, keep: np.ndarray) -> Histories:
        """Return the same rows with only the entries flagged in `keep`."""
        starts = csr.starts_after_filter(self.starts, keep)
        return Histories(self.users, starts, *[column[keep] for column in self.entries])

    def find(self, rows: np.ndarray, pois: np.ndarray) -> np.ndarray:
        """Return the entry of each (row, POI) pair, or -1 where there is none. They broadcast."""
        stored = np.append(pair_keys(self.rows, self.pois), np.iinfo(np.int64).max)
        keys = pair_keys(rows, pois)
        entries = np.searchsorted(stored, keys)
        return np.where(stored[entries] == keys, entries, -1)

    def matrix(self, poi_count: int, values: np.ndarray | None = None) -> csr_array:
        """Return a SciPy matrix of rows by POIs that holds `values`, or ones by default."""
        from scipy.sparse import csr_array

        data = np.ones(len(self.pois), np.float32) if values is None else values
        starts = self.starts.astype(np.int32)
        return csr_array((data, self.pois, starts), shape=(self.size, poi_count))
