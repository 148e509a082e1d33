from typing import Annotated

from typer import Option

from geoie import service
from geoie.cli.options import ModelFile, Threads


def serve(
    file: ModelFile,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs a token.")
    ] = service.HOST,
    port: Annotated[int, Option(help="0 takes any free port.")] = service.PORT,
    workers: Annotated[int, Option(help="Processes, which share one copy of the model.")] = 1,
    threads: Threads = None,
    token: Annotated[
        str | None,
        Option(help="Guards all but /health. Prefer GEOIE_TOKEN, which `ps` does not show."),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A name that clients or a proxy send as Host. Repeatable."),
    ] = None,
    tiles: Annotated[
        str, Option(metavar="URL", help="The map's streets, fetched only once asked for.")
    ] = service.STREET_TILES,
) -> None:
    """Serve the HTTP API and the map. A replaced FILE is picked up without a restart."""
    service.serve(
        file,
        host,
        port,
        workers=workers,
        threads=threads,
        token=token,
        allowed_hosts=allow_host or (),
        tiles=tiles,
    )
