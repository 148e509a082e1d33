"""Convert ids and labels to and from text, and dictionary-encode them in sorted order."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from geoie.data.sorting import for_each_chunk, take

MISSING = -1
# What databases, spreadsheets and programs write for a missing value. NA and -1 can be real ids.
MISSING_IDS = (
    *("", "\\N", "NULL", "null", "(null)", "(NULL)", "[NULL]", "[null]", "<null>"),
    *("None", "nan", "NaN", "<NA>", "undefined", "N/A", "n/a"),
    *("#N/A", "#REF!", "#VALUE!", "#NAME?", "#NULL!", "#DIV/0!", "#NUM!"),
)
MISSING_LABELS = (*MISSING_IDS, "NA", "-1", "-1.0")
PADDING = " \t\r\n\0\u00a0\u2009\u200b\u202f\u3000\ufeff"
# Text that a spreadsheet would take for a formula. Some accept the full-width signs too.
FORMULA = r"\s*[=+\-@＝＋－＠]|[\t\r]"
# Ids must join back to the user's data, so those such as -0aB or +15551234, which cannot call
# anything, do not count.
FORMULA_ID = r"\s*[=@＝＋－＠]|\s+[+\-]|[\t\r]|-[\w.\-]*[^\w.\-]|\+\d*\D"
_ESCAPED = {"user": FORMULA_ID, "poi": FORMULA_ID, "name": FORMULA, "category": FORMULA}


def as_text(column: pl.Series) -> pl.Series:
    """Convert a column of any type to the text that its author would have written."""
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
    if column.dtype.is_nested():
        as_json = pl.struct(v=pl.first()).struct.json_encode().str.extract(r'^\{"v":(.*)\}$')
        return column.to_frame().select(as_json).to_series().alias(column.name)
    if column.dtype.is_decimal():
        return column.cast(pl.String).str.replace(r"(\.\d*[1-9])0+$|\.0+$", "$1")
    if column.dtype == pl.Object:
        return pl.Series(column.name, map(str, column))
    if column.dtype == pl.Binary:
        return _binary_as_text(column)
    if isinstance(column.dtype, pl.Duration):
        column = column.dt.total_nanoseconds().cast(pl.Time, strict=False)
    return column.cast(pl.String)


def _binary_as_text(column: pl.Series) -> pl.Series:
    """Decode bytes as UTF-8, as old Parquet writers store text, or else as UUIDs."""
    with suppress(pl.exceptions.ComputeError):
        text = column.cast(pl.String)
        if not ((column.bin.size() == 16).all() and text.str.contains(r"\p{Cc}").any()):
            return text
    uuid = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"
    return column.bin.encode("hex").str.replace(uuid, "$1-$2-$3-$4-$5")


def format_warnings(ids: pl.Series, role: str, label: str) -> Iterator[str]:
    """Yield a warning if a spreadsheet seems to have formatted the ids."""
    sample = ids.gather_every(len(ids) // 1000 + 1)
    formatted = sample.str.contains(r"^(\d+\.0|\d{1,3}([,.\s]\d{3})+)$")
    if formatted.any() and (formatted | sample.str.contains(r"^\d+$")).all():
        yield (
            f"Some {role} ids in {label} look formatted as numbers, like 12.0 or 1,200. "
            "They are kept as written; export them as text to match other tables."
        )


def escape_formulas(text: pl.Expr, formula: str) -> pl.Expr:
    """Put an apostrophe before each value that starts with the pattern `formula`, for CSV.

    A value with apostrophes before the pattern gains one more, which keeps the mapping one-to-one.
    """
    return text.cast(pl.String).str.replace(f"^'*(?:{formula})", "'$0")


def unescape_formulas(column: pl.Series, role: str | None) -> pl.Series:
    """Undo `escape_formulas` for ids and labels. A column that needs no change keeps its type."""
    if role not in _ESCAPED:
        return column
    escaped = f"^ *'('*(?:{_ESCAPED[role]}))"
    values = column
    if isinstance(column.dtype, pl.Categorical):
        values = column.dtype.categories.to_series()
    if values.dtype != pl.String or not values.str.contains(escaped).any():
        return column
    return column.cast(pl.String).str.replace(escaped, "$1")


@dataclass(frozen=True, repr=False)
class EncodedColumn:
    """A dictionary-encoded column."""

    labels: pl.Series  # distinct and sorted
    codes: np.ndarray  # int32: each row's index in `labels`, or MISSING

    def filter(self, keep: np.ndarray) -> EncodedColumn:
        """Set the rows outside the mask to MISSING, and drop the labels that are left unused."""
        return self.filter_and_flag(keep)[0]

    def filter_and_flag(self, keep: np.ndarray) -> tuple[EncodedColumn, np.ndarray]:
        """Return the filtered column, and a flag for each label that it keeps."""
        if keep.all():
            return self, np.ones(len(self.labels), np.bool_)
        codes = np.where(keep, self.codes, MISSING)
        if (used := _used_codes(codes, len(self.labels))).all():
            return EncodedColumn(self.labels, codes), used
        renumbered = remap(np.cumsum(used, dtype=np.int32) - 1, codes)
        return EncodedColumn(self.labels.filter(used), renumbered), used

    def indices_in(self, labels: pl.Series) -> np.ndarray:
        """Return the index of each row's label in `labels`, or MISSING if it is not there."""
        if labels.equals(self.labels):
            return self.codes
        indexed = labels.to_frame("label").with_row_index()
        found = self.labels.to_frame("label").join(indexed, "label", "left", maintain_order="left")
        return remap(found["index"].cast(pl.Int32).fill_null(MISSING).to_numpy(), self.codes)

    def matches(self, pattern: str) -> np.ndarray:
        """Return a mask of the rows whose label matches the pattern."""
        hits = np.append(self.labels.str.contains(pattern).to_numpy(), False)
        return hits[self.codes] if hits.any() else np.zeros(len(self.codes), np.bool_)


