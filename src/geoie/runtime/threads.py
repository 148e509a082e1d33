"""All threading: kernels release the GIL, and one pool runs them side by side."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, Generic, TypeVar

from geoie.errors import GeoIEError

Item = TypeVar("Item")
Result = TypeVar("Result")
MAX_THREADS = 256

_limit: ContextVar[int | None] = ContextVar("threads", default=None)
_native_lock = threading.Lock()
_native_holders: list[None] = []
_native_restore = ExitStack()


def thread_count() -> int:
    if limit := _limit.get():
        return limit
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Limit `parallel_map` to this many threads. None keeps the limit in force."""
    if threads is not None and not 1 <= threads <= MAX_THREADS:
        raise GeoIEError(f"threads must be from 1 to {MAX_THREADS}, not {threads}.")
    token = _limit.set(threads or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread, so that the order of a sum never depends on the core count.

    The setting is process-wide, so the last caller to leave restores it.
    """
    from threadpoolctl import threadpool_limits

    with _native_lock:
        if not _native_holders:
            _native_restore.enter_context(threadpool_limits(1, "blas"))
        _native_holders.append(None)
    try:
        yield
    finally:
        with _native_lock:
            _native_holders.pop()
            if not _native_holders:
                _native_restore.close()


def parallel_map(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work` for each item, in order. Each thread takes the next item as it comes free."""
    helpers = min(thread_count(), len(items)) - 1 if len(items) > 1 else 0
    if not helpers:
        return [work(item) for item in items]
    results: list[Any] = [None] * len(items)
    pending = iter(range(len(items)))

    def drain() -> None:
        token = _limit.set(1)
        try:
            for index in pending:
                results[index] = work(items[index])
        finally:
            _limit.reset(token)
            for _ in pending:  # after an error or Ctrl-C, leave nothing for the others
                pass

    futures = [_pool().submit(drain) for _ in range(helpers)]
    try:
        drain()
    finally:
        started = [future for future in futures if not future.cancel()]
        wait(started)
    for future in started:
        future.result()
    return results


class BufferPool(Generic[Item]):
    """Scratch memory that outlives a call. Threads that ask at the same time each get their own."""

    def __init__(self, make: Callable[[], Item]) -> None:
        self._make, self._idle = make, list[Item]()

    def take(self) -> Item:
        try:
            return self._idle.pop()
        except IndexError:
            return self._make()

    def release(self, item: Item) -> None:
        self._idle.append(item)


def slices(total: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS, "geoie")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
