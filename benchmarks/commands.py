"""The command line, start-up included: cost per visit as data grows, peak memory, quick starts.

python benchmarks/commands.py SMALL.csv LARGER.csv... [--model NAME]

The first file is the base for the ratios.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

GEOIE = sys.executable, "-m", "geoie"


def run(*arguments, **environment):
    """Seconds and peak GB of one command."""
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([*GEOIE, *arguments], env=os.environ | environment, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"geoie {arguments[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("visits", nargs="+", type=Path)
    parser.add_argument("--model", default="geoie")
    parser.add_argument("--demo", action="store_true", help="also time the first-ever demo")
    given, base = parser.parse_args(), {}
    print("| Rows | Command | Seconds | µs a row | Ratio | Peak GB |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        model = f"{folder}/model.geoie"
        for path in given.visits:
            table = pl.scan_csv(path, infer_schema=False)
            rows, user = table.select(pl.len(), pl.first("user")).collect().row(0)
            commands = {
                "train": ("train", path, "--model", given.model, "-o", model),
                "recommend --all": ("recommend", model, "--all", "-o", f"{folder}/lists.csv"),
            }
            for name, command in commands.items():
                taken, peak = run(*command)
                cost = 1e6 * taken / rows
                ratio = cost / base.setdefault(name, cost)
                figures = f"{taken:.1f} | {cost:.1f} | {ratio:.2f} | {peak:.2f}"
                print(f"| {rows:,} | {name} | {figures} |", flush=True)
            for command in (("recommend", model, "--user", user), ("--help",)):
                taken = statistics.median(run(*command)[0] for _ in range(3))
                name = " ".join(command[:3:2])
                print(f"| {rows:,} | {name} | {taken:.2f} | | | |", flush=True)
        if given.demo:
            print(f"| | first-ever demo | {run('demo', NUMBA_CACHE_DIR=folder)[0]:.1f} | | | |")


if __name__ == "__main__":
    main()
