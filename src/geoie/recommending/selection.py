"""Turning categories, conditions and standing rules into one flag for each POI."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from geoie.core.query import Bounds, Filters
from geoie.core.rules import Rules
from geoie.data.attributes import Attribute
from geoie.data.catalogue import Catalogue
from geoie.errors import GeoIEError
from geoie.runtime.caching import LruCache

# A POI with fewer visitors than this counts as new, for the rule `promote`.
NEW_BELOW = 3
_ALL = np.zeros(0, np.bool_)


class Selection(NamedTuple):
    pois: np.ndarray  # a flag for each POI, or empty if all are selected
    promoted: np.ndarray | None  # flags those of them that the rules promote, if there are any
    category_counts: np.ndarray  # how many of them have each main category's code


class Selector:
    """It remembers recent selections, so a query's cost does not grow with the catalogue."""

    def __init__(self, catalogue: Catalogue, rules: Rules, visitors: np.ndarray) -> None:
        self.catalogue, self.rules, self.visitors = catalogue, rules, visitors
        self._selections, self._attributes = LruCache[Selection](64), LruCache[Attribute](64)

    def select(self, query: Filters, strict: bool) -> Selection:
        """Apply the rules and the query's categories and conditions."""
        key = repr((query.category, query.exclude_category, query.where, strict))
        return self._selections.get(key, lambda: self._select(query, strict))

    def check_rules(self, strict: bool) -> None:
        """Raise an error if the rules name an unknown column or, if strict, category or POI."""
        promoted = self.rules.promote.pois if self.rules.promote else ()
        try:
            self.by_rules  # noqa: B018 (raises for an unknown column, and is kept for queries)
            if strict:
                self._flags(self.rules, strict)
                for poi in (*(self.rules.exclude or ()), *promoted):
                    self.catalogue.row(poi)
        except GeoIEError as error:
            raise type(error)(f"In the standing rules: {error}") from None

    @cached_property
    def by_rules(self) -> np.ndarray:
        """Flags the POIs that the rules let through. Old rules may name what has since gone."""
        return self._flags(self.rules, strict=False) & ~self.catalogue.flags_of(
            self.rules.exclude or []
        )

    def _select(self, query: Filters, strict: bool) -> Selection:
        flags, promoted = self.by_rules & self._flags(query, strict), None
        if promotion := self.rules.promote:
            is_new = promotion.new & (self.visitors < NEW_BELOW)
            promoted = flags & (self.catalogue.flags_of(promotion.pois) | is_new)
        return Selection(
            _ALL if flags.all() else flags,
            promoted if promoted is not None and promoted.any() else None,
            np.bincount(self.catalogue.category_codes[flags], minlength=1),
        )

    def _flags(self, filters: Filters, strict: bool) -> np.ndarray:
        flags = np.ones(len(self.catalogue), np.bool_)
        if filters.category:
            flags &= self.catalogue.categories.matching(filters.category, strict)
        if filters.exclude_category:
            flags &= ~self.catalogue.categories.matching(filters.exclude_category, strict)
        for name, condition in (filters.where or {}).items():
            attribute = self._attribute(name)
            if isinstance(condition, Bounds):
                flags &= attribute.between(condition.min, condition.max)
            else:
                flags &= attribute.among(condition if isinstance(condition, tuple) else [condition])
        return flags

    def _attribute(self, name: str) -> Attribute:
        return self._attributes.get(name, lambda: Attribute(self.catalogue.column(name)))
