"""What a model file holds: a manifest, the world and the model's own arrays."""

from os import PathLike
from typing import Any, NamedTuple

from pydantic import BaseModel

from geoie.core.settings import Settings
from geoie.recommending.recommender import Recommender
from geoie.recommending.world import World
from geoie.storage import model_file
from geoie.storage.arrays import Arrays, prefixed, unprefixed
from geoie.storage.migration import migrate


class Manifest(BaseModel, defer_build=True):
    model: str
    seed: int
    settings: dict[str, Any]
    facts: dict[str, Any]


class Saved(NamedTuple):
    manifest: Manifest
    world: World
    arrays: Arrays


def save(
    path: str | PathLike[str], recommender: Recommender, seed: int, settings: Settings
) -> None:
    manifest = Manifest(
        model=recommender.name,
        seed=seed,
        settings=settings.model_dump(mode="json"),
        facts=recommender.facts,
    )
    arrays = prefixed("world", recommender.world.to_arrays())
    model_file.write(path, dict(manifest), arrays | prefixed("model", recommender.arrays))


def read(path: str | PathLike[str]) -> Saved:
    """Read a model file of any released format."""
    with model_file.refusing_damage(path):
        manifest, arrays = migrate(*model_file.read(path))
        world = World.from_arrays(unprefixed("world", arrays))
        return Saved(Manifest(**manifest), world, unprefixed("model", arrays))
