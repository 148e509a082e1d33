"""Saving and loading a model: a manifest, the world and the model's own arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from filelock import BaseFileLock, FileLock
from pydantic import BaseModel

from geoie.core.settings import Settings
from geoie.errors import GeoIEError
from geoie.recommending.decisions import Decisions
from geoie.recommending.recommender import Recommender
from geoie.recommending.world import World
from geoie.runtime.forking import refuse_after_fork
from geoie.storage import model_file
from geoie.storage.arrays import Arrays, prefixed, unprefixed
from geoie.storage.migration import migrate

Paths = str | PathLike[str] | Sequence[str | PathLike[str]]


class Manifest(BaseModel, defer_build=True):
    model: str
    seed: int
    settings: dict[str, Any]
    facts: dict[str, Any]
    checksum: int = 0  # the container sets it


class Saved(NamedTuple):
    manifest: Manifest
    world: World
    arrays: Arrays


@dataclass
class Provenance:
    """Which files a model has seen, so that saving it cannot undo another process's work."""

    checksums: dict[Path, int] = field(default_factory=dict)  # when last read or written
    loaded_from: Path | None = None
    updated: bool = False

    def carry_from(self, paths: Paths) -> Decisions:
        """Return the decisions in these model files, and note that they have been seen."""
        decisions = Decisions()
        for path in [paths] if isinstance(paths, str | PathLike) else paths:
            saved = _read_for_decisions(path)
            decisions = decisions.merged(saved.world.decisions)
            self.checksums[resolve(path)] = saved.manifest.checksum
        return decisions

    def decisions_to_keep(self, target: Path) -> Decisions:
        """Return the decisions in the file at `target` that this model may not know about."""
        checksum = model_file.checksum_of(target)
        if checksum is None or checksum == self.checksums.get(target):
            return Decisions()
        if self.updated and target == self.loaded_from:
            raise GeoIEError(
                f"{target} has changed since this model was loaded from it, and saving would undo "
                "that. Load it again and repeat the update."
            )
        decisions = _read_for_decisions(target).world.decisions
        # A model from a file has closures and rules of its own, and may have dropped these.
        return Decisions(deletions=decisions.deletions) if self.loaded_from else decisions


def resolve(path: str | PathLike[str]) -> Path:
    return Path(path).expanduser().resolve()


def lock(target: Path) -> BaseFileLock:
    """Return the lock that writers of one model file take in turn. One thread may nest it."""
    # Anybody may open it, so that a run by root does not lock the model's owner out.
    return FileLock(target.with_name(f".{target.name}.lock"), mode=0o666, is_singleton=True)


def write(target: Path, recommender: Recommender, seed: int, settings: Settings) -> int:
    """Write the file, and return its checksum."""
    manifest = Manifest(
        model=recommender.name,
        seed=seed,
        settings=settings.model_dump(mode="json"),
        facts=recommender.facts,
    )
    arrays = prefixed("world", recommender.world.to_arrays()) | prefixed(
        "model", recommender.arrays
    )
    return model_file.write(target, manifest.model_dump(exclude={"checksum"}), arrays)


def read(path: str | PathLike[str], mapped: bool = False) -> Saved:
    """Read a model file of any released format. Map it only if nobody else can write to it."""
    refuse_after_fork("load a model")
    with model_file.refusing_damage(path):
        manifest, arrays = migrate(*model_file.read(path, mapped))
        world = World.from_arrays(unprefixed("world", arrays))
        return Saved(Manifest(**manifest), world, unprefixed("model", arrays))


def _read_for_decisions(path: str | PathLike[str]) -> Saved:
    """Read a file for the sake of its deletions and closures."""
    try:
        return read(path)
    except GeoIEError as error:
        raise GeoIEError(
            f"{error}\nIts deletions and closures cannot be carried over. Start without them with "
            "fresh (--fresh), and take them from a backup with carry_from (--carry-from)."
        ) from None
