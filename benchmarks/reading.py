"""Measure the time and peak memory of `geoie.read` against two other readers of the same file.

    python benchmarks/reading.py visits.csv

`polars.read_csv` only parses, so it is a lower bound. "plain Polars" is `geoie.read` with
data/sorting.py and data/reading/downcasting.py replaced by the obvious Polars and NumPy calls,
which shows what those two modules save.

The file needs the columns user and poi. Each run is a new process, as a command is, and the
readers alternate, so that a busy moment on the machine slows all of them.
"""

import argparse
import logging
import resource
import sys
import time
from collections.abc import Callable, Sequence, Sized
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median
from unittest.mock import patch

import numpy as np
import polars as pl

from geoie import Visits, read


def parse_only(path: str) -> pl.DataFrame:
    return pl.read_csv(path, schema_overrides={"user": pl.String, "poi": pl.String})


def plain_order(keys: Sequence[np.ndarray]) -> np.ndarray:
    frame = pl.DataFrame({str(index): key for index, key in enumerate(keys)})
    return frame.select(pl.arg_sort_by(frame.columns, maintain_order=True)).to_series().to_numpy()


def plain_collect(scan: pl.LazyFrame, roles: dict[str, str | None]) -> pl.DataFrame:
    return scan.collect().select(list(roles))


def read_plainly(path: str) -> Visits:
    with (
        patch("geoie.data.reading.cleaning.sorted_order", plain_order),
        patch("geoie.data.reading.cleaning.take", np.ndarray.__getitem__),
        patch("geoie.data.reading.ids.take", np.ndarray.__getitem__),
        patch("geoie.data.reading.delimited.collect_downcast", plain_collect),
    ):
        return read(path)


READERS = {"polars.read_csv": parse_only, "geoie.read": read, "plain Polars": read_plainly}


def measure(reader: Callable[[str], Sized], path: str) -> tuple[float, float, int]:
    """Run a reader, and return its seconds, the process's peak memory in GB and the rows read."""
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
    runs = {name: [] for name in READERS}
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        pool.submit(measure, parse_only, arguments.csv).result()  # fills the page cache
        for _ in range(arguments.rounds):
            for name, reader in READERS.items():
                runs[name].append(pool.submit(measure, reader, arguments.csv).result())
            print("; ".join("{} {:.2f} s, {:.2f} GB".format(n, *runs[n][-1]) for n in READERS))
    print(f"On {pl.thread_pool_size()} threads:")
    floors = [run[0] for run in runs["polars.read_csv"]]
    for name, measured in runs.items():
        seconds, peaks, rows = zip(*measured, strict=True)
        print(
            f"{name}: {rows[0]:,} rows, median {median(seconds):.2f} s, "
            f"median ratio {median(np.divide(seconds, floors)):.2f}, peak {max(peaks):.2f} GB"
        )


if __name__ == "__main__":
    main()
