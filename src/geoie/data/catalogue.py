"""The POIs: ids, positions and what else is known of them."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import polars as pl

from geoie.errors import UnknownIdError, suggestion
from geoie.geo.sphere import to_points

COLUMNS = ("poi", "lat", "lon", "name", "category")


class Catalogue:
    """`table` has the columns poi, lat, lon and, where known, name and category.

    Its rows are sorted by id, and everything else refers to a POI by its row number.
    """

    def __init__(self, table: pl.DataFrame) -> None:
        self.table = table.rechunk()

    def __len__(self) -> int:
        return self.table.height

    @property
    def ids(self) -> pl.Series:
        return self.table["poi"]

    @cached_property
    def columns(self) -> list[pl.Series]:
        return self.table.get_columns()

    @cached_property
    def lat(self) -> np.ndarray:
        return self.table["lat"].to_numpy(writable=True)

    @cached_property
    def lon(self) -> np.ndarray:
        return self.table["lon"].to_numpy(writable=True)

    @cached_property
    def points(self) -> np.ndarray:
        return to_points(self.lat, self.lon)

    @cached_property
    def category_names(self) -> list[str]:
        if "category" not in self.table.columns:
            return []
        return self.table["category"].drop_nulls().unique().sort().to_list()

    @cached_property
    def category_codes(self) -> np.ndarray:
        """1 + each POI's place in `category_names`, or 0 where it has no category."""
        if not self.category_names:
            return np.zeros(len(self), np.int32)
        codes = self.table["category"].rank("dense").fill_null(0)
        return codes.cast(pl.Int32).to_numpy(writable=True)

    @cached_property
    def rows(self) -> dict[str, int]:
        return {poi: row for row, poi in enumerate(self.ids.to_list())}

    def row(self, poi: str) -> int:
        if poi not in self.rows:
            raise UnknownIdError(f"Unknown POI {poi!r}: the model's catalogue does not hold it.")
        return self.rows[poi]

    def revised(self, other: "Catalogue | None") -> "Catalogue":
        """With the other's POIs too. What it says of a POI replaces what this one says."""
        if other is None:
            return self
        rows = pl.concat([other.table, self.table], how="diagonal")
        rows = rows.group_by("poi").agg(pl.all().drop_nulls().first())
        return Catalogue(rows.select(name for name in COLUMNS if name in rows).sort("poi"))

    def category_mask(self, names: Iterable[str]) -> np.ndarray:
        """Which category codes match any of these names, in any case."""
        mask = np.zeros(len(self.category_names) + 1, np.bool_)
        for name in names:
            if name.casefold() not in self._codes_by_name:
                hint = suggestion(name, self.category_names)
                hint = hint if self.category_names else " The model's POIs have no categories."
                raise UnknownIdError(f"Unknown category {name!r}.{hint}")
            mask[self._codes_by_name[name.casefold()]] = True
        return mask

    @cached_property
    def _codes_by_name(self) -> dict[str, list[int]]:
        codes: dict[str, list[int]] = {}
        for code, name in enumerate(self.category_names, 1):
            codes.setdefault(name.casefold(), []).append(code)
        return codes
