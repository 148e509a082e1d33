from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from geoie.cli.options import ModelFile, Output, Ray, Threads
from geoie.cli.outputs import protect_inputs
from geoie.cli.query import takes_query
from geoie.errors import GeoIEError

if TYPE_CHECKING:
    from geoie.core.query import Query


@takes_query
def recommend(
    keywords: dict[str, Any],
    file: ModelFile,
    user: Annotated[list[str] | None, Option(metavar="ID", help="Whose list. Repeatable.")] = None,
    everybody: Annotated[bool, Option("--all", help="A list for every user.")] = False,
    output: Output = None,
    threads: Threads = None,
    ray: Ray = None,
) -> None:
    """List the best POIs for users, a new person or a position."""
    from geoie.models import load
    from geoie.recommending.requests import parse_query
    from geoie.storage.exports import check_output, write_tables

    if everybody and (user or keywords["visited"]):
        raise GeoIEError("--all cannot be combined with --user or --visited.")
    if not (everybody or user or keywords["visited"]):
        if not keywords["near"]:
            raise GeoIEError(
                "Say for whom: --user ID, --visited POI, --all, or just --near LAT,LON."
            )
        keywords["visited"] = []
    protect_inputs([output], [keywords["skip"]])
    query = parse_query(keywords | {"users": user})
    if ray is not None:
        if not everybody:
            raise GeoIEError("--ray is for --all. One machine answers any other question at once.")
        _list_on_cluster(ray, threads, file, query, output)
        return
    check_output(output)
    write_tables(load(file, threads).stream(query), output)


def _list_on_cluster(
    address: str, threads: int | None, file: Path, query: Query, output: Path | None
) -> None:
    from geoie.cluster import connect
    from geoie.cluster.lists import ListJob

    batch = ListJob(file, query, output)
    with connect(address, threads) as workers:
        batch.write(workers)
