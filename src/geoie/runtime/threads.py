"""Threading. Kernels release the GIL, so one thread pool can run them in parallel."""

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
_blas_lock = threading.Lock()
_blas_users: list[None] = []
_blas_restore = ExitStack()


def thread_count() -> int:
    """Return the number of threads that the current call may use."""
    return _limit.get() or _usable_cores()


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Limit `parallel_map` to this many threads inside the block. None keeps the current limit."""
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

    with _blas_lock:
        if not _blas_users:
            _blas_restore.enter_context(threadpool_limits(1, "blas"))
        _blas_users.append(None)
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users.pop()
            if not _blas_users:
                _blas_restore.close()


def parallel_map(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Call `work` on each item, on several threads, and return the results in the items' order.

    The calling thread takes part. A `parallel_map` inside `work` runs on a single thread.
    """
    extra_threads = min(thread_count(), len(items)) - 1 if len(items) > 1 else 0
    if not extra_threads:
        return [work(item) for item in items]
    results: list[Any] = [None] * len(items)
    pending = iter(range(len(items)))

    def work_until_done() -> None:
        token = _limit.set(1)
        try:
            for index in pending:
                results[index] = work(items[index])
        finally:
            _limit.reset(token)
            for _ in pending:  # after an error or Ctrl-C, leave nothing for the others
                pass

    futures = [_pool().submit(work_until_done) for _ in range(extra_threads)]
    try:
        work_until_done()
    finally:
        started = [future for future in futures if not future.cancel()]
        wait(started)
    for future in started:
        future.result()
    return results


class BufferPool(Generic[Item]):
    """Reuses scratch buffers between calls. Concurrent threads get different ones."""

    def __init__(self, make: Callable[[], Item]) -> None:
        self._make, self._idle = make, list[Item]()

    def __reduce__(self) -> tuple[Any, ...]:
        return BufferPool, (self._make,)  # the buffers themselves are not worth sending

    def acquire(self) -> Item:
        try:
            return self._idle.pop()
        except IndexError:
            return self._make()

    def release(self, item: Item) -> None:
        self._idle.append(item)


def slices(total: int, size: int) -> list[slice]:
    """Cut `range(total)` into consecutive slices of at most `size` items."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


@cache
def _usable_cores() -> int:
    """Return the cores that the CPU affinity and a container's CPU quota allow, rounded up."""
    from loky import cpu_count

    return cpu_count()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS, "geoie")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_usable_cores.cache_clear)  # a worker may pin itself
