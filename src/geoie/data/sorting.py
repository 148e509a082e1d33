"""Sorting and gathering millions of rows, in pieces that stay in the cache and on every core."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from geoie.runtime.threads import parallel_map, slices

_PIECE_ROWS = 2**16


def in_pieces(work: Callable[[slice], object], size: int) -> None:
    parallel_map(work, slices(size, _PIECE_ROWS))


def take(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`values[rows]`."""
    taken = np.empty(len(rows), values.dtype)
    in_pieces(lambda span: values.take(rows[span], out=taken[span], mode="wrap"), len(rows))
    return taken


def sorted_order(keys: Sequence[np.ndarray]) -> np.ndarray:
    """The stable order of rows by these keys. The first two must be integers.

    NumPy sorts plain 64-bit words with vector instructions, so each row becomes one word: the
    leading bits of its keys, then its row number. Only rows that tie on those are compared in full.
    """
    size = len(keys[0])
    if not size:
        return np.zeros(0, np.int64)
    row_bits = size.bit_length()
    words = _packed(keys[:2], row_bits)
    words.sort()
    follows = np.zeros(size + 1, np.bool_)  # whether a row ties with the one before

    def compare(span: slice) -> None:
        follows[1:][span] = (words[1:][span] ^ words[:-1][span]) >> row_bits == 0

    in_pieces(compare, size - 1)
    order = np.bitwise_and(words, (1 << row_bits) - 1, out=words)
    if follows.any():
        tied = follows[1:] | follows[:-1]
        rows = order[tied]
        ties = pl.DataFrame({str(place): take(key, rows) for place, key in enumerate(keys)})
        by_all = pl.arg_sort_by(ties.columns, maintain_order=True)
        order[tied] = rows[ties.select(by_all).to_series()]
    return order


def _packed(keys: Sequence[np.ndarray], row_bits: int) -> np.ndarray:
    words = np.empty(len(keys[0]), np.int64)
    ranges = [(int(key.min()), int(key.max())) for key in keys]

    def pack(span: slice) -> None:
        word, room = np.arange(span.start, span.stop), 63 - row_bits
        for key, (low, high) in zip(keys, ranges, strict=True):
            bits = (high - low).bit_length()
            kept = min(bits, room)
            room -= kept
            word |= (key[span].astype(np.int64) - low) >> (bits - kept) << (row_bits + room)
        words[span] = word

    in_pieces(pack, len(words))
    return words
