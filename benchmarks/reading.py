"""Times `geoie.read` against a bare `polars.read_csv` of the same file, and its peak memory.

    python benchmarks/reading.py visits.csv

The file needs the columns user and poi. Each run is a new process, as a command is, and the two
readers alternate, so that a busy moment on the machine slows both.
"""

import argparse
import logging
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import polars as pl

from geoie import read


def bare(path: str) -> pl.DataFrame:
    return pl.read_csv(path, schema_overrides={"user": pl.String, "poi": pl.String})


def measure(reader: Callable, path: str) -> tuple[float, float, int]:
    """Seconds, peak GB and rows."""
    logging.getLogger("geoie").setLevel(logging.ERROR)
    start = time.perf_counter()
    result = reader(path)
    seconds = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9, len(result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("csv")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    ratios, peaks = [], []
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        pool.submit(measure, bare, arguments.csv).result()  # fills the page cache
        for _ in range(arguments.rounds):
            floor, floor_peak, rows = pool.submit(measure, bare, arguments.csv).result()
            seconds, peak, kept = pool.submit(measure, read, arguments.csv).result()
            ratios.append(seconds / floor)
            peaks.append(peak)
            print(
                f"polars.read_csv {floor:.2f} s, {floor_peak:.2f} GB; "
                f"geoie.read {seconds:.2f} s, {peak:.2f} GB"
            )
    print(
        f"{kept:,} of {rows:,} rows kept, on {pl.thread_pool_size()} threads. "
        f"Median ratio {statistics.median(ratios):.2f}; peak memory {max(peaks):.2f} GB."
    )


if __name__ == "__main__":
    main()
