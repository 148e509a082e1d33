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
        Option(metavar="NAME", help="Repeatable [default: the paper's models and popular]."),
    ] = None,
    trials: Annotated[
        int, Option(min=1, help="Settings to try for each model; 1 keeps the defaults.")
    ] = 3,
    decays: Annotated[bool, Option(help="Also fit GeoIE with each of the four decays.")] = True,
    ablations: Annotated[bool, Option(help="Also fit GeoIE with each ablation.")] = True,
    state: Annotated[
        Path | None, Option(metavar="FOLDER", help="Keep finished work here, and resume from it.")
    ] = None,
    seed: Seed = 0,
    seeds: Annotated[int, Option(min=1, help="Fit with this many seeds, from --seed up.")] = 1,
    threads: Threads = None,
    ray: Ray = None,
) -> None:
    """Repeat the paper's study on these visits. The report is an HTML page."""
    from geoie.evaluation.formats import text_table
    from geoie.study import claims, experiment, plan, report, report_text

    report.check_report(output)
    with job_keywords(ray, threads, batch=True) as jobs:
        study = experiment.reproduce(
            source.read(),
            model or plan.ALL_MODELS,
            trials=trials,
            seeds=range(seed, seed + seeds),
            decays=plan.GEOIE_MODELS if decays else (),
            ablations=plan.GEOIE_MODELS if ablations else (),
            state=state,
            threads=threads,
            **jobs,
            **protocol,
        )
    folder = report.write_report(study, output, source.name)
    print(report_text.result(study)[1], end="\n\n")
    print(text_table(study.evaluation.summary()), text_table(claims.verdicts(study)), sep="\n\n")
    log.info("Wrote %s, and its figures and results.json in %s.", output, folder)
