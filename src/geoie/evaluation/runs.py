"""The unit of work in evaluation and tuning: fit one model and recommend for every user."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

import numpy as np

from geoie.core.query import Query
from geoie.core.rules import Rules
from geoie.core.top_k import NO_POI
from geoie.data.visits import Visits
from geoie.errors import GeoIEError
from geoie.evaluation.task import Task
from geoie.recommending.decisions import Decisions
from geoie.recommending.model import Model
from geoie.recommending.world import World
from geoie.runtime.progress import progress

# A function like the built-in `map`, which returns results in order. Its arguments can be pickled,
# so it may run the jobs in other processes. The mapped function holds the data; each job is small.
JobMap = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """The lists of one fitted model or one other tool, with timings and diagnostics."""

    lists: np.ndarray  # (scored users, list length) rows of the catalogue, padded with NO_POI
    fit_seconds: float | None = None
    score_seconds: float | None = None
    facts: dict[str, Any] = field(default_factory=dict)


def fit_and_recommend(
    task: Task, model: Model, diagnose: Callable[[Model], dict[str, Any]] | None = None
) -> Run:
    """Fit a copy of `model` on the task's training visits, and recommend for its scored users.

    The fitted model is not kept, so `diagnose` may extract values from it for `Run.facts`.
    """
    start = perf_counter()
    model = fitted_copy(model, task.training, task.rules)
    fitted = perf_counter()
    query = Query.parse(users=task.users.to_list(), k=task.cutoffs.list_length)
    pois = model.answer(query).top.pois
    listed = perf_counter()
    lists = np.where(pois == NO_POI, NO_POI, task.training_pois[pois])
    return Run(lists, fitted - start, listed - fitted, diagnose(model) if diagnose else {})


def fitted_copy(model: Model, training: Visits, rules: Rules | None) -> Model:
    """Fit a copy. The rules may name POIs and categories that occur only after the training."""
    if rules is None:
        return model.clone().fit(training)
    return model.clone().fit_with(replace(World.of(training), decisions=Decisions(rules=rules)))


def with_settings(model: Model, changes: Mapping[str, Any]) -> Model:
    """Return a copy with changed settings. Unlike `clone`, it refuses `seed` and `threads`."""
    settings = model.settings_type.parse({**model.settings.model_dump(), **changes}, model.name)
    return model.clone(**settings.model_dump())


def check_can_fit(model: Model, task: Task) -> None:
    """Raise an error if the model cannot use these visits, before any model is fitted."""
    if model.needs_times and task.training.time is None:
        raise GeoIEError(f"The model {model.name} needs times, and these visits have none.")


def run_jobs[Result](
    work: Callable[[Model], Result], models: Sequence[Model], map_jobs: JobMap, description: str
) -> Iterable[Result]:
    """Yield `work(model)` for each model in order, under a progress bar."""
    with progress(description, len(models)) as advance:
        for result in map_jobs(work, models):
            advance(1)
            yield result
