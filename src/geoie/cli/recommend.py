from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from geoie.cli.options import ModelFile, Output, Ray, Threads, parse_position
from geoie.errors import GeoIEError

if TYPE_CHECKING:
    from geoie.core.query import Query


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
    ray: Ray = None,
) -> None:
    """List the best POIs for some users, everybody, a new person, or a place."""
    from geoie.core.query import Query
    from geoie.models import load
    from geoie.storage.exports import check_output, write_tables

    if everybody and (user or visited):
        raise GeoIEError("--all cannot be combined with --user or --visited.")
    if not (everybody or user or visited or near):
        raise GeoIEError("Say for whom: --user ID, --visited POI, --all, or just --near LAT,LON.")
    query = Query.parse(
        users=user,
        visited=visited if everybody or user else visited or [],
        k=k,
        near=parse_position(near),
        within_km=within,
        category=category,
        exclude=exclude,
        include_visited=include_visited,
        unknown=unknown,
    )
    if ray is not None:
        if not everybody:
            raise GeoIEError("--ray is for --all. One machine answers any other question at once.")
        _list_on_cluster(ray, threads, file, query, output)
        return
    check_output(output)
    write_tables(load(file, threads).stream(query), output)


def _list_on_cluster(
    address: str, threads: int | None, file: Path, query: "Query", output: Path | None
) -> None:
    from geoie.cluster import connect
    from geoie.cluster.lists import Batch

    batch = Batch(file, query, output)
    with connect(address, threads) as workers:
        batch.write(workers)
