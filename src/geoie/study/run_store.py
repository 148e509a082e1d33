"""A cache of finished runs, so that an interrupted study resumes where it stopped."""

import hashlib
import json
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from geoie.evaluation import Task
from geoie.evaluation.manifest import ModelSpec
from geoie.evaluation.runs import Run
from geoie.recommending.model import Model
from geoie.runtime.files import atomic


class RunStore:
    """Maps a model to its run on one task. Without a folder, runs are kept only in memory.

    The key covers the package version, the data, the protocol, and the model's seed and settings. A
    run on disk is loaded by the `in` test.
    """

    def __init__(self, task: Task, folder: Path | None) -> None:
        self._folder = folder
        self._context = f"{version('geoie')} {task.digest} {task.protocol.model_dump_json()}"
        self._runs: dict[str, Run] = {}

    def key(self, model: Model) -> str:
        content = f"{self._context} {model.seed} {ModelSpec.of(model).model_dump_json()}"
        return f"{model.name}-{hashlib.sha256(content.encode()).hexdigest()[:16]}"

    def __getitem__(self, model: Model) -> Run:
        return self._runs[self.key(model)]

    def __contains__(self, model: Model) -> bool:
        key = self.key(model)
        if key not in self._runs and self._folder is not None:
            try:
                with (self._folder / f"{key}.npz").open("rb") as file, np.load(file) as saved:
                    self._runs[key] = Run(saved["lists"], **json.loads(saved["rest"].item()))
            except FileNotFoundError, BadZipFile, EOFError, KeyError, ValueError:
                return False  # a damaged run is simply made again
        return key in self._runs

    def __setitem__(self, model: Model, run: Run) -> None:
        self._runs[self.key(model)] = run
        if self._folder is not None:
            rest = asdict(run)
            with atomic(self._folder / f"{self.key(model)}.npz") as scratch:
                np.savez_compressed(scratch, lists=rest.pop("lists"), rest=json.dumps(rest))
                scratch.chmod(0o600)  # a person's list hints at where they have been
