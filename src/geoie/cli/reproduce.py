import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from geoie.cli.options import Ray, Seed, Threads, job_keywords
from geoie.cli.protocol import splits_visits
from geoie.cli.source import Source, reads_visits

log = logging.getLogger("geoie")


@reads_visits
@splits_visits
def reproduce(
    source: Source,
    protocol: dict[str, Any],
    output: Annotated[
        Path, Option("-o", "--output", help="The report. Its SVG figures go in a folder beside it.")
    ] = Path("report.html"),
    model: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Repeatable [default: both recipes, the rivals, popular]."),
    ] = None,
    trials: Annotated[
        int, Option(min=1, help="Settings to try for each model; 1 keeps the defaults.")
    ] = 3,
    decays: Annotated[bool, Option(help="Fit each recipe with the four decays.")] = True,
    ablations: Annotated[bool, Option(help="Fit each recipe with parts taken away.")] = True,
    state: Annotated[
        Path | None, Option(metavar="FOLDER", help="Keep finished work here, and resume from it.")
    ] = None,
    seed: Seed = 0,
    seeds: Annotated[int, Option(min=1, help="Fit with this many seeds, from --seed up.")] = 1,
    threads: Threads = None,
    ray: Ray = None,
) -> None:
    """Repeat the paper's study on these visits, and write its figures and verdicts as HTML."""
    from geoie.evaluation.formats import grid, summary
    from geoie.study import claims, experiment, plan, report

    report.check_report(output)
    with job_keywords(ray, threads, batch=True) as jobs:
        study = experiment.reproduce(
            source.read(),
            model or plan.STUDIED,
            trials=trials,
            seeds=range(seed, seed + seeds),
            decays=plan.RECIPES if decays else (),
            ablations=plan.RECIPES if ablations else (),
            state=state,
            threads=threads,
            **jobs,
            **protocol,
        )
    folder = report.write_report(study, output)
    print(grid(summary(study.evaluation)), grid(claims.verdicts(study)), sep="\n\n")
    log.info("Wrote %s, and its figures and results.json in %s.", output, folder)
