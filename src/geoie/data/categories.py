"""Finding POIs by any of their categories, whatever the case and the accents."""

import fnmatch
import glob
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from geoie.errors import UnknownIdError, suggestion


def folded(text: str) -> str:
    """Return the form in which text is compared: without case, accents or outer spaces."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).casefold().strip()


def _words(name: str) -> set[str]:
    return set(re.findall(r"\w{3,}", name)) - {"and"}


class CategoryIndex:
    """POIs that have the same set of categories share a *code*, which keeps each lookup small."""

    def __init__(self, codes: np.ndarray, sets: Sequence[Iterable[str]]) -> None:
        """`sets[codes[poi]]` holds a POI's categories. Each level of a path counts as one too."""
        self.codes = codes
        self.sets = [
            {level.strip() for name in names for level in (name, *name.split(" > "))} - {""}
            for names in sets
        ]
        by_name = defaultdict(list)
        for code, names in enumerate(self.sets):
            for name in names:
                by_name[name].append(code)
        self.names = sorted(by_name)
        self._codes_by_name: dict[str, list[int]] = defaultdict(list)
        self._codes_by_word: dict[str, list[int]] = defaultdict(list)
        for name, found in by_name.items():
            self._codes_by_name[plain := folded(name)] += found
            for word in _words(plain):
                self._codes_by_word[word] += found

    def matching(self, names: Iterable[str], strict: bool) -> np.ndarray:
        """Flag the POIs that have any of these categories. `strict` refuses an unknown one."""
        flags = np.zeros(len(self.sets), np.bool_)
        for name in names:
            matched = self._matches(name)
            if strict and not matched.any():
                hint = suggestion(name, self.names)
                hint = hint if self.names else " The model's POIs have no categories."
                raise UnknownIdError(f"Unknown category {name!r}.{hint}")
            flags |= matched
        return flags[self.codes]

    def having(self, test: Callable[[str], bool]) -> np.ndarray:
        """Flag the POIs that have a category which passes the test."""
        passing = set(filter(test, self.names))
        return np.array([not passing.isdisjoint(names) for names in self.sets])[self.codes]

    def likeness(self, code: int) -> np.ndarray:
        """Return for each code the share of this code's categories that it has too.

        A category that only shares a word with one, as two kinds of restaurant do, counts a half.
        """
        own, shares = {folded(name) for name in self.sets[code]}, np.zeros(len(self.sets))
        for name in own:
            credit = np.zeros(len(self.sets))
            for word in _words(name):
                credit[self._codes_by_word[word]] = 0.5
            credit[self._codes_by_name[name]] = 1
            shares += credit / len(own)
        return shares

    def _matches(self, name: str) -> np.ndarray:
        """Flag the codes for one name, in which * stands for any text and > joins levels."""
        flags, name = np.zeros(len(self.sets), np.bool_), folded(name)
        if name in self._codes_by_name:
            flags[self._codes_by_name[name]] = True
        elif ">" in name:
            flags = np.logical_and.reduce([self._matches(level) for level in name.split(">")])
        elif "*" in name:
            pattern = "*".join(map(glob.escape, name.split("*")))
            for each in fnmatch.filter(self._codes_by_name, pattern):
                flags[self._codes_by_name[each]] = True
        return flags
