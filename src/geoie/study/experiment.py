"""Running the paper's study: tune on validation visits, refit, and score on test visits."""

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from geoie.data.visits import VALIDATION, Visits
from geoie.errors import GeoIEError, require_extra
from geoie.evaluation import Evaluation, JobMap, Protocol, Task
from geoie.evaluation.comparing import seed_list
from geoie.evaluation.manifest import Manifest
from geoie.evaluation.runs import fit_and_list, run_jobs
from geoie.models import create
from geoie.recommending.model import Model
from geoie.study import plan
from geoie.study.probes import probe
from geoie.study.run_store import RunStore
from geoie.study.tuning import Tuning, search

log = logging.getLogger("geoie")
DEFAULT_TRIALS = 3


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    evaluation: Evaluation
    trials: int
    tunings: dict[str, Tuning]
    skipped: dict[str, str]  # each model left out, and why

    def present(self, labels: Iterable[str]) -> list[str]:
        return [label for label in labels if label in self.evaluation.runs]

    def facts(self, label: str) -> dict[str, Any]:
        """What `probe` found in the first seed's model."""
        return self.evaluation.runs[label][0].facts


def reproduce(
    visits: Visits,
    models: Iterable[str] = plan.STUDIED,
    *,
    trials: int = DEFAULT_TRIALS,
    seeds: int | Sequence[int] = 1,
    decays: Collection[str] = plan.RECIPES,
    ablations: Collection[str] = plan.RECIPES,
    state: str | PathLike[str] | None = None,
    threads: int | None = None,
    batch: int = 1,
    map_jobs: JobMap = map,
    **protocol: Any,
) -> Study:
    """Every model gets `trials` settings, the first being its defaults; so 1 means no tuning.

    `decays` and `ablations` name the GeoIE recipes that are also fitted with those changes.
    Finished work is kept in the folder `state` and not done again.
    """
    if min(trials, batch) < 1:
        raise GeoIEError("trials and batch must be at least 1.")
    if trials > 1:
        require_extra("study", "optuna")
    seeds, split = seed_list(seeds), Protocol.parse(**protocol)
    entrants = {name: create(name, seed=seeds[0], threads=threads) for name in models}
    test = Task.of(visits, split)
    skipped = {
        name: "it needs times, and these visits have none"
        for name, model in entrants.items()
        if model.needs_times and visits.time is None
    }
    entrants = {name: model for name, model in entrants.items() if name not in skipped}
    for name, reason in skipped.items():
        log.warning("Leaving out %s: %s.", name, reason)
    if not entrants:
        raise GeoIEError("No model is left to study. Name one that suits these visits.")
    folder = None if state is None else Path(state).expanduser()
    if folder:
        folder.mkdir(parents=True, exist_ok=True)

    tunings = {}
    if trials > 1:
        validation = Task.of(visits, split, VALIDATION)
        for name, model in entrants.items():
            if model.settings_type.search_space:
                path = folder / f"{name}.json" if folder else None
                found = search(validation, model, (), trials, None, path, batch, map_jobs)
                # A longer search from an earlier call must not give this model a larger budget.
                tunings[name] = found.model_copy(update={"trials": found.trials[:trials]})
                entrants[name] = model.clone(**tunings[name].settings)
    for recipe in [name for name in plan.RECIPES if name in entrants]:
        if recipe in decays:
            entrants |= plan.with_each_decay(entrants[recipe])
        if recipe in ablations:
            entrants |= plan.ablated(entrants[recipe])
    return Study(_evaluate(test, entrants, seeds, folder, map_jobs), trials, tunings, skipped)


def _evaluate(
    task: Task, models: dict[str, Model], seeds: list[int], folder: Path | None, map_jobs: JobMap
) -> Evaluation:
    store = RunStore(task, folder)
    seeded = {label: [model.clone(seed=n) for n in seeds] for label, model in models.items()}
    distinct = {store.key(model): model for group in seeded.values() for model in group}
    jobs = [model for model in distinct.values() if model not in store]
    work = partial(fit_and_list, task, probe=probe)
    for number, run in enumerate(run_jobs(work, jobs, map_jobs, "Fitting")):
        store[jobs[number]] = run
        log.info("Fitted %s (%d of %d).", jobs[number].name, number + 1, len(jobs))
    runs = {label: [store[model] for model in group] for label, group in seeded.items()}
    return Evaluation(task, runs, Manifest.of(task, models, seeds, {}))
