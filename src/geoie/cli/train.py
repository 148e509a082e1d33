import logging
import time
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from geoie.cli.options import Assignments, Seed, Threads, parse_assignments
from geoie.cli.source import Source, reads_visits
from geoie.errors import GeoIEError

log = logging.getLogger("geoie")


@reads_visits
def train(
    source: Source,
    output: Annotated[Path, Option("-o", "--output", help="The model file to write.")],
    model: Annotated[str | None, Option(metavar="NAME", help="[default: ranker]")] = None,
    tuned: Annotated[
        Path | None, Option(metavar="FILE", help="The model and settings that `geoie tune` found.")
    ] = None,
    assignments: Assignments = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Fit a model to visits and save it."""
    from geoie.models import DEFAULT_MODEL, create
    from geoie.runtime.files import check_writable

    check_writable(output)
    settings: dict[str, Any] = parse_assignments(assignments)
    if tuned:
        from geoie.study.tuning import Tuning

        tuning = Tuning.load(tuned)
        if model not in (None, tuning.start.model):
            raise GeoIEError(f"{tuned} tunes {tuning.start.model}, not {model}. Drop --model.")
        model, settings = tuning.start.model, tuning.settings | settings
    learner = create(model or DEFAULT_MODEL, **{"seed": seed, "threads": threads, **settings})
    visits = source.read()
    start = time.perf_counter()
    learner.fit(visits).save(output)
    log.info(
        "Trained %s in %.1f s and wrote %s.", learner.name, time.perf_counter() - start, output
    )
