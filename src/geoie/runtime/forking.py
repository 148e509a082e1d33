"""Refusing, in a forked child, the work that would hang there.

Polars and OpenMP keep thread pools. A child inherits their state but not their threads, so it would
wait for them for ever.
"""

import os
from contextlib import suppress
from pathlib import Path

from geoie.errors import GeoIEError

_pool_at_fork = _pool_is_lost = False


def refuse_after_fork(action: str) -> None:
    """Raise an error if this process was forked from one whose thread pools had started."""
    if _pool_is_lost:
        raise GeoIEError(
            f"geoie cannot {action} in a forked process, because Polars' threads do not survive "
            "fork. Start processes with the 'spawn' method: multiprocessing.get_context('spawn')."
        )


def _before_fork() -> None:
    """Look for Polars' threads by name. Only Linux lists them, and forking is rare elsewhere."""
    global _pool_at_fork
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # the thread has just ended
            _pool_at_fork |= name.read_text().removeprefix("polars-").strip().isdigit()


def _in_child() -> None:
    global _pool_is_lost
    _pool_is_lost = _pool_at_fork


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
