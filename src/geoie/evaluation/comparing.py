"""Compare models, and lists made by other tools, on one split of the visits."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from os import PathLike
from typing import Any, Literal

from geoie.core.query import Filters, IdList
from geoie.core.rules import Rules, RulesSource
from geoie.data.visits import Visits
from geoie.errors import GeoIEError
from geoie.evaluation.cutoffs import Cutoffs
from geoie.evaluation.external_lists import ListSource, read_lists
from geoie.evaluation.manifest import Manifest, SavedResults, read_json, versions
from geoie.evaluation.next_poi.counting import baselines
from geoie.evaluation.next_poi.results import NextEvaluation
from geoie.evaluation.next_poi.task import NextTask, fit_and_rank
from geoie.evaluation.results import Evaluation
from geoie.evaluation.runs import JobMap, Run, check_can_fit, fit_and_recommend, run_jobs
from geoie.evaluation.splits import DEFAULT_SHARE, Protocol, Split
from geoie.evaluation.task import Task
from geoie.models import DEFAULT_MODEL, create
from geoie.recommending.model import Model

log = logging.getLogger("geoie")
BASELINE = "popular"
TRAILS_SHARE = 0.1
Models = str | Model | Iterable[str | Model] | Mapping[str, str | Model]


def evaluate(
    visits: Visits,
    models: Models = (DEFAULT_MODEL, BASELINE),
    *,
    task: Literal["first", "next"] = "first",
    trails: bool = False,
    lists: Mapping[str, ListSource] | None = None,
    cutoffs: int | Sequence[int] | None = None,
    seeds: int | Sequence[int] = 1,
    threads: int | None = None,
    map_jobs: JobMap = map,
    split: Split = "auto",
    date: datetime | str | None = None,
    validation_share: float | None = None,
    test_share: float | None = None,
    min_pois: int = 0,
    min_visitors: int = 0,
    split_seed: int = 0,
    rules: RulesSource | Rules | None = None,
    category: IdList | None = None,
    exclude_category: IdList | None = None,
    exclude: IdList | None = None,
    where: Mapping[str, Any] | None = None,
    max_per_category: int | None = None,
    novelty: float | None = None,
) -> Any:
    """Fit each model on the training and validation visits, and score it on the test visits.

    Args:
        visits: The result of `geoie.read`.
        models: Model names or `Model` objects, or a mapping from labels to those. Copies are
            fitted, so the objects are not changed.
        task: "first" scores one list for each user against the new POIs that they went on to.
            "next" scores a list for each later check-in, and adds baselines that count.
        trails: With "next", follow the protocol of next-POI papers: split 80/10/10 by date, train
            on the first part alone, and score the last check-in of each trail.
        lists: Maps labels to files or frames of recommendations from other tools, with the
            columns user, poi, and rank or score.
        cutoffs: The ranks at which lists are scored, such as (5, 10, 50). Models are ordered and
            tested by nDCG at 10 if that is among them, and otherwise at the first.
        seeds: The seeds to fit each model with, or their number, counted from 0.
        threads: The number of threads for each fit. The default is all cores.
        map_jobs: A replacement for the built-in `map` that runs the fits, as on a cluster.
        split: "published" uses the split that came with the data, in its files or its split
            column. "date" holds out all visits after one date, "time" each user's latest visits,
            and "random" a random share of each user's POIs. "auto" takes "date" if `date` is
            given, and otherwise the first of "published", "date" and "random" that fits.
        date: The start of the test part of a date split, in UTC unless it has an offset.
        validation_share: The share of the visits in the validation part. The default is 0.15.
        test_share: The same for the test part.
        min_pois: Drop users with fewer distinct POIs than this.
        min_visitors: Drop POIs with fewer visitors than this.
        split_seed: The seed of the random split, and of the order of simultaneous visits.
        rules: Standing rules for every model, as in `Model.fit`. What they never list is no target.
        category, exclude_category, exclude, where, max_per_category, novelty: As in
            `Model.recommend`. Each takes the place of that key of the rules.

    Returns:
        An `Evaluation` or a `NextEvaluation`, with the metrics, confidence intervals and
        significance tests. Print it to see the main tables.

    Example:
        >>> results = geoie.evaluate(visits, ["geoie", "ease"], seeds=2)
        >>> results.table.select("model", "ndcg@10")
    """
    by_label, seeds, lists = label_models(models, threads), seed_list(seeds), lists or {}
    if not (by_label or lists):
        raise GeoIEError("There is nothing to evaluate. Name a model or give lists.")
    if shared := by_label.keys() & lists.keys():
        raise GeoIEError(f"A model and a set of lists are both called {min(shared)!r}. Rename one.")
    if task not in ("first", "next"):
        raise GeoIEError(f"The task is 'first' or 'next', not {task!r}.")
    if trails and task != "next":
        raise GeoIEError("Trails belong to the task 'next'. Choose that task, or drop trails.")
    if lists and task == "next":
        raise GeoIEError("Only the task 'first' scores other tools' lists. Drop them, or the task.")
    usual_share = TRAILS_SHARE if trails else DEFAULT_SHARE
    validation_share = usual_share if validation_share is None else validation_share
    test_share = usual_share if test_share is None else test_share
    protocol, rules = Protocol.from_arguments(locals()), _rules_of(locals())
    ranks = Cutoffs.parse(cutoffs)
    if task == "next":
        cases = replace(NextTask.of(visits, protocol, trails, rules), cutoffs=ranks)
        by_label = by_label | label_models(baselines(), threads) | by_label
        runs = _run_all(partial(fit_and_rank, cases), by_label, seeds, map_jobs)
        return NextEvaluation(cases, runs, Manifest.of(cases, by_label, seeds, {}))
    targets = replace(Task.of(visits, protocol, rules=rules), cutoffs=ranks)
    for model in by_label.values():
        check_can_fit(model, targets)
    external = {label: read_lists(source, targets, label) for label, source in lists.items()}
    runs = _run_all(partial(fit_and_recommend, targets), by_label, seeds, map_jobs)
    runs |= {label: [run] for label, run in external.items()}
    return Evaluation(targets, runs, Manifest.of(targets, by_label, seeds, external))


def _rules_of(arguments: Mapping[str, Any]) -> Rules | None:
    """Combine the rules and the filters among the arguments of `evaluate`."""
    filters = {
        name: arguments[name] for name in Filters.model_fields if arguments[name] is not None
    }
    rules = None if arguments["rules"] is None else Rules.read(arguments["rules"])
    return Rules.read(dict(rules or {}) | filters) if filters else rules


def _run_all(
    work: Callable[[Model], Run], models: dict[str, Model], seeds: list[int], map_jobs: JobMap
) -> dict[str, list[Run]]:
    jobs = [model.clone(seed=seed) for model in models.values() for seed in seeds]
    done = iter(list(run_jobs(work, jobs, map_jobs, "Evaluating")))
    return {label: [next(done) for _ in seeds] for label in models}


def repeat(
    visits: Visits,
    results: str | PathLike[str],
    *,
    lists: Mapping[str, ListSource] | None = None,
    threads: int | None = None,
    map_jobs: JobMap = map,
) -> Any:
    """Run a saved evaluation again, with the same models, settings, seeds and split.

    It logs a warning for each package whose version has changed since.

    Args:
        visits: The same visits as before. Other data raises a `GeoIEError`.
        results: A .json file written by `Evaluation.save` or `geoie evaluate -o`.
        lists: The other tools' lists that the saved evaluation scored, under the same labels.
        threads, map_jobs: As in `evaluate`.

    Returns:
        The new evaluation.

    Example:
        >>> geoie.evaluate(visits, "ease").save("run.json")
        >>> again = geoie.evaluation.repeat(visits, "run.json")
    """
    saved = read_json(results, SavedResults, "geoie evaluate").manifest
    if saved.data != visits.digest():
        raise GeoIEError(
            f"{results} was made from other visits. Give the same data and reading options."
        )
    if missing := saved.lists.keys() - (lists or {}).keys():
        raise GeoIEError(f"{results} also scored the lists {min(missing)!r}. Give them again.")
    for package, now in versions().items():
        if saved.versions.get(package, now) != now:
            log.warning("%s was %s and is now %s.", package, saved.versions[package], now)
    evaluation = evaluate(
        visits,
        {label: each.create() for label, each in saved.models.items()},
        task=saved.task,
        trails=saved.trails,
        rules=saved.rules,
        cutoffs=saved.cutoffs,
        lists=lists,
        seeds=saved.seeds,
        threads=threads,
        map_jobs=map_jobs,
        **saved.protocol.model_dump(),
    )
    for label, digest in saved.lists.items():
        if evaluation.manifest.lists[label] != digest:
            log.warning("The lists %r have changed since %s was written.", label, results)
    return evaluation


def label_models(models: Models, threads: int | None) -> dict[str, Model]:
    """Return unfitted copies by label. A second model of one name is labelled `name (2)`."""
    if isinstance(models, Mapping):
        return {label: unfitted_copy(model, threads) for label, model in models.items()}
    by_label: dict[str, Model] = {}
    for each in [models] if isinstance(models, str | Model) else models:
        model = unfitted_copy(each, threads)
        same_name = sum(other.name == model.name for other in by_label.values())
        by_label[f"{model.name} ({same_name + 1})" if same_name else model.name] = model
    return by_label


def unfitted_copy(model: str | Model, threads: int | None) -> Model:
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
