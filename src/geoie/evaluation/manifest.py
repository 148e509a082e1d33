"""The manifest that is saved with results, so that an evaluation can be repeated."""

import hashlib
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from geoie.core.rules import Rules
from geoie.errors import GeoIEError
from geoie.evaluation.next_poi.task import NextTask
from geoie.evaluation.runs import Run
from geoie.evaluation.splits import Protocol
from geoie.evaluation.task import Task
from geoie.models import create
from geoie.recommending.model import Model

_PACKAGES = ("geoie", "numpy", "scipy", "numba", "polars", "implicit")


class ModelSpec(BaseModel):
    """A model's name and settings, from which `geoie.create` rebuilds it."""

    model: str
    settings: dict[str, Any]

    @classmethod
    def of(cls, model: Model) -> ModelSpec:
        return cls(model=model.name, settings=model.settings.model_dump(mode="json"))

    def create(self) -> Model:
        """Rebuild the model as it was. A record without a privacy floor was made with none."""
        return create(self.model, **{"min_visitors": 0} | self.settings)


class Manifest(BaseModel):
    """Everything that determines an evaluation's results."""

    data: str  # the digest of the visits
    protocol: Protocol
    seeds: list[int]
    models: dict[str, ModelSpec]
    lists: dict[str, str]  # a hash of each set of lists from another tool
    versions: dict[str, str]
    task: Literal["first", "next"] = "first"
    trails: bool = False
    rules: Rules | None = None
    cutoffs: list[int] | None = None

    @classmethod
    def of(
        cls,
        task: Task | NextTask,
        models: Mapping[str, Model],
        seeds: Sequence[int],
        lists: Mapping[str, Run],
    ) -> Manifest:
        return cls(
            data=task.digest,
            protocol=task.protocol,
            seeds=list(seeds),
            models={label: ModelSpec.of(model) for label, model in models.items()},
            lists={
                label: hashlib.sha256(run.lists.tobytes()).hexdigest()
                for label, run in lists.items()
            },
            versions=versions(),
            task="next" if isinstance(task, NextTask) else "first",
            trails=isinstance(task, NextTask) and task.trails,
            rules=task.rules,
            cutoffs=list(task.cutoffs.chosen) or None,
        )


class SavedResults(BaseModel):
    manifest: Manifest


def versions() -> dict[str, str]:
    installed = filter(find_spec, _PACKAGES)  # implicit is absent where it has no wheel
    return {"python": platform.python_version()} | {name: version(name) for name in installed}


def read_json[Record: BaseModel](
    path: str | PathLike[str], kind: type[Record], source: str
) -> Record:
    """Read and validate a JSON file. `source` is the command that writes such files."""
    try:
        return kind.model_validate_json(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise GeoIEError(f"Cannot open {path}: {error.strerror}.") from None
    except ValidationError:
        raise GeoIEError(f"{path} is not a JSON file from `{source}`. Name one that is.") from None
