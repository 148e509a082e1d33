"""Following a model file as it is replaced.

Models are memory-mapped, so writing over a served file would corrupt the live model. Each version
is therefore copied to a private folder, proved there, and only then mapped by the workers.
"""

import logging
import multiprocessing
import os
import shutil
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from geoie.errors import GeoIEError
from geoie.service.errors import log_fault
from geoie.service.served import ServedModel

log = logging.getLogger("geoie")
POLL_SECONDS = 0.2


class ModelProvider:
    """The model to answer with. A request reads `current` once and keeps to it."""

    current: ServedModel

    def __init__(self, folder: Path, threads: int | None) -> None:
        self._folder, self._threads = folder, threads
        self._refusal = folder / "refused"

    @property
    def refused(self) -> bool:
        """Whether the newest file was broken, so that an older model is still served."""
        return self._refusal.exists()

    def _proved(self) -> list[Path]:
        return sorted(self._folder.glob("*.geoie"))


class Snapshots(ModelProvider):
    """Watches the user's file. With `for_workers` it leaves the serving to `Follower`s."""

    def __init__(
        self, source: Path, folder: Path, threads: int | None, for_workers: bool = False
    ) -> None:
        super().__init__(folder, threads)
        self._source, self._for_workers = source, for_workers
        self._count, self._taken = 0, self._stamp()
        self._take()

    @contextmanager
    def watching(self) -> Iterator[None]:
        stop = threading.Event()
        threading.Thread(target=self._watch, args=[stop], name="geoie-watch", daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _stamp(self) -> tuple[int, ...]:
        try:
            status = self._source.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _watch(self, stop: threading.Event) -> None:
        stamp = self._taken
        while not stop.wait(POLL_SECONDS):
            before, stamp = stamp, self._stamp()
            if stamp != before or stamp == self._taken:  # still being written, or nothing new
                continue
            self._taken = stamp
            try:
                self._take()
            except Exception as error:
                self._refuse(error)

    def _take(self) -> None:
        self._count += 1
        copy = self._folder / f"{self._count:09}.new"
        try:
            served = self._prove(copy)
            if self._for_workers:
                older = self._proved()
                copy.rename(copy.with_suffix(".geoie"))
                _remove(*older)
            else:
                self.current = served
        finally:
            _remove(copy)  # a mapping outlives its file's name
        _remove(self._refusal)
        log.info("Loaded %s, version %s.", served.model.name, served.version)

    def _prove(self, copy: Path) -> ServedModel:
        if self._source.exists() and not self._source.is_file():
            raise GeoIEError(f"{self._source} is a folder or a device. Name a model file.")
        try:
            shutil.copyfile(self._source, copy)
        except OSError as error:
            raise GeoIEError(
                f"Cannot copy the model {self._source} to {self._folder.parent}: {error.strerror}."
            ) from None
        try:
            return ServedModel.open(copy, self._threads)
        except GeoIEError as error:
            raise GeoIEError(str(error).replace(str(copy), str(self._source))) from None

    def _refuse(self, error: Exception) -> None:
        with suppress(OSError):
            self._refusal.touch()
        if isinstance(error, GeoIEError):
            log.warning("Keeping the old model. %s", error)
        else:
            log_fault("Keeping the old model", error)


class Follower(ModelProvider):
    """In a worker: maps the newest proved snapshot, as all the other workers do."""

    def __init__(self, folder: Path, threads: int | None) -> None:
        super().__init__(folder, threads)
        self._path: Path | None = None
        while self._path is None:
            self._catch_up()
        threading.Thread(target=self._follow, name="geoie-follow", daemon=True).start()

    def _catch_up(self) -> None:
        newest = self._proved()[-1]
        if newest != self._path:
            try:
                self.current, self._path = ServedModel.open(newest, self._threads), newest
            except (GeoIEError, FileNotFoundError):
                if newest.exists():  # otherwise a newer one has just taken its place
                    raise

    def _follow(self) -> None:
        parent = multiprocessing.parent_process()
        while parent is None or parent.is_alive():
            try:
                self._catch_up()
            except Exception as error:
                log_fault("A worker keeps the old model", error)
                time.sleep(50 * POLL_SECONDS)
            time.sleep(POLL_SECONDS)
        # The parent was killed. Nobody else would free the port or remove the snapshot.
        shutil.rmtree(self._folder, ignore_errors=True)
        os.kill(os.getpid(), signal.SIGTERM)


def _remove(*paths: Path) -> None:
    for path in paths:
        with suppress(OSError):  # Windows keeps a mapped file; it goes with the folder
            path.unlink()
