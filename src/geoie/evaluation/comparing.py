"""`evaluate`: several models, and lists from other tools, on one split."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from os import PathLike
from typing import Any

from geoie.data.visits import Visits
from geoie.errors import GeoIEError
from geoie.evaluation.manifest import Manifest, SavedResults, read_record, versions
from geoie.evaluation.outside_lists import ListSource, read_lists
from geoie.evaluation.results import Evaluation
from geoie.evaluation.runs import JobMap, check_can_fit, fit_and_list, run_jobs
from geoie.evaluation.splits import Protocol
from geoie.evaluation.task import Task
from geoie.models import DEFAULT_MODEL, create
from geoie.recommending.model import Model

log = logging.getLogger("geoie")
BASELINE = "popular"
Models = str | Model | Iterable[str | Model] | Mapping[str, str | Model]


def evaluate(
    visits: Visits,
    models: Models = (DEFAULT_MODEL, BASELINE),
    *,
    lists: Mapping[str, ListSource] | None = None,
    seeds: int | Sequence[int] = 1,
    threads: int | None = None,
    map_jobs: JobMap = map,
    **protocol: Any,
) -> Evaluation:
    """Fit each model on the training and validation visits, and score it on the test visits.

    `models` are names or `Model`s, or a mapping from labels to those; copies of them are fitted,
    once for each of `seeds` (a list, or how many from 0). `lists` maps labels to files or frames
    of lists made elsewhere. The other keywords are the fields of `Protocol`.
    """
    entrants, seeds, lists = labelled(models, threads), seed_list(seeds), lists or {}
    if not (entrants or lists):
        raise GeoIEError("There is nothing to evaluate. Name a model or give lists.")
    if shared := entrants.keys() & lists.keys():
        raise GeoIEError(f"A model and a set of lists are both called {min(shared)!r}. Rename one.")
    task = Task.of(visits, Protocol.parse(**protocol))
    for model in entrants.values():
        check_can_fit(model, task)
    outside = {label: read_lists(source, task, label) for label, source in lists.items()}
    jobs = [model.clone(seed=seed) for model in entrants.values() for seed in seeds]
    done = iter(list(run_jobs(partial(fit_and_list, task), jobs, map_jobs, "Evaluating")))
    runs = {label: [next(done) for _ in seeds] for label in entrants}
    runs |= {label: [run] for label, run in outside.items()}
    return Evaluation(task, runs, Manifest.of(task, entrants, seeds, outside))


def repeat(
    visits: Visits,
    results: str | PathLike[str],
    *,
    lists: Mapping[str, ListSource] | None = None,
    threads: int | None = None,
    map_jobs: JobMap = map,
) -> Evaluation:
    """Evaluate again as the manifest in a saved .json file says."""
    before = read_record(results, SavedResults, "geoie evaluate").manifest
    if before.data != visits.digest():
        raise GeoIEError(
            f"{results} was made from other visits. Give the same data and reading options."
        )
    if missing := before.lists.keys() - (lists or {}).keys():
        raise GeoIEError(f"{results} also scored the lists {min(missing)!r}. Give them again.")
    for package, now in versions().items():
        if before.versions.get(package, now) != now:
            log.warning("%s was %s and is now %s.", package, before.versions[package], now)
    evaluation = evaluate(
        visits,
        {label: create(each.model, **each.settings) for label, each in before.models.items()},
        lists=lists,
        seeds=before.seeds,
        threads=threads,
        map_jobs=map_jobs,
        **before.protocol.model_dump(),
    )
    for label, digest in before.lists.items():
        if evaluation.manifest.lists[label] != digest:
            log.warning("The lists %r have changed since %s was written.", label, results)
    return evaluation


def labelled(models: Models, threads: int | None) -> dict[str, Model]:
    """Unfitted models by label. A second model of one name is labelled `name (2)`."""
    if isinstance(models, Mapping):
        return {label: unfitted(model, threads) for label, model in models.items()}
    entrants: dict[str, Model] = {}
    for each in [models] if isinstance(models, str | Model) else models:
        model = unfitted(each, threads)
        namesakes = sum(other.name == model.name for other in entrants.values())
        entrants[f"{model.name} ({namesakes + 1})" if namesakes else model.name] = model
    return entrants


def unfitted(model: str | Model, threads: int | None) -> Model:
    if isinstance(model, str):
        return create(model, threads=threads)
    if not isinstance(model, Model):
        raise GeoIEError(f"A model is a name or a Model such as geoie.GeoIE(), not {model!r}.")
    return model.clone(threads=threads or model.threads)


def seed_list(seeds: int | Sequence[int]) -> list[int]:
    listed = list(range(seeds) if isinstance(seeds, int) else dict.fromkeys(seeds))
    if not listed:
        raise GeoIEError("Give at least one seed.")
    return listed
