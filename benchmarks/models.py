"""Measure the time and peak memory of fitting each model and listing every user's top 10.

python benchmarks/models.py VISITS.csv [--model NAME]... [--threads N]
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import geoie

LIST_LENGTH = 10


def warm_up(name: str) -> None:
    """Fill the kernel cache, so that compiling counts towards neither time nor memory."""
    geoie.create(name).fit(geoie.synthetic_city(users=200, pois=300)).recommend()


def measure(name: str, path: str, threads: int | None) -> str:
    visits, model = geoie.read(path), geoie.create(name, threads=threads)
    if model.needs_times and visits.time is None:
        return f"| `{name}` | needs times | | | |"
    start, start_cpu = time.perf_counter(), time.process_time()
    model.fit(visits)
    fitted = time.perf_counter()
    model.recommend(k=LIST_LENGTH)
    listed, cpu = time.perf_counter(), time.process_time() - start_cpu
    unit = 1 if sys.platform == "darwin" else 1024
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
    return (
        f"| `{name}` | {fitted - start:.1f} | {listed - fitted:.1f} | {cpu:.1f} | {peak_mb:,.0f} |"
    )


def main() -> None:
    from geoie.models import BUILT_IN

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("visits")
    parser.add_argument("--model", action="append", help="repeatable; all of them if left out")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()

    print("| Model | Fit (s) | All lists (s) | CPU (s) | Peak memory (MB) |")
    print("|---|--:|--:|--:|--:|", flush=True)
    spawning = multiprocessing.get_context("spawn")
    for name in arguments.model or BUILT_IN:
        with ProcessPoolExecutor(1, spawning, max_tasks_per_child=1) as fresh:
            try:
                fresh.submit(warm_up, name).result()
                row = fresh.submit(measure, name, arguments.visits, arguments.threads).result()
            except geoie.GeoIEError as error:
                row = f"| `{name}` | {error} | | | |"
        print(row, flush=True)


if __name__ == "__main__":
    main()
