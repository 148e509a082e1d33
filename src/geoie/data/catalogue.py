"""The POIs: ids, positions and what else is known of them."""

from __future__ import annotations  # so that inspect.signature needs no TYPE_CHECKING import

from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from geoie.data.categories import CategoryIndex
from geoie.data.opening_hours import Schedules
from geoie.errors import GeoIEError, UnknownIdError, suggestion
from geoie.geo.sphere import to_points, to_split_points
from geoie.geo.zones import zone_at

if TYPE_CHECKING:
    from geoie.geo.tree import SpatialTree

COLUMNS = ("poi", "lat", "lon", "name", "category")


class Catalogue:
    """The table of POIs, with the columns poi, lat, lon and, where known, name and category.

    Rows are sorted by id. Everywhere else in the library, a POI is its row number in this table.
    `declared` flags the POIs that came from a table of POIs, and not only from visits to them.
    Any further columns are *attributes*, which `full_table` has and `table` does not.
    """

    def __init__(self, table: pl.DataFrame, declared: np.ndarray | bool = False) -> None:
        self.full_table = table.rechunk()
        self.table = pl.DataFrame([self.full_table[name] for name in COLUMNS if name in table])
        self.declared = np.broadcast_to(declared, table.height).copy()

    def __len__(self) -> int:
        return self.table.height

    @property
    def ids(self) -> pl.Series:
        return self.table["poi"]

    @property
    def attributes(self) -> pl.DataFrame:
        return pl.DataFrame([column for column in self.full_table if column.name not in COLUMNS])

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
    def tree(self) -> SpatialTree:
        from geoie.geo.tree import SpatialTree  # it loads Numba, which reading does not need

        return SpatialTree.of(self.points)

    def zones(self, pois: np.ndarray) -> tuple[list[ZoneInfo], np.ndarray]:
        """Return the distinct time zones of these POIs, and each one's index among them."""
        found: dict[ZoneInfo, int] = {}
        distinct, codes = np.flatnonzero(np.bincount(pois)), np.zeros(len(self), np.int16)
        zones = map(zone_at, self.lat[distinct].tolist(), self.lon[distinct].tolist(), strict=True)
        codes[distinct] = [found.setdefault(zone, len(found)) for zone in zones]
        return list(found), codes[pois]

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

    def flags_of(self, pois: Collection[str]) -> np.ndarray:
        """Flag the POIs with these ids. Unknown ids are passed over."""
        flags = np.zeros(len(self), np.bool_)
        flags[[self.rows[poi] for poi in pois if poi in self.rows]] = True
        return flags

    def label(self, row: int) -> str:
        """Return what to call a POI in a sentence: its name, or else its category and id."""
        details = {column.name: column[row] for column in self.columns}
        return details.get("name") or f"{details.get('category') or 'place'} {details['poi']}"

    def take(self, rows: np.ndarray) -> Catalogue:
        """Return the catalogue of only these rows, which must be in ascending order."""
        if len(rows) == len(self):
            return self
        return Catalogue(self.full_table[rows], self.declared[rows])

    def equals(self, other: Catalogue) -> bool:
        same_rows = np.array_equal(self.declared, other.declared)
        return same_rows and self.full_table.equals(other.full_table)

    def revised(self, other: Catalogue | None) -> Catalogue:
        """Return a catalogue with the POIs of both. Where both have a value, `other`'s wins."""
        if other is None or self.equals(other):
            return self if other is None else other
        newer = other.full_table
        if "categories" in self.full_table and "category" in newer and "categories" not in newer:
            # A new category replaces all of the old ones.
            only = pl.when(pl.col("category").is_not_null()).then(pl.concat_list("category"))
            newer = newer.with_columns(categories=only)
        merged = pl.concat([newer, self.full_table], how="diagonal_relaxed")
        table = merged.group_by("poi").agg(pl.all().drop_nulls().first()).sort("poi")
        declared = pl.concat([each.ids.filter(each.declared) for each in (other, self)])
        return Catalogue(table, table["poi"].is_in(declared.implode()).to_numpy())

    @cached_property
    def categories(self) -> CategoryIndex:
        """All of each POI's categories, where `category_codes` has only its main one."""
        main = [(), *zip(self.category_names)]
        if "categories" not in self.full_table:
            return CategoryIndex(self.category_codes, main)
        found: dict[tuple[str, ...], int] = {}
        pairs = zip(self.category_codes.tolist(), self.column("categories").to_list(), strict=True)
        codes = [found.setdefault((*main[code], *(more or ())), len(found)) for code, more in pairs]
        return CategoryIndex(np.array(codes, np.int32), list(found))

    @cached_property
    def schedules(self) -> Schedules:
        return Schedules(self.column("opening_hours").to_list(), self.lat, self.lon)

    @property
    def has_opening_hours(self) -> bool:
        return "opening_hours" in self.full_table

    def column(self, name: str) -> pl.Series:
        if name not in self.full_table:
            known = self.full_table.columns
            hint = suggestion(name, known) or f" The columns are: {', '.join(known[:30])}."
            raise GeoIEError(f"The model's POIs have no column {name!r}.{hint}")
        return self.full_table.get_column(name)
