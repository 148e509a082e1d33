from typing import Annotated

from typer import Option

from geoie.cli.options import ModelFile, Output


def audience(
    file: ModelFile,
    poi: Annotated[str, Option(metavar="ID", help="The POI to find visitors for.")],
    k: Annotated[int, Option("-k", help="The number of users.")] = 100,
    output: Output = None,
) -> None:
    """List a POI's likeliest new visitors. This is personal data."""
    from geoie.models import load
    from geoie.storage.exports import write_tables

    write_tables([load(file).audience(poi, k)], output)
