"""Row operations for tables in compressed sparse row (CSR) form.

Row r of such a table holds the entries `starts[r]:starts[r + 1]` of each of its columns.
"""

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
    return np.concatenate([[0], np.cumsum(keep)])[starts]
