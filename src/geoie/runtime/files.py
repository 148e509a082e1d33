"""Writes that leave either the old file or the whole new one."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from geoie.errors import GeoIEError


def check_writable(path: str | os.PathLike[str]) -> Path:
    """Call before long work, so that a mistyped output path does not waste it."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise GeoIEError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    if not target.parent.is_dir():
        raise GeoIEError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if not os.access(target.parent, os.W_OK):
        raise GeoIEError(f"Cannot write {path}: the folder {target.parent} is read-only.")
    return target


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a scratch path that replaces `path` if the block ends without an error."""
    target = check_writable(path)
    with tempfile.TemporaryDirectory(prefix=".geoie-", dir=target.parent) as folder:
        scratch = Path(folder) / target.name
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
