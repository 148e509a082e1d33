"""Time geoie, and print the Markdown tables of docs/performance.md.

python benchmarks/speed.py VISITS... [--only PART...]

The parts are:
  als       fits and lists beside implicit's ALS, on each file
  features  each feature through Python, the command line and HTTP, on copies of the first file
  http      requests a second beside ALS behind the same server, on the first file; needs wrk
  cores     one against two threads, and one against two Ray workers
  models    fitting and listing with each built-in model, on the first file

For `features`, the first file needs times and categories.
"""

import argparse
import logging
from pathlib import Path

from timing import als, cores, features, models, serving

import geoie

PARTS = {
    "als": als.rows,
    "features": features.rows,
    "http": serving.rows,
    "cores": cores.rows,
    "models": models.rows,
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("visits", nargs="+", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--copies", nargs="+", type=int, default=[1, 10, 100])
    parser.add_argument("--model", default="ranker", help="for features and cores")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    warm = geoie.create().fit(geoie.synthetic_city())  # compiles and loads the kernels
    warm.recommend(), warm.recommend("u001")
    for part in given.only:
        print(f"\n## {part}\n")
        for number, row in enumerate(PARTS[part](given)):
            print("|", " | ".join(map(str, row)), "|", flush=True)
            if not number:
                print("|---" * len(row) + "|")


if __name__ == "__main__":
    main()
