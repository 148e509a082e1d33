import logging
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from geoie.cli.options import ModelFile, Threads
from geoie.cli.source import Source, reads_visits
from geoie.errors import GeoIEError

log = logging.getLogger("geoie")


@partial(reads_visits, optional=True)
def update(
    source: Source,
    file: ModelFile,
    close: Annotated[
        list[str] | None, Option(metavar="POI", help="Never list this POI. Repeatable.")
    ] = None,
    reopen: Annotated[list[str] | None, Option(metavar="POI", help="Undo --close.")] = None,
    forget: Annotated[
        list[str] | None, Option(metavar="USER", help="Remove this user. Repeatable.")
    ] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", help="Write here, and leave FILE as it is.")
    ] = None,
    threads: Threads = None,
) -> None:
    """Fold new visits, users and POIs into a model, close POIs, or forget users."""
    from filelock import FileLock

    from geoie.models import load
    from geoie.runtime.files import check_writable

    if not (source.visits or source.pois or close or reopen or forget):
        raise GeoIEError("Say what to change: give VISITS, --pois, --close, --reopen or --forget.")
    target = check_writable(output or file)
    # Two updates at once would lose one of them.
    with FileLock(target.with_name(f".{target.name}.lock")):
        model = load(file, threads)
        if absent := sum(user not in model.world.user_rows for user in forget or []):
            log.warning("%d of the users to forget are not in the model. Check their ids.", absent)
        pois = source.read_pois() if source.pois or source.poi_query else None
        visits = None
        if source.visits:
            visits = source.read(model.world.catalogue.revised(pois))
        counts = model.update(
            visits, pois=pois, close=close or [], reopen=reopen or [], forget=forget or []
        )
        model.save(target)
    told = ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in counts.items())
    log.info("Wrote %s: %s.", output or file, told)
