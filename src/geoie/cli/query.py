"""The options of a query, which are the same for `recommend` and `explain`."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from geoie.errors import GeoIEError


def _query_keywords(
    visited: Annotated[
        list[str] | None,
        Option(
            metavar="POI[@TIME]",
            help="A new person's visit, or a user's fresh one. Repeatable, oldest first.",
        ),
    ] = None,
    at: Annotated[
        str | None, Option(metavar="TIME", help="When they want to go: ISO 8601, or 'now'.")
    ] = None,
    k: Annotated[int, Option("-k", help="The length of a list.")] = 10,
    near: Annotated[str | None, Option(metavar="LAT,LON", help="Where they are.")] = None,
    within: Annotated[
        float | None, Option(metavar="KM", help="Search the area this far around --near.")
    ] = None,
    category: Annotated[list[str] | None, Option(metavar="NAME", help="Repeatable.")] = None,
    exclude: Annotated[list[str] | None, Option(metavar="POI", help="Repeatable.")] = None,
    include_visited: Annotated[
        bool, Option("--include-visited", help="Let visited POIs appear.")
    ] = False,
    unknown: Annotated[
        str, Option(metavar="error|ignore", help="What an unknown user or visited POI causes.")
    ] = "error",
) -> dict[str, Any]:
    """Convert the command line's options to the keywords of `Query`."""
    return {
        "visited": [*map(_parse_visit, visited)] if visited else None,
        "at": at,
        "k": k,
        "near": _parse_position(near),
        "within_km": within,
        "category": category,
        "exclude": exclude,
        "include_visited": include_visited,
        "unknown": unknown,
    }


def takes_query(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's first parameter with the query options. It receives their keywords."""
    options = inspect.signature(_query_keywords).parameters
    _, *own = inspect.signature(command).parameters.values()
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *options.values())]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        command(_query_keywords(**{name: given.pop(name) for name in options}), **given)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _parse_visit(text: str) -> dict[str, str]:
    """An id may hold an @ too, so only one that a date or "now" follows starts a time."""
    timed = re.fullmatch(r"(.+)@(now|\d{4}-\d\d-\d\d.*)", text)
    return {"poi": timed[1], "time": timed[2]} if timed else {"poi": text}


def _parse_position(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        lat, lon = map(float, text.strip("() ").split(","))
    except ValueError:
        raise GeoIEError(f"--near takes LAT,LON such as 40.74,-73.99, not {text!r}.") from None
    return lat, lon
