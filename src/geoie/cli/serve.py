from typing import Annotated

from typer import Option

from geoie import service
from geoie.cli.options import ModelFile, limit_native_threads


def serve(
    file: ModelFile,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs a token.")
    ] = service.HOST,
    port: Annotated[int, Option(help="0 takes any free port.")] = service.PORT,
    workers: Annotated[int, Option(help="Processes, which share one copy of the model.")] = 1,
    threads: Annotated[
        int | None,
        Option(
            min=1,
            callback=limit_native_threads,
            help="Cores for one call of the model [default: all, divided by --workers].",
        ),
    ] = None,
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
