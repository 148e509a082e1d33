"""Mistakes that the caller can mend. Each message names the cause and the mend."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class GeoIEError(ValueError):
    """Bad input, settings or files. The command line prints it without a traceback."""


class UnknownIdError(GeoIEError):
    """A user, POI or category that the model does not hold."""


def suggestion(word: str, known: Iterable[str]) -> str:
    close = get_close_matches(word, list(known), n=3)
    return f" Did you mean {' or '.join(map(repr, close))}?" if close else ""


def describe(error: "ValidationError") -> str:
    """One line for all of pydantic's complaints, without the values, which may be personal."""
    return "; ".join(
        ": ".join([*map(str, problem["loc"][:1]), problem["msg"].removeprefix("Value error, ")])
        for problem in error.errors()[:5]
    )


def require_extra(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise GeoIEError(
            f"This needs {', '.join(missing)}. In the geoie clone, run: pip install '.[{extra}]'"
        )
