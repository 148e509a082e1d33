"""Sorting millions of rows by several keys, faster than a comparison sort of rows."""

from collections.abc import Sequence

import numpy as np
import polars as pl


def sorted_order(keys: Sequence[np.ndarray]) -> np.ndarray:
    """The stable order of rows by these keys. The first two must be integers.

    NumPy sorts plain 64-bit words with vector instructions, so each row becomes one word: the
    leading bits of its keys, then its row number. Only rows that tie on those are compared in full.
    """
    size = len(keys[0])
    if not size:
        return np.zeros(0, np.int64)
    row_bits = size.bit_length()
    room = 63 - row_bits
    words = np.zeros(size, np.int64)
    for key in keys[:2]:
        offsets = key - key.min()
        bits = int(offsets.max()).bit_length()
        kept = min(bits, room)
        offsets >>= bits - kept
        words <<= kept
        words |= offsets
        room -= kept
    words <<= row_bits
    words |= np.arange(size, dtype=np.uint32)
    words.sort()
    order = words & ((1 << row_bits) - 1)
    words >>= row_bits
    follows = np.flatnonzero(words[1:] == words[:-1])
    if len(follows):
        tied = np.zeros(size, np.bool_)
        tied[follows] = tied[follows + 1] = True
        rows = order[tied]
        ties = pl.DataFrame({str(place): key[rows] for place, key in enumerate(keys)})
        by_all = pl.arg_sort_by(ties.columns, maintain_order=True)
        order[tied] = rows[ties.select(by_all).to_series()]
    return order
