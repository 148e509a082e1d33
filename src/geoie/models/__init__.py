"""The registry of models. Each is imported only when it is asked for by name."""

from importlib import import_module
from os import PathLike
from typing import Any

from geoie.errors import GeoIEError, suggestion
from geoie.recommending import saving
from geoie.recommending.model import Model
from geoie.storage.model_file import refusing_damage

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
    "lightgcn": "baselines.lightgcn",
}


def model_type(name: str) -> type[Model]:
    """Find a built-in model, an imported subclass of `Model` or a `geoie.models` entry point."""
    if name in BUILT_IN:
        import_module(f"geoie.models.{BUILT_IN[name]}")
    elif name not in _named_subclasses(Model):
        from importlib.metadata import entry_points

        for entry in entry_points(group="geoie.models", name=name):
            entry.load()
    if found := _named_subclasses(Model).get(name):
        return found
    hint = suggestion(name, BUILT_IN) or f" The models are: {', '.join(BUILT_IN)}."
    raise GeoIEError(f"Unknown model {name!r}.{hint}")


def _named_subclasses(base: type[Model]) -> dict[str, type[Model]]:
    """Return the subclasses that set a `name` of their own. Of two namesakes, the later wins."""
    found = {base.name: base} if "name" in vars(base) else {}
    for subclass in base.__subclasses__():
        found |= _named_subclasses(subclass)
    return found


def create(
    name: str = DEFAULT_MODEL, /, *, seed: int = 0, threads: int | None = None, **settings: Any
) -> Model:
    """Return an unfitted model.

    Args:
        name: A built-in model such as "ranker", "geoie" or "ials", or a model of your own.
        seed: The same visits and seed give the same model.
        threads: The most cores that one call uses. The default is all of them.
        **settings: The model's own settings.

    Example:
        >>> geoie.create("ease", ridge=50).settings.ridge
        50.0
    """
    return model_type(name)(seed=seed, threads=threads, **settings)


def load(
    path: str | PathLike[str],
    threads: int | None = None,
    *,
    min_visitors: int | None = None,
    mapped: bool = False,
) -> Model:
    """Open a model file written by this release or an earlier one.

    Args:
        path: A file from `Model.save` or `geoie train`.
        threads: The most cores that one call uses. The default is all of them.
        min_visitors: A privacy floor in place of the file's own, which is 3 for a format-1 file.
        mapped: Whether to memory-map the file, so that processes share it. Use this only for a file
            that nothing will write to, as that would crash the process.

    Example:
        >>> model.save("city.geoie")
        >>> geoie.load("city.geoie").recommend("u001").equals(model.recommend("u001"))
        True
    """
    saved = saving.read(path, mapped)
    name, stored = saved.manifest.model, saved.manifest.settings
    settings = stored if min_visitors is None else stored | {"min_visitors": min_visitors}
    model = create(name, seed=saved.manifest.seed, threads=threads, **settings)
    floor_changed = model.settings.min_visitors != stored.get("min_visitors", 0)
    with refusing_damage(path):
        return model.restore(saved, saving.resolve(path), floor_changed)
