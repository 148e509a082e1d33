"""Ids and labels: text as the user wrote it, numbered in sorted order."""

from dataclasses import dataclass

import numpy as np
import polars as pl

MISSING = -1
_PADDING = " \t\r\n\0\u00a0\u2009\u200b\u202f\u3000\ufeff"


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
    if column.dtype == pl.Duration:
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

    def where(self, keep: np.ndarray) -> "Coded":
        """Some rows, none of them missing, and only the labels that they use."""
        codes = self.codes[keep]
        used = np.zeros(len(self.labels), np.bool_)
        used[codes] = True
        return Coded(self.labels.filter(used), (np.cumsum(used, dtype=np.int32) - 1)[codes])

    def places_in(self, labels: pl.Series) -> np.ndarray:
        """Each row's place among other sorted labels, or MISSING."""
        found = self.labels.to_frame("label").join(
            labels.to_frame("label").with_row_index(), on="label", how="left", maintain_order="left"
        )
        return _translate(self.codes, found["index"])

    def matching(self, pattern: str) -> np.ndarray | None:
        hits = self.labels.str.contains(pattern)
        return np.append(hits.to_numpy(), False)[self.codes] if hits.any() else None


def encode(column: pl.Series, prose: bool = False) -> Coded:
    """Spaces around a value are dropped. In prose, accents and spaces take one form as well."""
    labels, codes = _distinct(column)
    labels = labels.str.strip_chars(_PADDING)
    if prose:
        labels = labels.str.normalize("NFC").str.replace_all(r"\r\n?", "\n")
        labels = labels.str.replace_all("\u00a0", " ", literal=True)
    labels = labels.set(labels == "", None)
    order = labels.arg_sort(nulls_last=True)[: labels.count()].to_numpy()
    ordered = labels.gather(order)
    fresh = ordered.ne_missing(ordered.shift())
    places = np.full(len(labels) + 1, MISSING, np.int32)
    places[order] = np.cumsum(fresh.to_numpy()) - 1
    return Coded(ordered.filter(fresh), places[codes])


def _distinct(column: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct values in any order, and each row's place among them, or MISSING."""
    categories = pl.Categories.random()
    coded = as_text(column).cast(pl.Categorical(categories))  # the labels live as long as this
    codes = coded.to_physical().cast(pl.Int32).fill_null(MISSING).to_numpy()
    return categories.to_series(), codes


def _translate(codes: np.ndarray, places: pl.Series) -> np.ndarray:
    return np.append(places.cast(pl.Int32).fill_null(MISSING), np.int32(MISSING))[codes]
