"""Arguments and options that several commands share."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from geoie.errors import GeoIEError


def limit_native_threads(threads: int | None) -> int | None:
    # Polars sizes its pool when it is imported, which happens after options are parsed.
    if threads:
        os.environ["POLARS_MAX_THREADS"] = str(threads)
    return threads


ModelFile = Annotated[Path, Argument(metavar="FILE", help="A model from `geoie train`.")]
Output = Annotated[
    Path | None, Option("-o", "--output", help="A .csv, .parquet, .jsonl or .geojson file.")
]
Seed = Annotated[int, Option(min=0, help="The same data and seed give the same result.")]
Threads = Annotated[
    int | None, Option(min=1, callback=limit_native_threads, help="Cores to use [default: all].")
]
Ray = Annotated[
    str | None,
    Option(
        "--ray",
        metavar="ADDRESS",
        help="Run on a Ray cluster: HOST:PORT, or 'local'. --threads is then a worker's cores.",
    ),
]
RulesFile = Annotated[
    Path | None, Option("--rules", metavar="FILE", help="A TOML file of rules for every list.")
]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A model setting. Repeatable.")
]


def parse_assignments(assignments: list[str] | None, option: str = "--set") -> dict[str, str]:
    parsed = {}
    for assignment in assignments or []:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise GeoIEError(f"{option} takes KEY=VALUE, not {assignment!r}.")
        parsed[key.strip()] = value.strip()
    return parsed


@contextmanager
def _each_note_once() -> Iterator[None]:
    """Drop repeated log messages, because every fit makes the same notes on the same data."""
    log, seen = logging.getLogger("geoie"), set()

    def is_new(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        new = message not in seen
        seen.add(message)
        return new

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)


@contextmanager
def job_keywords(ray: str | None, threads: int | None, batch: bool = False) -> Iterator[Any]:
    """Yield the keywords that send fits to the cluster `ray`, if any. `batch` is for tuning.

    Fits that run in this process log each of their notes once.
    """
    if ray is None:
        with _each_note_once():
            yield {}
        return
    from geoie.cluster import connect

    with connect(ray, threads) as workers:
        yield {"map_jobs": workers.map} | ({"batch": workers.count} if batch else {})
