"""Run the study behind docs/results.md: print its tables, and write a report for each data set.

DATA holds a folder for each set in SEEDS. Finished work is kept in --state, so an interrupted run
resumes. Empty that folder after changing a model's code.
"""

import argparse
import logging
from pathlib import Path

import polars as pl

import geoie
from geoie.evaluation.formats import cells
from geoie.study import plan
from geoie.study.claims import verdicts
from geoie.study.experiment import Study, reproduce
from geoie.study.report import tuning_table, write_report

TRIALS = 25
# The seeds of each set's final fits: three where a fit is cheap. Geo-Teaser runs on the first three
# sets, which have times.
SEEDS = {
    "singapore": 3,
    "foursquare-nyc": 3,
    "gowalla-nyc": 3,
    "foursquare": 1,
    "gowalla": 1,
    "yelp": 1,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--state", type=Path, default=Path("study"))
    parser.add_argument("--sets", nargs="+", choices=SEEDS, default=list(SEEDS))
    parser.add_argument("--models", nargs="+", default=plan.ALL_MODELS)
    parser.add_argument("--trials", type=int, default=TRIALS)
    parser.add_argument("--seeds", type=int, help="replaces the number listed for each set")
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("geoie").setLevel(logging.INFO)

    for name in given.sets:
        # Yelp's third column holds summed stars, not visits.
        visits = geoie.read(given.data / name, columns={"count": None} if name == "yelp" else {})
        study = reproduce(
            visits,
            given.models,
            trials=given.trials,
            seeds=given.seeds or SEEDS[name],
            state=given.state / name,
            threads=given.threads,
            # The paper's split by each user's own time would leave others' future in sight.
            split="auto" if visits.time is None else "date",
        )
        write_report(study, given.state / f"{name}.html", source=name)
        show(name, study)


def show(name: str, study: Study) -> None:
    print(f"## {name}", study.evaluation.task.describe(), sep="\n\n", end="\n\n")
    for table in (study.evaluation.summary(seconds=False), verdicts(study), tuning_table(study)):
        print(markdown(table), end="\n\n", flush=True)


def markdown(table: pl.DataFrame) -> str:
    header, *rows = cells(table)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


if __name__ == "__main__":
    main()
