"""The unit of work in evaluating, tuning and the study: fit one model and list for every user."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, TypeVar

import numpy as np

from geoie.core.query import Query
from geoie.core.top_k import NO_POI
from geoie.errors import GeoIEError
from geoie.evaluation.metrics import LIST_LENGTH
from geoie.evaluation.task import Task
from geoie.recommending.model import Model
from geoie.runtime.progress import progress

# Like the built-in `map`: results in order. The function holds the data and each job is small.
# Both can be pickled, so it may run them in other processes.
JobMap = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    lists: np.ndarray  # a row a scored user: rows of the task's catalogue, padded with NO_POI
    fit_seconds: float | None = None
    score_seconds: float | None = None
    facts: dict[str, Any] = field(default_factory=dict)


def fit_and_list(
    task: Task, model: Model, probe: Callable[[Model], dict[str, Any]] | None = None
) -> Run:
    """Fits a copy of `model`. `probe` reads facts off it, as the fitted copy is not kept."""
    start = perf_counter()
    model = model.clone().fit(task.training)
    fitted = perf_counter()
    pois = model.answer(Query.parse(users=task.users.to_list(), k=LIST_LENGTH)).top.pois
    listed = perf_counter()
    lists = np.where(pois == NO_POI, NO_POI, task.training_pois[pois])
    return Run(lists, fitted - start, listed - fitted, probe(model) if probe else {})


def with_settings(model: Model, changes: Mapping[str, Any]) -> Model:
    """As `Model.clone`, for a user's changes, which may name only settings."""
    settings = model.settings_type.parse({**model.settings.model_dump(), **changes}, model.name)
    return model.clone(**settings.model_dump())


def check_can_fit(model: Model, task: Task) -> None:
    """Called for all models first, so that the last does not fail after the others have run."""
    if model.needs_times and task.training.time is None:
        raise GeoIEError(f"The model {model.name} needs times, and these visits have none.")


def run_jobs(
    work: Callable[[Model], Result], models: Sequence[Model], map_jobs: JobMap, description: str
) -> Iterable[Result]:
    """The results in order, each as soon as it is ready, under a progress bar."""
    with progress(description, len(models)) as advance:
        for result in map_jobs(work, models):
            advance(1)
            yield result
