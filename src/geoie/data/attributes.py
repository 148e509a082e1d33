"""Testing the columns of a POI table against the conditions of a query's `where`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from geoie.data.categories import folded
from geoie.errors import GeoIEError

_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


class Attribute:
    """One column, as numbers: its own values, or codes for its text. NaN stands for no value.

    It uses NumPy alone, because Polars' thread pool hangs in a forked process.
    """

    def __init__(self, column: pl.Series) -> None:
        self.name, self._codes = column.name, None
        if column.dtype.is_nested():
            raise GeoIEError(f"where cannot test {self.name}, which holds lists. Use category.")
        if column.dtype.is_numeric() or column.dtype == pl.Boolean:
            self._values = column.cast(pl.Float64).to_numpy()
            return
        texts, codes = column.cast(pl.String).to_list(), dict[str, int]()
        by_text = {text: codes.setdefault(folded(text), len(codes)) for text in set(texts) - {None}}
        self._codes, self._values = codes, np.array([by_text.get(t, np.nan) for t in texts])

    def among(self, values: Iterable[Any]) -> np.ndarray:
        if self._codes is None:
            return np.isin(self._values, [*map(self._number, values)])
        return np.isin(self._values, [self._codes.get(folded(str(each)), -1) for each in values])

    def between(self, lowest: Any, highest: Any) -> np.ndarray:
        """Both ends are included, and None leaves one open. Text compares in alphabetical order."""
        if self._codes is None:
            low = -np.inf if lowest is None else self._number(lowest)
            high = np.inf if highest is None else self._number(highest)
            return (low <= self._values) & (self._values <= high)
        if any(not isinstance(end, str | None) for end in (lowest, highest)):
            raise GeoIEError(f"The column {self.name} holds text, so numbers cannot bound it.")
        low_text, high_text = folded(lowest or ""), folded(highest or "\U0010ffff")
        return self.among(text for text in self._codes if low_text <= text <= high_text)

    def _number(self, value: Any) -> float:
        try:
            return float(_TRUTH.get(str(value).lower(), value))
        except ValueError:
            raise GeoIEError(
                f"The column {self.name} holds numbers or true and false, not text like {value!r}."
            ) from None
