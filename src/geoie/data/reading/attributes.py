"""Read the further columns of a POI: whether it is closed, and typed values such as a price."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from geoie.data.reading.ids import encode
from geoie.data.reading.names import matching

# In a table of visits these may describe the visit, so they count only in a table of POIs.
VAGUE_MARKERS = "status|state|(is)?active|(closed|closing|closure)(at|on|date)"
NO, YES = "0|f|false|n|no", "1|t|true|y|yes"
_PERMANENTLY = ".*permanent.*closed.*|.*closed.*permanent.*"
# A date, an epoch time or a spreadsheet's day number, but not 1900-01-01 or 9999-12-31.
_DATE = r".*\b(19[89]\d|20[0-4]\d).*|\d\d?[-/.]\w+[-/.]\d\d|1\d{9,12}|[34]\d{4}(\.\d+)?"
# The values that mean closed, by the column's name. Google's state "Closed" means for today.
_CLOSED = {
    "(is)?(open|active)": NO,
    "state": _PERMANENTLY,
    ".*status": f"{_PERMANENTLY}|closed|inactive",
    ".*": f"{_PERMANENTLY}|closed|{YES}|{_DATE}",
}


def closed_flags(columns: Sequence[pl.Series]) -> pl.Series:
    """Flag the rows that any of these columns marks as closed for good."""
    flags = []
    for column in columns:
        closed = next(values for name, values in _CLOSED.items() if matching(name, [column.name]))
        flags.append(encode(column).matches(f"(?i)^({closed})$"))
    return pl.Series(np.any(flags, axis=0))


def typed(text: pl.Series) -> pl.Series:
    """Convert text to booleans or numbers if that loses nothing, as it would of 007 or +43."""
    whole = "-?(0|[1-9][0-9]{0,14})"
    if text.str.contains("^((?i:true|false)|t|f)$").all():
        return text.str.contains("^[tT]")
    if text.str.contains(f"^{whole}$").all():
        return text.cast(pl.Int64)
    plain = text.str.contains(r"^\d+$")  # beside these, 1.200 may be 1200
    grouped = plain.any() and (plain | text.str.contains(r"^[1-9]\d{0,2}\.\d{3}$")).all()
    if not grouped and text.str.contains(rf"(?-u)^{whole}(\.\d+([eE][-+]\d+)?|,\d\d?)?$").all():
        return text.str.replace(",", ".", literal=True).cast(pl.Float64)
    return text
