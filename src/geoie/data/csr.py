"""Row operations for tables in compressed sparse row (CSR) form.

Row r of such a table holds the entries `starts[r]:starts[r + 1]` of each of its columns.
"""

from typing import NamedTuple, Self

import numpy as np


def row_of_each_entry(starts: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))


def starts_of_rows(sorted_rows: np.ndarray, row_count: int) -> np.ndarray:
    """Return `starts` for entries that are sorted by row. It inverts `row_of_each_entry`."""
    return np.searchsorted(sorted_rows, np.arange(row_count + 1, dtype=sorted_rows.dtype))


def take_rows(starts: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the `starts` and the entry indices of some rows. A negative row comes out empty."""
    lengths = np.where(rows < 0, 0, starts[rows + 1] - starts[rows])
    taken = np.concatenate([[0], np.cumsum(lengths)])
    return taken, np.repeat(starts[rows] - taken[:-1], lengths) + np.arange(taken[-1])


def starts_after_filter(starts: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Return `starts` once only the entries flagged in `keep` remain."""
    return np.searchsorted(np.flatnonzero(keep), starts)


class Splice(NamedTuple):
    """Makes a table from some rows of an old one and a patch with the others, without sorting."""

    starts: np.ndarray  # of the result
    is_kept: np.ndarray  # a flag for each entry of the old table
    is_old: np.ndarray  # a flag for each entry of the result

    @classmethod
    def of(cls, old_starts: np.ndarray, old_rows: np.ndarray, patch_starts: np.ndarray) -> Self:
        """Row r is the old row `old_rows[r]`, or the patch's row r where that is negative.

        The old rows must keep their order.
        """
        is_old, kept = old_rows >= 0, np.zeros(len(old_starts) - 1, np.bool_)
        old_lengths, lengths = np.diff(old_starts), np.diff(patch_starts)
        kept[old_rows[is_old]], lengths[is_old] = True, old_lengths[old_rows[is_old]]
        flags = np.repeat(kept, old_lengths), np.repeat(is_old, lengths)
        return cls(np.append(0, lengths.cumsum()), *flags)

    def column(self, old: np.ndarray, patch: np.ndarray) -> np.ndarray:
        values = np.empty(len(self.is_old), old.dtype)
        values[self.is_old], values[~self.is_old] = old[self.is_kept], patch
        return values
