"""Split lists and paths of categories, in any of their usual spellings, into plain labels."""

import ast
import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from geoie.data.reading.ids import MISSING_LABELS

_COMMA = r",(?!(?:[^,]*,)? and )"  # "Cafe, Coffee, and Tea House" is one label
_LEVEL = r"-?>(?![\d=])|[›»]|::"  # "Ages >18" is one too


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
    labels = [list(_labels(_items(text, separator))) for text in texts]
    return pl.Series(labels, dtype=pl.List(pl.String))


def _items(text: str, separator: str) -> object:
    """Parse JSON, a Python or NumPy list, a PostgreSQL or Spark array, or separated labels."""
    if not re.fullmatch(r"(?s)\[.*\]|\{.*\}|\('.*\)", text):
        return re.split(separator, text)
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            value = parse(re.sub(r"""(['"}])\s+(['"{])""", r"\1,\2", text))
            if not isinstance(value, set):  # a PostgreSQL array, whose order matters
                return value
    if text[0] == "[":
        return re.split(_COMMA, text[1:-1])
    return list(csv.reader(text[1:-1].splitlines(), skipinitialspace=True, escapechar="\\"))


def _labels(item: object) -> Iterator[str]:
    """Yield the labels in a parsed value. A path gives its levels, the most specific first."""
    if isinstance(item, dict):
        names = [item[key] for key in ("name", "title", "label") if key in item]
        item = names[:1] or [item.get("primary"), *item.values()]
    if isinstance(item, list | tuple):
        for each in item:
            yield from _labels(each)
    else:
        text = str(item)
        levels = map(str.strip, [text] if "<" in text else reversed(re.split(_LEVEL, text)))
        yield from (level for level in levels if level not in MISSING_LABELS)
