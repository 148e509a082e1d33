"""Recommends places a person has not yet visited, and says why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from geoie.runtime import forking as forking  # its hooks must be in place before any fork

if TYPE_CHECKING:
    from geoie.cluster import fit_on_cluster as fit_on_cluster
    from geoie.core.query import Query as Query
    from geoie.core.settings import Range as Range
    from geoie.core.settings import Settings as Settings
    from geoie.data.reading import read as read
    from geoie.data.reading import read_pois as read_pois
    from geoie.data.synthetic import synthetic_city as synthetic_city
    from geoie.data.visits import Visits as Visits
    from geoie.errors import GeoIEError as GeoIEError
    from geoie.errors import UnknownIdError as UnknownIdError
    from geoie.evaluation import evaluate as evaluate
    from geoie.models import create as create
    from geoie.models import load as load
    from geoie.models.geoie import GeoIE as GeoIE
    from geoie.models.geoie import PaperGeoIE as PaperGeoIE
    from geoie.models.ranker import Ranker as Ranker
    from geoie.recommending.model import Model as Model
    from geoie.study.tuning import tune as tune

# Imported on first use, so that `geoie --help` never waits for Numba or Polars.
_HOMES = {
    "GeoIE": "models.geoie",
    "GeoIEError": "errors",
    "Model": "recommending.model",
    "PaperGeoIE": "models.geoie",
    "Query": "core.query",
    "Range": "core.settings",
    "Ranker": "models.ranker",
    "Settings": "core.settings",
    "UnknownIdError": "errors",
    "Visits": "data.visits",
    "create": "models",
    "evaluate": "evaluation",
    "fit_on_cluster": "cluster",
    "load": "models",
    "read": "data.reading",
    "read_pois": "data.reading",
    "synthetic_city": "data.synthetic",
    "tune": "study.tuning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("geoie")
    if name not in _HOMES:
        raise AttributeError(f"module 'geoie' has no attribute {name!r}")
    return getattr(import_module(f"geoie.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
