"""Writes that leave either the old file or the whole new one."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from geoie.errors import GeoIEError
from geoie.runtime.scratch import scratch_folder


def check_writable(path: str | os.PathLike[str]) -> Path:
    """Return the resolved path, or raise if it cannot be written. Call it before long work."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise GeoIEError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    if not target.parent.is_dir():
        raise GeoIEError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if not os.access(target.parent, os.W_OK):
        raise GeoIEError(f"Cannot write {path}: the folder {target.parent} is read-only.")
    return target


def check_kind(path: Path, is_same_kind: Callable[[Path], object], kind: str) -> None:
    """Refuse to replace a file that holds something else than this kind of output."""
    target = check_writable(path)
    if target.exists() and target.stat().st_size and not is_same_kind(target):
        raise GeoIEError(
            f"{path} exists and is not {kind}, so it is not replaced. "
            "Name another file, or delete this one."
        )


def first_bytes(path: Path, count: int = 4096) -> bytes:
    with path.open("rb") as file:
        return file.read(count)


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block ends without an error.

    A replaced file keeps its mode, owner and group. Copies that killed processes left in the same
    folder are removed.
    """
    target = check_writable(path)
    with scratch_folder(beside=target) as folder:
        scratch = folder / target.name
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
            _copy_owner(target, scratch)
        scratch.replace(target)


def _copy_owner(source: Path, copy: Path) -> None:
    """Copy what this process may: only root can set the owner, but members can set the group."""
    if sys.platform != "win32":
        status = source.stat()
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(copy, owner, group)
