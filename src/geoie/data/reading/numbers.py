"""Parse numbers as any locale writes them. An invalid value becomes NaN."""

import numpy as np
import polars as pl

from geoie.data.reading.ids import as_text
from geoie.errors import GeoIEError

_SAMPLE_ROWS = 1000


def parse_floats(column: pl.Series) -> np.ndarray:
    """Parse numbers below a thousand, such as degrees, in which a comma is a decimal mark."""
    if column.dtype.is_numeric():
        return column.cast(pl.Float64).to_numpy()
    text = as_text(column)
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        failed = values.is_null().arg_true()
        cleaned = (
            _normalize(text.gather(failed))
            .str.strip_suffix("°")
            .str.replace(",", ".", literal=True)
        )
        values = values.scatter(failed, cleaned.cast(pl.Float64, strict=False))
    return values.to_numpy()


def parse_counts(rows: pl.DataFrame, decimal: str | None) -> np.ndarray:
    """Parse the count column, which may have thousands separators and a decimal mark."""
    if rows["count"].dtype.is_numeric():
        return rows["count"].cast(pl.Float32).to_numpy()
    text = as_text(rows["count"])
    whole = text.cast(pl.Int32, strict=False)
    if whole.null_count() == text.null_count():
        return whole.cast(pl.Float32).to_numpy()
    text = _normalize(text).str.replace_all(r"(\d)[ '’](\d{3})", "${1}${2}")
    decimal = decimal or _decimal_mark(text, rows)
    group = "," if decimal == "." else "."
    grouped = text.str.contains(rf"^[1-9]\d{{0,2}}([{group}]\d{{3}})+([{decimal}]\d*)?$")
    text = text.str.replace_all(group, "", literal=True).zip_with(grouped, text)
    return text.str.replace(",", ".", literal=True).cast(pl.Float32, strict=False).to_numpy()


def _normalize(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFKC").str.strip_chars().str.replace("^[−–]", "-")


def _decimal_mark(counts: pl.Series, rows: pl.DataFrame) -> str:
    """Infer the decimal mark from the unambiguous counts, or else from the coordinates."""
    ambiguous = counts.str.contains(r"^[1-9]\d{0,2}[.,]\d{3}$")
    degrees = [as_text(rows[name].head(_SAMPLE_ROWS)) for name in ("lat", "lon") if name in rows]
    for evidence in (counts.filter(~ambiguous), *degrees):
        marks = evidence.str.extract(r"^\s*[-−]?\d+([.,])\d+\s*$").drop_nulls()
        if len(marks):
            return marks.mode().sort()[-1]
    if ambiguous.any():
        raise GeoIEError(
            f"The count {counts.filter(ambiguous)[0]!r} could have a decimal mark or a thousands "
            "separator. Give the decimal mark: decimal='.' or decimal=','"
        )
    return "."
