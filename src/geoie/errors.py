"""Errors that the caller can fix. Each message names the cause and the fix."""

from __future__ import annotations  # so that inspect.signature needs no TYPE_CHECKING import

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class GeoIEError(ValueError):
    """Bad input, settings or files. The command line prints it without a traceback."""


class UnknownIdError(GeoIEError):
    """A user, POI or category that the model does not hold."""


class EmptySourceError(GeoIEError):
    """A file, frame or query with no rows. An update takes it as a day without visits."""


@contextmanager
def allowing_empty_source() -> Iterator[None]:
    try:
        yield
    except EmptySourceError:
        logging.getLogger("geoie").warning(
            "A source has no rows, so the update goes on without it."
        )


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" with the known words closest to `word`, or an empty string."""
    known = list(known)
    containing = [each for each in known if len(word) > 2 and word.casefold() in each.casefold()]
    close = get_close_matches(word, known, n=3) or sorted(containing, key=len)[:3]
    return f" Did you mean {' or '.join(map(repr, close))}?" if close else ""


def describe(error: ValidationError) -> str:
    """Put pydantic's errors on one line, without the offending values, which may be personal."""
    return "; ".join(
        ": ".join([*map(str, problem["loc"][:1]), problem["msg"].removeprefix("Value error, ")])
        for problem in error.errors()[:5]
    )


def require_extra(extra: str, *modules: str) -> None:
    """Raise an error that names the pip extra if any of these modules is not installed."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise GeoIEError(
            f"This needs {', '.join(missing)}. In the geoie clone, run: pip install '.[{extra}]'"
        )
