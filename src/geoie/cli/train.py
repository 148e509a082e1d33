import logging
import time
from pathlib import Path
from typing import Annotated

from typer import Option

from geoie.cli.options import Assignments, Seed, Threads, parse_assignments
from geoie.cli.source import Source, reads_visits

log = logging.getLogger("geoie")


@reads_visits
def train(
    source: Source,
    output: Annotated[Path, Option("-o", "--output", help="The model file to write.")],
    model: Annotated[str | None, Option(metavar="NAME", help="[default: ranker]")] = None,
    assignments: Assignments = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Fit a model to visits and save it."""
    from geoie.models import DEFAULT_MODEL, create
    from geoie.runtime.files import check_writable

    check_writable(output)
    settings = parse_assignments(assignments)
    learner = create(model or DEFAULT_MODEL, **{"seed": seed, "threads": threads, **settings})
    visits = source.read()
    start = time.perf_counter()
    learner.fit(visits).save(output)
    log.info(
        "Trained %s in %.1f s and wrote %s.", learner.name, time.perf_counter() - start, output
    )
