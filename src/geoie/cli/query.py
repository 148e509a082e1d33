"""The options of a query, in groups that `recommend`, `explain`, `similar` and `evaluate` share."""

import functools
import inspect
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from geoie.errors import GeoIEError

Command = Callable[..., None]
# A function whose parameters are options, and which returns their keywords for `Query`.
Group = Callable[..., dict[str, Any]]


def person_options(
    visited: Annotated[
        list[str] | None,
        Option(
            metavar="POI[@TIME]",
            help="A new person's visit, or a user's fresh one. Repeatable, oldest first.",
        ),
    ] = None,
    include_visited: Annotated[
        bool, Option("--include-visited", help="Let visited POIs appear.")
    ] = False,
    skip: Annotated[
        Path | None, Option(metavar="FILE", help="Leave out these earlier lists: user, poi.")
    ] = None,
) -> dict[str, Any]:
    visits = [*map(_parse_visit, visited)] if visited else None
    return {"visited": visits, "include_visited": include_visited, "skip": skip}


def list_options(
    k: Annotated[int, Option("-k", help="The length of a list.")] = 10,
    offset: Annotated[int, Option(metavar="N", help="Start after this many ranks.")] = 0,
    at: Annotated[
        str | None, Option(metavar="TIME", help="When they want to go: ISO 8601, or 'now'.")
    ] = None,
    near: Annotated[str | None, Option(metavar="LAT,LON", help="Where they are.")] = None,
    within: Annotated[
        float | None,
        Option("--within", "--within-km", metavar="KM", help="Search this far around --near."),
    ] = None,
    candidates: Annotated[
        list[str] | None, Option(metavar="POI", help="List only among these. Repeatable.")
    ] = None,
    columns: Annotated[
        list[str] | None, Option(metavar="NAME", help="Show this POI column too. Repeatable.")
    ] = None,
    unknown: Annotated[
        str, Option(metavar="error|ignore", help="What an unknown id or category causes.")
    ] = "error",
) -> dict[str, Any]:
    if within is not None and near is None:
        raise GeoIEError("--within needs a centre. Give --near LAT,LON as well.")
    return {
        "k": k,
        "offset": offset,
        "at": at,
        "near": _parse_position(near),
        "within_km": within,
        "candidates": candidates or None,
        "columns": columns,
        "unknown": unknown,
    }


def filter_options(
    category: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="List only this category; * is any text. Repeatable."),
    ] = None,
    exclude_category: Annotated[
        list[str] | None, Option(metavar="NAME", help="Leave out this category. Repeatable.")
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="POI", help="Leave out this POI. Repeatable.")
    ] = None,
    where: Annotated[
        list[str] | None,
        Option(metavar="TEST", help="COLUMN=VALUE, COLUMN<=VALUE or COLUMN>=VALUE. Repeatable."),
    ] = None,
    max_per_category: Annotated[
        int | None, Option(metavar="N", help="The most POIs of one category; 0 for no limit.")
    ] = None,
    novelty: Annotated[
        float | None, Option(metavar="0..1", help="How far less visited POIs move up.")
    ] = None,
) -> dict[str, Any]:
    return {
        "category": category,
        "exclude_category": exclude_category,
        "exclude": exclude,
        "where": _parse_conditions(where) if where else None,
        "max_per_category": max_per_category,
        "novelty": novelty,
    }


def takes(*groups: Group) -> Callable[[Command], Command]:
    """Give a command these groups of options. It receives their keywords as `keywords`."""

    def decorate(command: Command) -> Command:
        options = {group: inspect.signature(group).parameters for group in groups}
        own = [p for p in inspect.signature(command).parameters.values() if p.name != "keywords"]
        added = [p.replace(kind=p.KEYWORD_ONLY) for each in options.values() for p in each.values()]

        @functools.wraps(command)
        def run(*arguments: Any, **given: Any) -> None:
            keywords: dict[str, Any] = {}
            for group, names in options.items():
                keywords |= group(**{name: given.pop(name) for name in names})
            command(*arguments, keywords=keywords, **given)

        run.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in own + added}
        return run

    return decorate


takes_query = takes(person_options, list_options, filter_options)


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


def _parse_conditions(tests: list[str]) -> dict[str, Any]:
    """Several values for one column mean any of them. A JSON object is taken as HTTP takes it."""
    conditions: dict[str, Any] = {}
    for test in tests:
        try:
            if test.lstrip().startswith("{"):
                conditions |= json.loads(test)
                continue
            ((name, sign, value),) = re.findall(r"(?s)^\s*([^<>=!]+?)\s*(<=|>=|==?)\s*(.*)", test)
            if sign.startswith("="):
                conditions[name] = conditions.get(name, []) + [value]  # noqa: RUF005
            else:
                conditions[name] = conditions.get(name, {}) | {
                    "max" if "<" in sign else "min": value
                }
        except TypeError, ValueError:
            raise GeoIEError(
                f"Cannot use --where {test!r}. Give a column either values, as in price=2, or "
                "bounds, as in 'price<=2' and 'price>=1'."
            ) from None
    return conditions
