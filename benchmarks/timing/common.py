"""Clocks, processes and data for the benchmarks."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import polars as pl

import geoie


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(*arguments):
    """Run the command line, and return its seconds and its peak memory in GB."""
    # A child's peak starts from its parent's memory, so a small process stands in between.
    measure = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    line = [sys.executable, "-c", measure, sys.executable, "-m", "geoie", *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    taken, peak = map(float, done.stdout.split())
    return taken, peak / (1e9 if sys.platform == "darwin" else 1e6)


@contextmanager
def server(*arguments):
    """Run Python with these arguments, and yield the address that it prints."""
    line, environment = [sys.executable, *map(str, arguments)], {"PYTHONPATH": sys.path[0]}
    options = {"stderr": subprocess.PIPE, "text": True, "env": os.environ | environment}
    with subprocess.Popen(line, **options) as process:
        try:
            said = ""
            while not (address := re.search(r"http://\S+", said)):
                if not (more := process.stderr.readline()):
                    sys.exit(f"The server did not start:\n{said}")
                said += more
            yield address[0]
        finally:
            process.terminate()


def service(path, workers=1):
    return server("-m", "geoie", "serve", path, "--port", 0, "--workers", workers)


def copies_of(path, count):
    """Return the visits and POIs of a city, repeated along its latitude with new ids.

    The POIs get synthetic prices and opening hours.
    """
    visits, rng, tables = geoie.read(path), np.random.default_rng(0), []
    pois = visits.catalogue.table
    rows = visits.to_frame().drop(pois.columns[1:])
    for number in range(count):
        suffix = f"/{number}" if number else ""
        hours = zip(rng.integers(5, 19, len(pois)), rng.integers(0, 24, len(pois)), strict=True)
        moved = pois.with_columns(
            pl.col("poi") + suffix,
            (pl.col("lon") + 180 + 360 * number / count) % 360 - 180,
            price=rng.integers(1, 5, len(pois)),
            opening_hours=pl.Series([f"{opens:02}:00-{closes:02}:30" for opens, closes in hours]),
        )
        tables.append((rows.with_columns(pl.col("user", "poi") + suffix), moved))
    return [pl.concat(parts) for parts in zip(*tables, strict=True)]
