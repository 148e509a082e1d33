import logging
from typing import Annotated

from typer import Option

from geoie.cli.options import ModelFile, Output
from geoie.errors import GeoIEError


def influence(
    file: ModelFile,
    poi: Annotated[
        str | None, Option(metavar="ID", help="Where this POI sends visitors, and gets them from.")
    ] = None,
    by: Annotated[str, Option(metavar="poi|category", help="What each row stands for.")] = "poi",
    k: Annotated[int | None, Option("-k", min=1, help="Only the strongest rows.")] = None,
    output: Output = None,
) -> None:
    """Show which places send visitors on, and which receive them."""
    from geoie.models import load
    from geoie.models.geoie import InfluenceModel
    from geoie.storage.exports import write_tables

    if poi is not None and by != "poi":
        raise GeoIEError("Give --poi or --by, not both.")
    model = InfluenceModel.require(load(file))
    table = model.influence(by)[:k] if poi is None else model.flows(poi, k or 10)
    if not table["directed"].all():
        logging.getLogger("geoie").info(
            "These visits show no moves, which need times, so nothing here has a direction. "
            "The figures count visitors that nearby places share."
        )
    write_tables([table], output)
