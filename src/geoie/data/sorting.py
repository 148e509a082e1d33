"""Sort and gather millions of rows, on every core and in chunks that fit the cache.

With plain Polars in place of this module and `reading/downcasting.py`, reading 9 million rows takes
1.6 to 1.9 times as long, and 1.6 to 2.0 times the peak memory.
"""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from geoie.runtime.threads import parallel_map, slices

_CHUNK_ROWS = 2**16


def for_each_chunk(work: Callable[[slice], object], size: int) -> None:
    parallel_map(work, slices(size, _CHUNK_ROWS))


def take(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `values[rows]`, computed in parallel."""
    taken = np.empty(len(rows), values.dtype)
    for_each_chunk(lambda span: values.take(rows[span], out=taken[span], mode="wrap"), len(rows))
    return taken


def sorted_order(keys: Sequence[np.ndarray]) -> np.ndarray:
    """Return the stable argsort of rows by several keys, of which the first two are integers.

    NumPy sorts 64-bit integers with SIMD instructions, so each row is packed into one: the leading
    bits of its first two keys, then its row index. Only the rows that tie on those bits are
    compared by all keys.
    """
    size = len(keys[0])
    if not size:
        return np.zeros(0, np.int64)
    row_bits = size.bit_length()
    words = _pack_keys(keys[:2], row_bits)
    words.sort()
    ties_previous = np.zeros(size + 1, np.bool_)

    def compare(span: slice) -> None:
        ties_previous[1:][span] = (words[1:][span] ^ words[:-1][span]) >> row_bits == 0

    for_each_chunk(compare, size - 1)
    order = np.bitwise_and(words, (1 << row_bits) - 1, out=words)
    if ties_previous.any():
        tied = ties_previous[1:] | ties_previous[:-1]
        rows = order[tied]
        ties = pl.DataFrame({str(index): take(key, rows) for index, key in enumerate(keys)})
        by_all = pl.arg_sort_by(ties.columns, maintain_order=True)
        order[tied] = rows[ties.select(by_all).to_series()]
    return order


def _pack_keys(keys: Sequence[np.ndarray], row_bits: int) -> np.ndarray:
    """Pack as many leading bits of the keys as fit above each row's index into an int64."""
    words = np.empty(len(keys[0]), np.int64)
    ranges = [(int(key.min()), int(key.max())) for key in keys]

    def pack(span: slice) -> None:
        word, free_bits = np.arange(span.start, span.stop), 63 - row_bits
        for key, (low, high) in zip(keys, ranges, strict=True):
            bits = (high - low).bit_length()
            kept = min(bits, free_bits)
            free_bits -= kept
            word |= (key[span].astype(np.int64) - low) >> (bits - kept) << (row_bits + free_bits)
        words[span] = word

    for_each_chunk(pack, len(words))
    return words
