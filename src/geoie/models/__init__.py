"""The models by name. Each is imported only when it is asked for."""

from importlib import import_module
from os import PathLike
from typing import Any

from geoie.errors import GeoIEError, suggestion
from geoie.recommending.model import Model
from geoie.storage import model_file

DEFAULT_MODEL = "ranker"
BUILT_IN = {
    "ranker": "ranker",
    "geoie": "geoie",
    "geoie-paper": "geoie",
    "ucf-g": "baselines.ucf_g",
    "mgm-pfm": "baselines.mgm_pfm",
    "geomf": "baselines.geomf",
    "rank-geofm": "baselines.rank_geofm",
    "geo-teaser": "baselines.geo_teaser",
    "popular": "baselines.popular",
    "nearby": "baselines.nearby",
    "rp3beta": "baselines.rp3beta",
    "ease": "baselines.ease",
    "ials": "baselines.ials",
}


def model_type(name: str) -> type[Model]:
    """A built-in model, a subclass defined in this process, or a `geoie.models` entry point."""
    if name in BUILT_IN:
        import_module(f"geoie.models.{BUILT_IN[name]}")
    elif name not in Model.subclasses:
        from importlib.metadata import entry_points

        for entry in entry_points(group="geoie.models", name=name):
            entry.load()
    if name not in Model.subclasses:
        hint = suggestion(name, BUILT_IN) or f" The models are: {', '.join(BUILT_IN)}."
        raise GeoIEError(f"Unknown model {name!r}.{hint}")
    return Model.subclasses[name]


def create(name: str = DEFAULT_MODEL, /, **settings: Any) -> Model:
    """An unfitted model. The keywords are seed, threads and the model's own settings."""
    return model_type(name)(**settings)


def load(path: str | PathLike[str], threads: int | None = None) -> Model:
    manifest, arrays = model_file.read(path)
    return model_type(manifest["model"]).restore(manifest, arrays, threads)
