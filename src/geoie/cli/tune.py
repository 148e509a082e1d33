import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from geoie.cli.options import Ray, Seed, Threads, job_keywords, parse_assignments
from geoie.cli.protocol import splits_visits
from geoie.cli.source import Source, reads_visits

log = logging.getLogger("geoie")


@reads_visits
@splits_visits
def tune(
    source: Source,
    protocol: dict[str, Any],
    model: Annotated[str | None, Option(metavar="NAME", help="[default: ranker]")] = None,
    output: Annotated[
        Path | None,
        Option("-o", "--output", help="Saved after each trial, and resumed [default: NAME.json]."),
    ] = None,
    trials: Annotated[
        int | None, Option(min=1, help="The trials in all [default: 20, unless --seconds].")
    ] = None,
    seconds: Annotated[float | None, Option(help="Start no trial after this long.")] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A setting to hold fixed. Repeatable."),
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
    ray: Ray = None,
) -> None:
    """Search for a model's best settings. `geoie train --tuned` takes the result."""
    from geoie.evaluation.metrics import MAIN_METRIC
    from geoie.models import DEFAULT_MODEL, create
    from geoie.study import tuning

    start = create(model or DEFAULT_MODEL, seed=seed, threads=threads)
    path = output or Path(f"{start.name}.json")
    with job_keywords(ray, threads, batch=True) as jobs:
        result = tuning.tune(
            source.read(),
            start,
            trials=trials,
            seconds=seconds,
            fixed=parse_assignments(assignments),
            path=path,
            **jobs,
            **protocol,
        )
    print(
        f"The best of {len(result.trials)} trials of {start.name} has a validation {MAIN_METRIC} "
        f"of {result.best.score:.4f}: {tuning.describe_changes(result.best.changes)}"
    )
    log.info("Use it with: geoie train VISITS --tuned %s -o FILE", path)
