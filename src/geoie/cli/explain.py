from typing import Annotated, Any

from typer import Option

from geoie.cli.options import ModelFile, Output
from geoie.cli.query import takes_query


@takes_query
def explain(
    keywords: dict[str, Any],
    file: ModelFile,
    poi: Annotated[str, Option(metavar="ID", help="The POI whose score to split.")],
    user: Annotated[str | None, Option(metavar="ID", help="Whose score.")] = None,
    sentence: Annotated[
        bool, Option("--sentence", help="Print one sentence in place of the table.")
    ] = False,
    output: Output = None,
) -> None:
    """Split a POI's score into its reasons. Give the same options as for the list."""
    from geoie.errors import GeoIEError
    from geoie.models import load
    from geoie.storage.exports import write_tables

    if user is None and not keywords["visited"]:
        if not keywords["near"]:
            raise GeoIEError("Say for whom: --user ID, --visited POI, or just --near LAT,LON.")
        keywords["visited"] = []
    if sentence and output:
        raise GeoIEError("--sentence prints to standard output. Drop it, or drop -o.")
    if sentence:
        print(load(file).why(poi, user, **keywords))
    else:
        write_tables([load(file).explain(poi, user, **keywords)], output)
