import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from geoie.cli.options import Ray, RulesFile, Seed, Threads, job_keywords, parse_assignments
from geoie.cli.outputs import protect_inputs
from geoie.cli.protocol import splits_visits
from geoie.cli.query import filter_options, takes
from geoie.cli.source import Source, reads_visits
from geoie.errors import GeoIEError

if TYPE_CHECKING:
    from geoie.recommending.model import Model

log = logging.getLogger("geoie")


@reads_visits
@splits_visits
@takes(filter_options)
def evaluate(
    source: Source,
    protocol: dict[str, Any],
    keywords: dict[str, Any],
    model: Annotated[
        list[str] | None, Option(metavar="NAME", help="Repeatable [default: ranker, popular].")
    ] = None,
    task: Annotated[
        str, Option(metavar="first|next", help="Predict later first visits, or each next check-in.")
    ] = "first",
    trails: Annotated[
        bool, Option("--trails", help="With --task next, use the protocol of next-POI papers.")
    ] = False,
    cutoffs: Annotated[
        str | None, Option(metavar="K,K,...", help="The ranks to score at, such as 5,10,50.")
    ] = None,
    rules: RulesFile = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="[MODEL.]KEY=VALUE", help="A model setting. Repeatable."),
    ] = None,
    tuned: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A result of `geoie tune`. Repeatable.")
    ] = None,
    lists: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Another tool's lists: user, poi, rank. Repeatable."),
    ] = None,
    export_training: Annotated[
        Path | None,
        Option(metavar="FILE", help="Only write the visits that another tool may train on."),
    ] = None,
    seed: Seed = 0,
    seeds: Annotated[int, Option(min=1, help="Fit with this many seeds, from --seed up.")] = 1,
    repeat: Annotated[
        Path | None, Option(metavar="FILE", help="Run again as this saved .json result says.")
    ] = None,
    outputs: Annotated[
        list[Path] | None,
        Option("-o", "--output", metavar="FILE", help="A .json, .csv or .tex file. Repeatable."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of tables.")] = False,
    threads: Threads = None,
    ray: Ray = None,
) -> None:
    """Compare models and other tools' lists on held-out visits."""
    from geoie import evaluation
    from geoie.evaluation import formats

    inputs = [source.visits, source.pois, *(lists or []), *(tuned or [])]
    protect_inputs([export_training, *(outputs or [])], inputs)
    if export_training and task != "first":
        raise GeoIEError("--export-training is for the task first, which alone scores --lists.")
    if export_training:
        if outputs:
            log.warning("--export-training evaluates nothing, so -o writes no file.")
        _export(source, protocol, export_training)
        return
    for output in outputs or []:
        formats.check_output(output)
    external = {str(path): path for path in lists or []}
    protocol |= {name: v for name, v in (keywords | {"rules": rules}).items() if v is not None}
    if (task, trails) != ("first", False):
        protocol |= {"task": task, "trails": trails}
    if cutoffs is not None:
        protocol["cutoffs"] = _whole_numbers(cutoffs)
    if repeat:
        if protocol or model or assignments or tuned or (seed, seeds) != (0, 1):
            raise GeoIEError(
                "--repeat takes the models, seeds, split, cut-offs and rules from its file. "
                "Drop them."
            )
        with job_keywords(ray, threads) as jobs:
            results = evaluation.repeat(
                source.read(), repeat, lists=external, threads=threads, **jobs
            )
    else:
        models = _models(model or [], tuned or [], parse_assignments(assignments), len(external))
        with job_keywords(ray, threads) as jobs:
            results = evaluation.evaluate(
                source.read(),
                models,
                lists=external,
                seeds=range(seed, seed + seeds),
                threads=threads,
                **jobs,
                **protocol,
            )
    print(formats.as_json(results.to_dict()).rstrip() if as_json else results)
    for output in outputs or []:
        results.save(output)


def _whole_numbers(text: str) -> list[int]:
    try:
        return [int(word) for word in text.split(",")]
    except ValueError:
        raise GeoIEError(f"--cutoffs takes whole numbers such as 5,10,50, not {text!r}.") from None


def _models(
    names: list[str], tuned: list[Path], assignments: dict[str, str], external: int
) -> dict[str, Model]:
    """Build the models that the options name, by label.

    `external` is the number of other tools' lists. If there is only one thing to evaluate, the
    baseline is added for comparison.
    """
    from geoie.evaluation.comparing import BASELINE
    from geoie.evaluation.runs import with_settings
    from geoie.models import DEFAULT_MODEL, create
    from geoie.study.tuning import Tuning

    models = {
        name: create(name) for name in names or ([] if tuned or external else [DEFAULT_MODEL])
    }
    for path in tuned:
        best = Tuning.load(path).create()
        label = f"{best.name} (tuned)"
        models[f"{best.name} ({path})" if label in models else label] = best
    changes: dict[str, dict[str, str]] = {}
    for key, value in assignments.items():
        name, _, setting = key.rpartition(".")
        targets = [label for label, each in models.items() if name in ("", each.name)]
        if not targets or (not name and len(targets) > 1):
            raise GeoIEError(f"--set {key} must name one of the models: --set MODEL.{setting}=...")
        for label in targets:
            changes.setdefault(label, {})[setting] = value
    if len(models) + external == 1:
        models.setdefault(BASELINE, create(BASELINE))
    return {label: with_settings(each, changes.get(label, {})) for label, each in models.items()}


def _export(source: Source, protocol: dict[str, Any], path: Path) -> None:
    """Write the visits that another tool may train on."""
    from geoie.evaluation import Protocol, Task
    from geoie.storage.exports import write_tables

    training = Task.of(source.read(), Protocol.parse(**protocol)).training
    write_tables([training.to_frame()], path)
    log.info(
        "Wrote %s visits to %s. Score lists made from them with --lists and the same split.",
        f"{len(training):,}",
        path,
    )
