"""Who has been where: one row of distinct POIs a person."""

from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NOBODY = -1
NO_TIME = 0
_CELL_HASH = np.array([0x2545F491, 0x9E3779B97F4A7, 0x5851F42D4C957F2D])


def pair_keys(rows: np.ndarray, pois: np.ndarray) -> np.ndarray:
    """One integer a pair, which sorts by row and then by POI."""
    return rows.astype(np.int64) << 32 | pois


class Histories(NamedTuple):
    """A sparse matrix by rows, which kernels take as it is.

    Row r holds the entries `starts[r]:starts[r + 1]`, sorted by POI. Times are microseconds since
    1970 in UTC, and all `NO_TIME` in data without them.
    """

    users: np.ndarray  # int32: each row's user number, or NOBODY for somebody never seen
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
        """From entries in any order. Those of one row and POI are merged."""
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
        return np.repeat(np.arange(self.size, dtype=np.int32), self.lengths)

    @property
    def entries(self) -> tuple[np.ndarray, ...]:
        return self.pois, self.counts, self.first_times, self.last_times

    @property
    def timed(self) -> bool:
        return bool(self.last_times.any())

    def visitors(self, poi_count: int) -> np.ndarray:
        return np.bincount(self.pois, minlength=poi_count)

    def by_cell(self, points: np.ndarray, cell_km: float) -> np.ndarray:
        """A number for each entry, shared by one person's POIs within one cell of a grid."""
        cells = (np.floor(points / cell_km).astype(np.int64) * _CELL_HASH).sum(axis=1)
        return np.unique(
            cells[self.pois] + (self.rows.astype(np.int64) << 32), return_inverse=True
        )[1]

    def slice_rows(self, rows: slice) -> "Histories":
        """Consecutive rows, sharing memory with these."""
        starts = self.starts[rows.start : rows.stop + 1]
        span = slice(starts[0], starts[-1])
        return Histories(
            self.users[rows], starts - starts[0], *[column[span] for column in self.entries]
        )

    def take(self, rows: np.ndarray) -> "Histories":
        lengths = self.starts[rows + 1] - self.starts[rows]
        starts = np.concatenate([[0], np.cumsum(lengths)])
        picked = np.repeat(self.starts[rows] - starts[:-1], lengths) + np.arange(starts[-1])
        return Histories(self.users[rows], starts, *[column[picked] for column in self.entries])

    def where(self, keep: np.ndarray) -> "Histories":
        """The same rows with only some entries."""
        starts = np.concatenate([[0], np.cumsum(keep)])[self.starts]
        return Histories(self.users, starts, *[column[keep] for column in self.entries])

    def matrix(self, poi_count: int, values: np.ndarray | None = None) -> "csr_array":
        """For sparse algebra: rows by POIs, holding ones or one value an entry."""
        from scipy.sparse import csr_array

        data = np.ones(len(self.pois), np.float32) if values is None else values
        starts = self.starts.astype(np.int32)
        return csr_array((data, self.pois, starts), shape=(self.size, poi_count))
