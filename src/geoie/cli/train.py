import logging
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from geoie.cli.options import Assignments, Ray, RulesFile, Seed, Threads, parse_assignments
from geoie.cli.outputs import protect_inputs
from geoie.cli.source import Source, reads_visits
from geoie.errors import GeoIEError

if TYPE_CHECKING:
    from geoie.cluster.workers import Workers
    from geoie.recommending.model import Model
    from geoie.recommending.world import World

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
    rules: RulesFile = None,
    carry_from: Annotated[
        Path | None,
        Option(metavar="FILE", help="Take deletions, closures and rules from this model too."),
    ] = None,
    fresh: Annotated[
        bool, Option("--fresh", help="Drop the old file's deletions, closures and rules.")
    ] = False,
    seed: Seed = 0,
    threads: Threads = None,
    ray: Ray = None,
) -> None:
    """Fit a model to visits and save it. It keeps the deletions of the model that it replaces."""
    from geoie.models import DEFAULT_MODEL, create
    from geoie.runtime.files import check_writable
    from geoie.storage.model_file import checksum_of

    protect_inputs([output], [source.visits, source.pois, tuned])
    replaces_model = checksum_of(check_writable(output)) is not None
    earlier = [path for path in (replaces_model and not fresh and output, carry_from) if path]
    settings: dict[str, Any] = parse_assignments(assignments)
    if tuned:
        from geoie.study.tuning import Tuning

        tuning = Tuning.load(tuned)
        if model not in (None, tuning.start.model):
            raise GeoIEError(f"{tuned} tunes {tuning.start.model}, not {model}. Drop --model.")
        model, settings = tuning.start.model, tuning.settings | settings
    learner = create(model or DEFAULT_MODEL, **{"seed": seed, "threads": threads, **settings})
    if ray is None:
        visits = source.read()
        start = time.perf_counter()
        learner.fit(visits, rules=rules, carry_from=earlier).save(output, fresh=fresh)
    else:
        start = time.perf_counter()
        _train_on_cluster(ray, source, learner, output, earlier, fresh, rules)
    log.info(
        "Trained %s in %.1f s and wrote %s.", learner.name, time.perf_counter() - start, output
    )


def _train_on_cluster(
    address: str,
    source: Source,
    learner: Model,
    output: Path,
    earlier: list[Path],
    fresh: bool,
    rules: Path | None,
) -> None:
    from geoie.cluster import connect

    with connect(address, learner.threads) as workers:
        from geoie.cluster.training import Trainer, require_cluster_support

        require_cluster_support(learner)
        trainer = Trainer(workers, output.expanduser().with_name(f"{output.name}.checkpoints"))
        trainer.fit(learner, _read_world(workers, source).with_rules(rules), earlier).save(
            output, fresh=fresh
        )
        trainer.clear()


def _read_world(workers: Workers, source: Source) -> World:
    from geoie.cluster.reading import parquet_parts, read_world
    from geoie.data.reading.options import ReadOptions
    from geoie.recommending.world import World

    if len(parquet_parts(source.visits)) < 2 or source.query or source.poi_query:
        log.info("Reading in this process. A folder of Parquet parts would be read by the cluster.")
        return World.of(source.read())
    options = ReadOptions(
        columns=parse_assignments(source.column, "--column"),
        date_order=source.date_order,
        decimal=source.decimal,
        strict=source.strict,
    )
    known = source.read_pois() if source.pois else None
    return read_world(workers, Path(source.visits), options, known)
