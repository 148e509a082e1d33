"""Every user's list, as a folder of Parquet parts that appears only when it is whole."""

from __future__ import annotations  # so that inspect.signature needs no TYPE_CHECKING import

import hashlib
import io
import logging
import shutil
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from geoie.core.query import Query
from geoie.errors import GeoIEError
from geoie.models import load
from geoie.recommending.model import Model
from geoie.recommending.recommender import ROWS_AT_ONCE
from geoie.runtime.files import atomic, check_writable
from geoie.runtime.progress import progress
from geoie.runtime.threads import slices

if TYPE_CHECKING:
    from geoie.cluster.workers import Workers

log = logging.getLogger("geoie")
# The parts do not depend on the cluster, so a run may resume on another.
LEAST_PARTS = 32


class ListJob:
    def __init__(self, file: Path, query: Query, folder: Path | None) -> None:
        """Plan the lists of the model in `file`. Bad input fails here, before a cluster starts."""
        self.folder, self.model, self.query = _checked(folder), load(file), query
        world = self.model.world
        self.model.answer(query, slice(0, 0))  # refuses a bad query, such as an unknown category
        most = ROWS_AT_ONCE // min(query.k, len(world.catalogue))
        size = max(min(most, len(world.users) // LEAST_PARTS), 1)
        self.shards = slices(len(world.users), size) or [slice(0, 0)]
        self.job = _describe_job(file, query, len(self.shards))

    def write(self, workers: Workers) -> None:
        """Write the folder, keeping any parts that an interrupted run finished."""
        unfinished = self.folder.with_name(f"{self.folder.name}.unfinished")
        unfinished.mkdir(mode=0o700, exist_ok=True)
        try:
            with FileLock(unfinished / "_lock", timeout=0):
                parts = _open_parts(unfinished, self.job)
                self._write_missing(workers, parts)
                parts.rename(self.folder)
        except Timeout:
            raise GeoIEError(f"Another run is writing {self.folder}. Let it finish.") from None
        shutil.rmtree(unfinished)

    def _write_missing(self, workers: Workers, parts: Path) -> None:
        """Workers encode the parts and this process writes them, so nodes need no shared disk."""
        named = {parts / f"part-{n:06}.parquet": rows for n, rows in enumerate(self.shards)}
        missing = {path: rows for path, rows in named.items() if not path.exists()}
        if done := len(named) - len(missing):
            log.info("Resuming: %d of %d parts are already written.", done, len(named))
        work = partial(_encode_lists, self.model, self.query)
        with progress("Listing", len(missing)) as advance:
            for path, content in zip(missing, workers.map(work, [*missing.values()]), strict=True):
                with atomic(path) as scratch:
                    scratch.write_bytes(content)
                advance(1)


def _checked(folder: Path | None) -> Path:
    if folder is None or folder.suffix.lower() != ".parquet":
        raise GeoIEError("With --ray, lists go to a folder of Parquet parts: -o lists.parquet.")
    if folder.exists():
        raise GeoIEError(f"{folder} exists, and --ray makes a new folder. Move it away first.")
    return check_writable(folder)


def _describe_job(file: Path, query: Query, parts: int) -> str:
    """Return a hash of the model and the query, which tells whether old parts can be reused."""
    with file.expanduser().open("rb") as model:
        header = model.read(int.from_bytes(model.read(8), "little"))  # it holds the checksum
    return hashlib.sha256(header + f"{query.model_dump_json()} {parts}".encode()).hexdigest()


def _open_parts(unfinished: Path, job: str) -> Path:
    """Return the folder of parts, emptied if they belong to another job.

    Its name starts with an underscore, because readers of Parquet folders skip such names.
    """
    parts, record = unfinished / "_parts", unfinished / "_job"
    if parts.exists() and not (record.exists() and record.read_text() == job):
        log.info("Starting again: %s is from another model or query.", unfinished.name)
        shutil.rmtree(parts)
    with atomic(record) as scratch:
        scratch.write_text(job)
    parts.mkdir(exist_ok=True)
    for leftover in parts.glob(".*"):  # of a write that was cut short
        shutil.rmtree(leftover)
    return parts


def _encode_lists(model: Model, query: Query, rows: slice) -> bytes:
    content = io.BytesIO()
    model.answer(query, rows).table().write_parquet(content)
    return content.getvalue()
