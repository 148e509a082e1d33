"""Coordinates and counts, however a locale writes them. What is no number becomes NaN."""

import numpy as np
import polars as pl

from geoie.data.reading.ids import as_text
from geoie.errors import GeoIEError

_SAMPLE_ROWS = 1000


def parse_degrees(column: pl.Series) -> np.ndarray:
    """Degrees never reach a thousand, so a comma in them is a decimal mark."""
    if column.dtype.is_numeric():
        return column.cast(pl.Float64).to_numpy()
    text = as_text(column)
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        odd = values.is_null().arg_true()
        mended = _tidy(text.gather(odd)).str.strip_suffix("°").str.replace(",", ".", literal=True)
        values = values.scatter(odd, mended.cast(pl.Float64, strict=False))
    return values.to_numpy()


def parse_counts(rows: pl.DataFrame, decimal: str | None) -> np.ndarray:
    if rows["count"].dtype.is_numeric():
        return rows["count"].cast(pl.Float32).to_numpy()
    text = as_text(rows["count"])
    whole = text.cast(pl.Int32, strict=False)
    if whole.null_count() == text.null_count():
        return whole.cast(pl.Float32).to_numpy()
    text = _tidy(text).str.replace_all(r"(\d)[ '’](\d{3})", "${1}${2}")
    decimal = decimal or _decimal_mark(text, rows)
    group = "," if decimal == "." else "."
    grouped = text.str.contains(rf"^[1-9]\d{{0,2}}([{group}]\d{{3}})+([{decimal}]\d*)?$")
    text = text.str.replace_all(group, "", literal=True).zip_with(grouped, text)
    return text.str.replace(",", ".", literal=True).cast(pl.Float32, strict=False).to_numpy()


def _tidy(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFKC").str.strip_chars().str.replace("^[−–]", "-")


def _decimal_mark(counts: pl.Series, rows: pl.DataFrame) -> str:
    """1.200 is a thousand times 1,200 or the reverse: other numbers in the table must tell."""
    doubtful = counts.str.contains(r"^[1-9]\d{0,2}[.,]\d{3}$")
    degrees = [as_text(rows[name].head(_SAMPLE_ROWS)) for name in ("lat", "lon") if name in rows]
    for evidence in (counts.filter(~doubtful), *degrees):
        marks = evidence.str.extract(r"^\s*[-−]?\d+([.,])\d+\s*$").drop_nulls()
        if len(marks):
            return marks.mode().sort()[-1]
    if doubtful.any():
        raise GeoIEError(
            f"The count {counts.filter(doubtful)[0]!r} could have a decimal mark or a thousands "
            "separator. Give the decimal mark: --decimal . or --decimal ,"
        )
    return "."
