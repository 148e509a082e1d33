"""Run the paper's study: tune on validation visits, refit, and score on test visits."""

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from geoie.data.visits import VALIDATION, Visits
from geoie.errors import GeoIEError, require_extra
from geoie.evaluation import Evaluation, JobMap, Protocol, Task
from geoie.evaluation.comparing import seed_list
from geoie.evaluation.manifest import Manifest
from geoie.evaluation.runs import fit_and_recommend, run_jobs
from geoie.evaluation.splits import DEFAULT_SHARE, Split
from geoie.models import create
from geoie.recommending.model import Model
from geoie.study import plan
from geoie.study.diagnostics import diagnose
from geoie.study.run_store import RunStore
from geoie.study.tuning import Tuning, search

log = logging.getLogger("geoie")
DEFAULT_TRIALS = 3


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The results of `reproduce`: the evaluation, and the search behind each model's settings."""

    evaluation: Evaluation
    trials: int
    tunings: dict[str, Tuning]
    skipped: dict[str, str]  # each model left out, and why

    @cached_property
    def tests(self) -> pl.DataFrame:
        """The one family of paired tests behind every verdict, which results.json also holds."""
        return self.evaluation.tests()

    def fitted(self, labels: Iterable[str]) -> list[str]:
        """Return those of the labels that the study fitted."""
        return [label for label in labels if label in self.evaluation.runs]

    def facts(self, label: str) -> dict[str, Any]:
        """Return the diagnostics of the model that was fitted with the first seed."""
        return self.evaluation.runs[label][0].facts


def reproduce(
    visits: Visits,
    models: Iterable[str] = plan.ALL_MODELS,
    *,
    trials: int = DEFAULT_TRIALS,
    seeds: int | Sequence[int] = 1,
    decays: Collection[str] = plan.GEOIE_MODELS,
    ablations: Collection[str] = plan.GEOIE_MODELS,
    state: str | PathLike[str] | None = None,
    threads: int | None = None,
    batch: int = 1,
    map_jobs: JobMap = map,
    split: Split = "auto",
    date: datetime | str | None = None,
    validation_share: float = DEFAULT_SHARE,
    test_share: float = DEFAULT_SHARE,
    min_pois: int = 0,
    min_visitors: int = 0,
    split_seed: int = 0,
) -> Study:
    """Repeat the experiments of the GeoIE paper on these visits.

    Every model is tuned with the same budget, refitted with its best settings, and scored on the
    test visits. A model that needs times is left out if the visits have none.

    Args:
        visits: The result of `geoie.read`.
        models: The names of the models to compare.
        trials: The number of settings to try for each model. The first trial uses the defaults,
            so 1 means no tuning.
        seeds: The seeds of the final fits, or their number, counted from 0.
        decays: The GeoIE models that are also fitted with each of the four decay functions.
        ablations: The GeoIE models that are also fitted with each ablation.
        state: A folder that keeps finished trials and fits, from which a later call resumes.
        threads, batch, map_jobs: As in `geoie.tune`.
        split, date, validation_share, test_share, min_pois, min_visitors, split_seed: How the
            visits are filtered and split, as in `geoie.evaluate`, except that "auto" takes the
            paper's split, "time", where `evaluate` takes "date".

    Returns:
        The study, which `geoie.study.report.write_report` turns into an HTML page.

    Example:
        >>> study = reproduce(visits, ["geoie", "geomf", "popular"], trials=5, state="study")
        >>> print(study.evaluation)
    """
    if min(trials, batch) < 1:
        raise GeoIEError("trials and batch must be at least 1.")
    if trials > 1:
        require_extra("study", "optuna")
    seeds, protocol = seed_list(seeds), Protocol.from_arguments(locals()).resolve(visits, "time")
    # The paper ranks every POI, so the study has no privacy floor.
    by_label = {
        name: create(name, seed=seeds[0], threads=threads, min_visitors=0) for name in models
    }
    test = Task.of(visits, protocol)
    skipped = {
        name: "it needs times, and these visits have none"
        for name, model in by_label.items()
        if model.needs_times and visits.time is None
    }
    by_label = {name: model for name, model in by_label.items() if name not in skipped}
    for name, reason in skipped.items():
        log.warning("Leaving out %s: %s.", name, reason)
    if not by_label:
        raise GeoIEError("No model is left to study. Name one that suits these visits.")
    folder = None if state is None else Path(state).expanduser()
    if folder:
        folder.mkdir(parents=True, exist_ok=True)

    tunings = {}
    if trials > 1:
        validation = Task.of(visits, protocol, VALIDATION)
        for name, model in by_label.items():
            if model.settings_type.search_space:
                path = folder / f"{name}.json" if folder else None
                found = search(validation, model, (), trials, None, path, batch, map_jobs)
                # A longer search from an earlier call must not give this model a larger budget.
                tunings[name] = found.model_copy(update={"trials": found.trials[:trials]})
                by_label[name] = model.clone(**tunings[name].settings)
    for base in [name for name in plan.GEOIE_MODELS if name in by_label]:
        if base in decays:
            by_label |= plan.with_each_decay(by_label[base])
        if base in ablations:
            by_label |= plan.ablated(by_label[base])
    return Study(_evaluate(test, by_label, seeds, folder, map_jobs), trials, tunings, skipped)


def _evaluate(
    task: Task, models: dict[str, Model], seeds: list[int], folder: Path | None, map_jobs: JobMap
) -> Evaluation:
    """Fit every model with every seed, except for fits that are stored or are duplicates."""
    store = RunStore(task, folder)
    seeded = {label: [model.clone(seed=n) for n in seeds] for label, model in models.items()}
    distinct = {store.key(model): model for group in seeded.values() for model in group}
    jobs = [model for model in distinct.values() if model not in store]
    work = partial(fit_and_recommend, task, diagnose=diagnose)
    for number, run in enumerate(run_jobs(work, jobs, map_jobs, "Fitting")):
        store[jobs[number]] = run
        log.info("Fitted %s (%d of %d).", jobs[number].name, number + 1, len(jobs))
    runs = {label: [store[model] for model in group] for label, group in seeded.items()}
    return Evaluation(task, runs, Manifest.of(task, models, seeds, {}))
