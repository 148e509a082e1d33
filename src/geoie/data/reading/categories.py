"""Split lists and paths of categories, in any of their usual spellings, into plain labels."""

import json
import re
from contextlib import suppress

import polars as pl

from geoie.data.reading.ids import MISSING_LABELS

_AND = r"(?:[^,]*,)? and "  # "Cafe, Coffee, and Tea House" is one label
_COMMA = f",(?!{_AND})"
_LEVEL = r"-?>(?![\d=])|[›»]|::|(?<=[a-z]):(?=[A-Z])"  # "Ages >18" is one too
# JSON, Python, NumPy, R, PostgreSQL, Spark and DuckDB all write a list as items between brackets.
# They differ only in their quotes, which one pattern can cover.
_BRACKETS = re.compile(r"""(?s)\[(.*)\]|\{(.*)\}|c?\((['"].*)\)""")
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_BARE = rf"[^\s,\[\]{{}}](?:\[[^,\[\]]*\]|[^,\]}}]|,(?={_AND}))*"
_ITEM = re.compile(rf"(?:({_QUOTED})\s*:[\s\[]*)?(?:({_QUOTED})(?![\w:])|({_BARE})|(?=[{{\]]))")


def split_categories(values: pl.Series, plural: bool) -> pl.Series:
    """Return a list of labels for each distinct value, with the main category first.

    `plural` says that the column's name promises lists. If it does not, a comma may be part of a
    label, and separates only if what follows a comma is also seen at the start of a value.
    """
    texts = values.to_list()
    lists = [parts for text in texts if len(parts := re.split(_COMMA + r"\s*", text)) > 1]
    firsts = {text.partition(",")[0] for text in texts}
    recurring = sum(not firsts.isdisjoint(parts[1:]) for parts in lists)
    commas = plural or recurring > max(1, len(lists) // 4)
    separator = _COMMA if commas and not values.str.contains("[;|]").any() else "[;|]"
    labels = [_levels(_items(text, separator)) for text in texts]
    return pl.Series(labels, dtype=pl.List(pl.String))


def _items(text: str, separator: str) -> list[str]:
    """Return the items of a list. Objects give their names, or else all of their values."""
    if not (inside := _BRACKETS.fullmatch(text)):
        return re.split(separator, text)
    found = _ITEM.findall(inside[inside.lastindex or 0])
    items = [(key[1:-1], bare or _unquoted(quoted)) for key, quoted, bare in found]
    for wanted in ("name", "title", "label"):
        if names := [item for key, item in items if key == wanted and item]:
            return names
    return [item for key, item in sorted(items, key=lambda pair: pair[0] != "primary")]


def _unquoted(text: str) -> str:
    if "\\" in text:
        with suppress(ValueError):
            return str(json.loads(text))
    return re.sub(r"\\(['\"\\])", r"\1", text[1:-1])


def _levels(items: list[str]) -> list[str]:
    """Return the labels of these items. A path gives its levels, the most specific first."""
    paths = ([item] if "<" in item else re.split(_LEVEL, item) for item in items)
    levels = (level.strip() for path in paths for level in reversed(path))
    return [level for level in levels if level not in MISSING_LABELS]
