"""Private scratch folders that are removed even if their process is killed.

They hold copies of people's visits. A process locks its folder while it uses it, and the system
releases that lock when the process dies, so the next process can tell what was abandoned.
"""

import os
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_LOCK = ".geoie-lock"
_NAME = re.compile(r"(?:(?P<locked>\.?geoie-scratch-)|\.geoie-)[a-z0-9_]{8}")

# The first release took no locks, so only the time since the last write shows that it has gone.
# It wrote a model in one burst, and a table piece by piece.
MODEL_IDLE_SECONDS = 30
TABLE_IDLE_SECONDS = 3600
_MODEL_HEADER = b'{"__metadata__":{"geoie"'
_PARTIAL_MODEL = re.compile(r"\.tmp\w{6}|.+\.geoie")
_TABLE_SUFFIXES = (".arrow", ".csv", ".geojson", ".jsonl", ".parquet")


@contextmanager
def scratch_folder(beside: Path | None = None) -> Iterator[Path]:
    """Yield a private folder, hidden beside a path, or else in the system's temporary folder.

    Abandoned folders in the same place are removed first, if they belong to this user or to the
    owner of `beside`.
    """
    from filelock import FileLock

    prefix, parent = (".geoie-scratch-", beside.parent) if beside else ("geoie-scratch-", None)
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    try:
        with FileLock(folder / _LOCK):
            (folder / ".geoie-ready").touch()  # see `_is_unlocked`
            owners = {path.stat().st_uid for path in (folder, beside) if path and path.exists()}
            remove_abandoned(folder.parent, owners)
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned(parent: Path, owners: Collection[int]) -> None:
    """Remove the scratch folders in `parent` that have one of these owners and are not in use."""
    for folder in list(parent.glob("*geoie-*")):
        with suppress(OSError):  # it is locked, or somebody else has just removed it
            status, name = folder.lstat(), _NAME.fullmatch(folder.name)
            if not (name and stat.S_ISDIR(status.st_mode) and status.st_uid in owners):
                continue
            if _is_unlocked(folder) if name["locked"] else _left_by_first_release(folder):
                shutil.rmtree(folder)


def _is_unlocked(folder: Path) -> bool:
    from filelock import FileLock

    if set(os.listdir(folder)) <= {_LOCK}:  # its process may be about to take the lock
        return False
    with FileLock(folder / _LOCK, timeout=0):
        return True


def _left_by_first_release(folder: Path) -> bool:
    """Return whether a private folder holds only that release's output, and has stopped changing.

    For a model that was written moments ago, this waits until it can tell.
    """
    files = list(folder.iterdir())
    if folder.stat().st_mode & 0o077 or not all(file.is_file() for file in files):
        return False
    changed = _last_change(folder)
    idle = max(time.time() - changed, 0)
    if len(files) == 1 and _is_model(files[0]):
        time.sleep(max(MODEL_IDLE_SECONDS - idle, 0))
        return _last_change(folder) == changed
    only_tables = all(file.suffix.lower() in _TABLE_SUFFIXES for file in files)
    return only_tables and idle > TABLE_IDLE_SECONDS


def _last_change(folder: Path) -> float:
    return max(path.stat().st_mtime for path in (folder, *folder.iterdir()))


def _is_model(file: Path) -> bool:
    with file.open("rb") as content:
        return bool(_PARTIAL_MODEL.fullmatch(file.name)) or _MODEL_HEADER in content.read(64)
