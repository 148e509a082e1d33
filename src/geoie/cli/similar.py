from typing import Annotated, Any

from typer import Option

from geoie.cli.options import ModelFile, Output
from geoie.cli.query import filter_options, list_options, takes


@takes(list_options, filter_options)
def similar(
    keywords: dict[str, Any],
    file: ModelFile,
    poi: Annotated[str, Option(metavar="ID", help="The POI to find others like.")],
    output: Output = None,
) -> None:
    """List the POIs that are most like one POI."""
    from geoie.models import load
    from geoie.storage.exports import write_tables

    write_tables([load(file).similar(poi, **keywords)], output)
