from typing import TYPE_CHECKING, Annotated

from typer import Option

from geoie.cli.options import ModelFile, Output, parse_position
from geoie.errors import GeoIEError

if TYPE_CHECKING:
    from geoie.models.geoie import Explaining


def explain(
    file: ModelFile,
    poi: Annotated[str, Option(metavar="ID", help="The POI whose score to split.")],
    user: Annotated[str | None, Option(metavar="ID", help="Whose score.")] = None,
    visited: Annotated[
        list[str] | None, Option(metavar="POI", help="A new or fresh visit. Repeatable.")
    ] = None,
    near: Annotated[str | None, Option(metavar="LAT,LON", help="As in the list.")] = None,
    output: Output = None,
) -> None:
    """Split a POI's score into the shares of past visits, taste and popularity."""
    from geoie.storage.exports import write_tables

    shares = load_explaining(file).explain(poi, user, visited or None, parse_position(near))
    write_tables([shares], output)


def load_explaining(file: ModelFile) -> "Explaining":
    from geoie.models import load
    from geoie.models.geoie import Explaining

    model = load(file)
    if not isinstance(model, Explaining):
        raise GeoIEError(f"The model {model.name} has no influence vectors. Train ranker or geoie.")
    return model
