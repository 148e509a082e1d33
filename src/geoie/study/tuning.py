"""Search a model's hyperparameters on validation visits."""

import logging
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial
from os import PathLike
from time import perf_counter
from typing import Any

from pydantic import BaseModel

from geoie.core.metrics import mean_ndcg
from geoie.data.visits import VALIDATION, Visits
from geoie.errors import GeoIEError, require_extra
from geoie.evaluation import JobMap, Protocol, Task
from geoie.evaluation.comparing import unfitted_copy
from geoie.evaluation.cutoffs import MAIN_CUTOFF
from geoie.evaluation.formats import write_text
from geoie.evaluation.manifest import ModelSpec, read_json
from geoie.evaluation.metrics import MAIN_METRIC
from geoie.evaluation.runs import check_can_fit, fit_and_recommend, with_settings
from geoie.evaluation.splits import DEFAULT_SHARE, Split
from geoie.models import create
from geoie.recommending.model import Model
from geoie.runtime.files import check_writable

log = logging.getLogger("geoie")
DEFAULT_TRIALS = 20


class Trial(BaseModel):
    """One set of settings that was tried, with its validation nDCG@10 or its error."""

    changes: dict[str, Any]  # to the settings that the search started from
    score: float | None = None
    error: str | None = None


class Tuning(BaseModel):
    """A search and its trials so far. The first trial uses the starting settings."""

    start: ModelSpec
    searched: list[str]
    seed: int
    data: str  # the digest of the visits
    protocol: Protocol
    trials: list[Trial] = []

    @property
    def best(self) -> Trial:
        """The trial with the highest score, or the earliest of several."""
        if not (scored := [trial for trial in self.trials if trial.score is not None]):
            cause = f" The first failed: {self.trials[0].error}" if self.trials else ""
            raise GeoIEError(f"No trial of {self.start.model} has finished.{cause}")
        return max(scored, key=lambda trial: trial.score or 0.0)

    @property
    def settings(self) -> dict[str, Any]:
        """All settings of the best trial."""
        return self.start.settings | self.best.changes

    def create(self, **changes: Any) -> Model:
        """Create an unfitted model with the best settings. Keywords go to `geoie.create`."""
        return create(self.start.model, **self.settings | changes)

    def save(self, path: str | PathLike[str]) -> None:
        write_text(path, self.model_dump_json(indent=1) + "\n")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Tuning:
        return read_json(path, cls, "geoie tune")


def tune(
    visits: Visits,
    model: str | Model,
    *,
    trials: int | None = None,
    seconds: float | None = None,
    fixed: Mapping[str, Any] | None = None,
    path: str | PathLike[str] | None = None,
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
) -> Tuning:
    """Search a model's settings for the best nDCG@10 on the validation visits.

    The search covers the `search_space` of the model's settings. It never sees the test visits.

    Args:
        visits: The result of `geoie.read`.
        model: A model's name, or a `Model` whose settings are the starting point.
        trials: The total number of trials, counting resumed ones. The default is 20, unless
            `seconds` is given.
        seconds: Start no new trial after this much time.
        fixed: Settings that are held at these values instead of being searched.
        path: A JSON file that is saved after each trial, and from which a later call resumes.
        threads: The number of threads for each fit. The default is all cores.
        batch: The number of trials that are proposed together and passed to `map_jobs`.
        map_jobs: A replacement for the built-in `map` that runs the trials, as on a cluster.
        split, date, validation_share, test_share, min_pois, min_visitors, split_seed: How the
            visits are filtered and split, as in `geoie.evaluate`.

    Returns:
        The trials, with the best settings.

    Example:
        >>> tuning = geoie.tune(visits, "rp3beta", trials=5, path="best.json")
        >>> model = tuning.create().fit(visits)
    """
    if batch < 1 or any(budget is not None and not budget > 0 for budget in (trials, seconds)):
        raise GeoIEError("trials, seconds and batch must be above 0.")
    start = with_settings(unfitted_copy(model, threads), fixed or {})
    if not any(key not in (fixed or {}) for key in start.settings_type.search_space):
        raise GeoIEError(f"The model {start.name} has no settings left to search. Train it as is.")
    task = Task.of(visits, Protocol.from_arguments(locals()), VALIDATION)
    trials = DEFAULT_TRIALS if trials is None and seconds is None else trials
    return search(task, start, fixed or (), trials, seconds, path, batch, map_jobs)


def search(
    task: Task,
    start: Model,
    fixed: Iterable[str],
    trials: int | None,
    seconds: float | None,
    path: str | PathLike[str] | None,
    batch: int,
    map_jobs: JobMap,
) -> Tuning:
    """Run the search of `tune` on a validation task, which several searches may share."""
    require_extra("study", "optuna")
    from geoie.study.proposals import propose

    check_can_fit(start, task)
    space = {
        key: each for key, each in start.settings_type.search_space.items() if key not in fixed
    }
    tuning = Tuning(
        start=ModelSpec.of(start),
        searched=list(space),
        seed=start.seed,
        data=task.digest,
        protocol=task.protocol,
    )
    if path is not None and check_writable(path).exists():
        tuning = _resumed(tuning, path)
    began, resumed = perf_counter(), len(tuning.trials)
    while trials is None or len(tuning.trials) < trials:
        out_of_time = seconds is not None and perf_counter() - began > seconds
        if out_of_time and len(tuning.trials) > resumed:
            break
        count = batch if trials is None else min(batch, trials - len(tuning.trials))
        history = [(trial.changes, trial.score) for trial in tuning.trials]
        if not (proposals := propose(space, tuning.start.settings, history, count, start.seed)):
            break
        for trial in map_jobs(partial(_run_trial, task, start), proposals):
            tuning.trials.append(trial)
            if path is not None:
                tuning.save(path)
            outcome = trial.error or f"{MAIN_METRIC} {trial.score:.4f}"
            changes = describe_changes(trial.changes)
            log.info("%s trial %d (%s): %s", start.name, len(tuning.trials), changes, outcome)
    tuning.best  # noqa: B018  (raises if every trial failed)
    return tuning


def describe_changes(changes: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in changes.items()) or "starting settings"


def _run_trial(task: Task, start: Model, changes: dict[str, Any]) -> Trial:
    try:
        lists = fit_and_recommend(task, start.clone(**changes)).lists
    except GeoIEError as error:  # such as settings that diverge; the search goes on
        return Trial(changes=changes, error=str(error))
    return Trial(changes=changes, score=mean_ndcg(lists[:, :MAIN_CUTOFF], task.truth))


def _resumed(fresh: Tuning, path: str | PathLike[str]) -> Tuning:
    """Load a saved search, after checking that it is the same search as `fresh`."""
    saved = Tuning.load(path)
    # A search from an earlier release lacks the settings that have been added since.
    saved.start.settings = fresh.start.settings | saved.start.settings
    if saved.protocol.split != fresh.protocol.split:
        raise GeoIEError(
            f"{path} holds a search with another split. To resume it, ask for the split "
            f"{saved.protocol.split}. Otherwise delete it or name another file."
        )
    aspects = {
        "start": "another model or other settings",
        "searched": "other settings",
        "seed": "another seed",
        "data": "other visits",
        "protocol": "another split",
    }
    for name, difference in aspects.items():
        if getattr(saved, name) != getattr(fresh, name):
            raise GeoIEError(f"{path} holds a search with {difference}. Delete it or name another.")
    return saved