def encode(
    column: pl.Series, free_text: bool = False, missing: Sequence[str] = MISSING_IDS
) -> EncodedColumn:
    """Dictionary-encode a column as text, without the spaces around each value.

    The values in `missing` become MISSING. With `free_text`, accents, line ends and no-break spaces
    are normalised as well.
    """
    labels, numbers, codes = _factorize(column)
    labels = labels.str.strip_chars(PADDING)
    if free_text:
        labels = labels.str.normalize("NFC").str.replace_all(r"\r\n?", "\n")
        labels = labels.str.replace_all("\u00a0", " ", literal=True)
    labels = labels.set(labels.is_in(missing), None)
    order = labels.arg_sort(nulls_last=True)[: labels.count()].to_numpy()
    ordered = labels.gather(order)
    is_new = ordered.ne_missing(ordered.shift())
    new_codes = np.full(numbers.max(initial=0) + 1, MISSING, np.int32)
    new_codes[numbers[order]] = np.cumsum(is_new.to_numpy(), dtype=np.int32) - 1
    return EncodedColumn(ordered.filter(is_new), remap(new_codes, codes))


def remap(new_codes: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return `new_codes[codes]`, where MISSING stays MISSING."""
    return take(np.append(new_codes, MISSING).astype(np.int32), codes)


def _factorize(column: pl.Series) -> tuple[pl.Series, np.ndarray, np.ndarray]:
    """Return the distinct values as text, their codes, and the code of each row."""
    limit = min(8 * len(column), 2**30)  # small integers serve as their own codes
    small = column.dtype.is_integer() and column.is_between(0, limit).all()
    if not (small or isinstance(column.dtype, pl.Categorical)):
        column = as_text(column).cast(pl.Categorical(pl.Categories.random()))
    physical = column.to_physical()
    signed = physical.reinterpret(signed=True) if physical.dtype == pl.UInt32 else physical
    codes = signed.cast(pl.Int32).fill_null(MISSING).to_numpy()
    numbers = np.flatnonzero(_used_codes(codes, int(codes.max(initial=0)) + 1))
    values = pl.Series(numbers).cast(physical.dtype)
    return (values if small else values.cat.to(column.dtype)).cast(pl.String), numbers, codes


def _used_codes(codes: np.ndarray, size: int) -> np.ndarray:
    """Return a mask of the codes below `size` that occur."""
    used = np.zeros(size + 1, np.bool_)  # MISSING wraps around to the extra last element

    def mark(span: slice) -> None:
        used[codes[span].astype(np.intp)] = True

    for_each_chunk(mark, len(codes))
    return used[:-1]
