"""Checkpoints of training, from which the same command resumes."""

import hashlib
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from geoie.core.settings import Settings
from geoie.errors import GeoIEError
from geoie.recommending.world import World
from geoie.runtime.scratch import remove_abandoned
from geoie.storage import model_file
from geoie.storage.arrays import Arrays

SECONDS_APART = 120.0


class Checkpoint:
    """One fit's file in a private folder. Its name is a hash of all that the fit depends on."""

    def __init__(
        self, folder: Path | None, seconds: float, world: World, settings: Settings, seed: int
    ) -> None:
        self._folder, self._seconds, self._world = folder, seconds, world
        self._options = f"{model_file.FORMAT} {settings.model_dump_json()} {seed}"
        self._last = time.monotonic()

    @cached_property
    def _path(self) -> Path:
        assert self._folder is not None
        digest, catalogue = hashlib.sha256(self._options.encode()), self._world.catalogue
        for array in (*self._world.histories, catalogue.lat, catalogue.lon):
            digest.update(np.ascontiguousarray(array).data)
        return self._folder / f"{digest.hexdigest()[:32]}.checkpoint"

    def load(self) -> tuple[dict[str, Any], Arrays] | None:
        if not (self._folder and self._folder.is_dir() and self._path.exists()):
            return None
        try:
            return model_file.read(self._path)
        except GeoIEError:
            raise GeoIEError(f"{self._path} is damaged. Delete it to train afresh.") from None

    def save_if_due(self, snapshot: Callable[[], tuple[Mapping[str, Any], Arrays]]) -> None:
        if self._folder and time.monotonic() - self._last >= self._seconds:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            model_file.write(self._path, *snapshot())
            self._last = time.monotonic()


def delete_checkpoints(folder: Path) -> None:
    """Delete the checkpoints in a folder, and the folder too unless it holds something else."""
    for path in folder.glob("*.checkpoint"):
        path.unlink()
    with suppress(OSError):
        remove_abandoned(folder, {folder.stat().st_uid})
        folder.rmdir()
