from typing import Annotated

from typer import Option

from geoie.cli.options import ModelFile, Output, Threads
from geoie.errors import GeoIEError


def recommend(
    file: ModelFile,
    user: Annotated[list[str] | None, Option(metavar="ID", help="Repeatable.")] = None,
    visited: Annotated[
        list[str] | None,
        Option(metavar="POI", help="A new person's visit, or a user's fresh one. Repeatable."),
    ] = None,
    everybody: Annotated[bool, Option("--all", help="A list for every user.")] = False,
    k: Annotated[int, Option("-k", help="The length of a list.")] = 10,
    output: Output = None,
    near: Annotated[str | None, Option(metavar="LAT,LON", help="Only POIs near here.")] = None,
    within: Annotated[float | None, Option(metavar="KM", help="The radius of --near.")] = None,
    category: Annotated[list[str] | None, Option(metavar="NAME", help="Repeatable.")] = None,
    exclude: Annotated[list[str] | None, Option(metavar="POI", help="Repeatable.")] = None,
    include_visited: Annotated[
        bool, Option("--include-visited", help="Let visited POIs appear.")
    ] = False,
    unknown: Annotated[
        str, Option(metavar="error|ignore", help="What an unknown user or visited POI causes.")
    ] = "error",
    threads: Threads = None,
) -> None:
    """List the best POIs for some users, everybody, a new person, or a place."""
    from geoie.models import load
    from geoie.recommending.output import check_output, write_tables
    from geoie.recommending.query import Query

    if everybody and (user or visited):
        raise GeoIEError("--all cannot be combined with --user or --visited.")
    if not (everybody or user or visited or near):
        raise GeoIEError("Say for whom: --user ID, --visited POI, --all, or just --near LAT,LON.")
    query = Query.parse(
        users=user,
        visited=visited if everybody or user else visited or [],
        k=k,
        near=None if near is None else _position(near),
        within_km=within,
        category=category,
        exclude=exclude,
        include_visited=include_visited,
        unknown=unknown,
    )
    check_output(output)
    write_tables(load(file, threads).stream(query), output)


def _position(text: str) -> tuple[float, float]:
    try:
        lat, lon = map(float, text.strip("() ").split(","))
    except ValueError:
        raise GeoIEError(f"--near takes LAT,LON such as 40.74,-73.99, not {text!r}.") from None
    return lat, lon
