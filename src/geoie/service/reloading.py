"""Reloading the model when its file is replaced.

Workers memory-map the model, so writing over a served file would corrupt it. Each version is
therefore copied to a private folder and test-loaded there. Workers map only these *snapshots*.
"""

import gc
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
    """Holds the model to answer with. A request reads `current` once and keeps that version."""

    current: ServedModel

    def __init__(self, folder: Path, threads: int | None) -> None:
        self._folder, self._threads = folder, threads
        self._refusal = folder / "refused"

    @property
    def refused(self) -> bool:
        """Whether the newest file was broken, so that an older model is still served."""
        return self._refusal.exists()

    def _snapshots(self) -> list[Path]:
        return sorted(self._folder.glob("*.geoie"))


class FileWatcher(ModelProvider):
    """Polls the user's file and loads each new version.

    With `for_workers` it only checks snapshots, and each worker's `SnapshotFollower` serves them.
    """

    def __init__(
        self, source: Path, folder: Path, threads: int | None, for_workers: bool = False
    ) -> None:
        super().__init__(folder, threads)
        self._source, self._for_workers = source, for_workers
        self._count, self._loaded_stamp = 0, self._stamp()
        self._reload()

    @contextmanager
    def watching(self) -> Iterator[None]:
        stop = threading.Event()
        threading.Thread(target=self._watch, args=[stop], name="geoie-watch", daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _stamp(self) -> tuple[int, ...]:
        """Return values that change whenever the file does."""
        try:
            status = self._source.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _watch(self, stop: threading.Event) -> None:
        stamp = self._loaded_stamp
        while not stop.wait(POLL_SECONDS):
            before, stamp = stamp, self._stamp()
            if (
                stamp != before or stamp == self._loaded_stamp
            ):  # still being written, or nothing new
                continue
            self._loaded_stamp = stamp
            try:
                self._reload()
            except Exception as error:
                self._refuse(error)
            gc.collect()  # compiling and warming up can leave the old model in reference cycles

    def _reload(self) -> None:
        """Copy the file, load the copy and, if that works, serve it in place of the old model."""
        self._count += 1
        copy = self._folder / f"{self._count:09}.new"
        try:
            served = self._load_copy(copy)
            if self._for_workers:
                older = self._snapshots()
                copy.rename(copy.with_suffix(".geoie"))
                _remove(*older)
            else:
                self.current = served
        finally:
            _remove(copy)  # a mapping outlives its file's name
        _remove(self._refusal)
        log.info("Loaded %s, version %s.", served.model.name, served.version)

    def _load_copy(self, copy: Path) -> ServedModel:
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


class SnapshotFollower(ModelProvider):
    """In a worker process, serves the newest snapshot that the parent's `FileWatcher` has made."""

    def __init__(self, folder: Path, threads: int | None) -> None:
        super().__init__(folder, threads)
        self._path: Path | None = None
        while self._path is None:
            self._catch_up()
        threading.Thread(target=self._watch, name="geoie-snapshots", daemon=True).start()

    def _catch_up(self) -> None:
        newest = self._snapshots()[-1]
        if newest != self._path:
            try:
                self.current, self._path = ServedModel.open(newest, self._threads), newest
            except GeoIEError, FileNotFoundError:
                if newest.exists():  # otherwise a newer one has just taken its place
                    raise

    def _watch(self) -> None:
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
