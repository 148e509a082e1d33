import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo


def datasets(
    name: Annotated[str | None, Argument(help="The data set to download.")] = None,
    cache: Annotated[
        Path | None, Option(metavar="FOLDER", help="[default: $GEOIE_DATA, or the user's cache]")
    ] = None,
    url: Annotated[str | None, Option("--url", metavar="URL", help="A mirror of it.")] = None,
    sha256: Annotated[
        str | None,
        Option("--sha256", metavar="HASH", help="The archive's hash. [default: the known one]"),
    ] = None,
) -> None:
    """List public check-in data, or download a set. It prints the paths of the files."""
    from geoie.data.datasets import DATASETS, fetch

    if name is None:
        for key, each in DATASETS.items():
            echo(f"{key}: {each.about}")
            echo(f"  Credit: {each.credit}\n  Terms:  {each.terms}\n  From:   {each.url}")
            echo(f"  SHA-256: {each.sha256 or 'not known'}\n")
        return
    for path in fetch(name, cache, url, sha256):
        echo(path)
    logging.getLogger("geoie").info("Credit: %s.\n%s", DATASETS[name].credit, DATASETS[name].terms)
