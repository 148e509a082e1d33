"""Ids and labels: text as the user wrote it, numbered in sorted order."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl

from geoie.data.sorting import in_pieces, take

MISSING = -1
_PADDING = " \t\r\n\0\u00a0\u2009\u200b\u202f\u3000\ufeff"


def is_plain(column: pl.Series) -> bool:
    return not (column.dtype.is_nested() or column.dtype == pl.Object)


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():  # one missing value turns pandas' integer ids into floats
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False)
        # Past the last exact integer an id has lost digits: show that, as a spreadsheet would.
        exact = column.abs() <= (2**24 if column.dtype == pl.Float32 else 2**53)
        lossy = column.filter(~exact).unique()
        rounded = column.replace_strict(
            lossy, [f"{value:.5E}" for value in lossy], default=None, return_dtype=pl.String
        )
        text = whole.cast(pl.String).zip_with(whole == column, column.cast(pl.String))
        return rounded.fill_null(text)
    if isinstance(column.dtype, pl.BaseExtension):
        column = column.ext.storage()
    if column.dtype == pl.Binary:
        return _binary_as_text(column)
    if isinstance(column.dtype, pl.Duration):
        column = column.dt.total_nanoseconds().cast(pl.Time, strict=False)
    return column.cast(pl.String)


def _binary_as_text(column: pl.Series) -> pl.Series:
    """Old Parquet writers store text as bytes; newer ones, UUIDs."""
    try:
        return column.cast(pl.String)
    except pl.exceptions.ComputeError:
        uuid = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"
        return column.bin.encode("hex").str.replace(uuid, "$1-$2-$3-$4-$5")


@dataclass(frozen=True, repr=False)
class Coded:
    labels: pl.Series  # distinct and sorted
    codes: np.ndarray  # int32 a row: its label's place, or MISSING

    def only(self, keep: np.ndarray) -> "Coded":
        """The other rows become MISSING, and labels that only they had are gone."""
        if keep.all():
            return self
        codes = np.where(keep, self.codes, MISSING)
        used = _occurring(codes, len(self.labels))
        if used.all():
            return Coded(self.labels, codes)
        return Coded(self.labels.filter(used), look_up(np.cumsum(used, dtype=np.int32) - 1, codes))

    def places_in(self, labels: pl.Series) -> np.ndarray:
        """Each row's place among other sorted labels, or MISSING."""
        found = self.labels.to_frame("label").join(
            labels.to_frame("label").with_row_index(), on="label", how="left", maintain_order="left"
        )
        return look_up(found["index"].cast(pl.Int32).fill_null(MISSING).to_numpy(), self.codes)

    def matching(self, pattern: str) -> np.ndarray | None:
        hits = self.labels.str.contains(pattern)
        return np.append(hits.to_numpy(), False)[self.codes] if hits.any() else None


def encode(column: pl.Series, prose: bool = False) -> Coded:
    """Spaces around a value are dropped. In prose, accents and spaces take one form as well."""
    labels, numbers, codes = _distinct(column)
    labels = labels.str.strip_chars(_PADDING)
    if prose:
        labels = labels.str.normalize("NFC").str.replace_all(r"\r\n?", "\n")
        labels = labels.str.replace_all("\u00a0", " ", literal=True)
    labels = labels.set(labels == "", None)
    order = labels.arg_sort(nulls_last=True)[: labels.count()].to_numpy()
    ordered = labels.gather(order)
    fresh = ordered.ne_missing(ordered.shift())
    places = np.full(numbers.max(initial=0) + 1, MISSING, np.int32)
    places[numbers[order]] = np.cumsum(fresh.to_numpy(), dtype=np.int32) - 1
    return Coded(ordered.filter(fresh), look_up(places, codes))


def look_up(places: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return take(np.append(places, MISSING).astype(np.int32), codes)


def _distinct(column: pl.Series) -> tuple[pl.Series, np.ndarray, np.ndarray]:
    """The distinct values as text, a small number for each, and each row's number."""
    small = column.dtype.is_integer() and _within(column, min(8 * len(column), 2**30))
    if not (small or isinstance(column.dtype, pl.Categorical)):
        column = as_text(column).cast(pl.Categorical(pl.Categories.random()))
    physical = column.to_physical()
    signed = physical.reinterpret(signed=True) if physical.dtype == pl.UInt32 else physical
    codes = signed.cast(pl.Int32).fill_null(MISSING).to_numpy()
    numbers = np.flatnonzero(_occurring(codes, int(codes.max(initial=0)) + 1))
    values = pl.Series(numbers).cast(physical.dtype)
    return (values if small else values.cat.to(column.dtype)).cast(pl.String), numbers, codes


def _within(column: pl.Series, limit: int) -> bool:
    return cast(int, column.min() or 0) >= 0 and cast(int, column.max() or 0) <= limit


def _occurring(codes: np.ndarray, size: int) -> np.ndarray:
    used = np.zeros(size + 1, np.bool_)  # MISSING marks the last
    in_pieces(lambda span: used.put(codes[span], True, mode="wrap"), len(codes))
    return used[:-1]
