"""The POIs: ids, positions and what else is known of them."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import polars as pl

from geoie.errors import UnknownIdError, suggestion
from geoie.geo.sphere import to_points, to_split_points

COLUMNS = ("poi", "lat", "lon", "name", "category")


class Catalogue:
    """The table of POIs, with the columns poi, lat, lon and, where known, name and category.

    Rows are sorted by id. Everywhere else in the library, a POI is its row number in this table.
    `declared` flags the POIs that came from a table of POIs, and not only from visits to them.
    """

    def __init__(self, table: pl.DataFrame, declared: np.ndarray | bool = False) -> None:
        self.table = table.rechunk()
        self.declared = np.broadcast_to(declared, table.height).copy()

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
    def split_points(self) -> np.ndarray:
        return to_split_points(self.points)

    @cached_property
    def category_names(self) -> list[str]:
        if "category" not in self.table.columns:
            return []
        return self.table["category"].drop_nulls().unique().sort().to_list()

    @cached_property
    def category_codes(self) -> np.ndarray:
        """For each POI, 1 + its index in `category_names`, or 0 if it has no category."""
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

    def take(self, rows: np.ndarray) -> "Catalogue":
        """Return the catalogue of only these rows, which must be in ascending order."""
        return Catalogue(self.table[rows], self.declared[rows])

    def revised(self, other: "Catalogue | None") -> "Catalogue":
        """Return a catalogue with the POIs of both. Where both have a value, `other`'s wins."""
        if other is None:
            return self
        tables = [each.table.with_columns(declared=each.declared) for each in (other, self)]
        merged = pl.concat(tables, how="diagonal").group_by("poi")
        rows = merged.agg(pl.exclude("declared").drop_nulls().first(), pl.any("declared")).sort(
            "poi"
        )
        table = rows.select(name for name in COLUMNS if name in rows)
        return Catalogue(table, rows["declared"].to_numpy())

    def category_mask(self, names: Iterable[str]) -> np.ndarray:
        """Flag the category codes that match any of these names, ignoring case."""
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
