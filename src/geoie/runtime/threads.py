"""Threading. Kernels release the GIL, so one thread pool can run them in parallel."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any

from geoie.errors import GeoIEError

MAX_THREADS = 256

_limit: ContextVar[int | None] = ContextVar("threads", default=None)
_team: ContextVar[_Team | None] = ContextVar("team", default=None)
_blas_lock = threading.Lock()
_blas_users: list[None] = []
_blas_restore = ExitStack()


def thread_count() -> int:
    """Return the number of threads that the current call may use at this moment."""
    return 1 + team.idle if (team := _team.get()) else _limit.get() or _usable_cores()


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Limit `parallel_map` to this many threads inside the block. None keeps the current limit."""
    if threads is not None and not 1 <= threads <= MAX_THREADS:
        raise GeoIEError(f"threads must be from 1 to {MAX_THREADS}, not {threads}.")
    limit, team = _limit.set(threads or _limit.get()), _team.set(None if threads else _team.get())
    try:
        yield
    finally:
        _limit.reset(limit)
        _team.reset(team)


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


class _Team:
    """The cores that one `parallel_map` shares with all those inside it."""

    def __init__(self, idle: int) -> None:
        self.idle, self._changed = idle, threading.Condition()
        self.stopped = False  # whether the outermost call has failed, or met Ctrl-C

    def take_core(self, wait: bool = False) -> bool:
        with self._changed:
            taken = self._changed.wait_for(lambda: self.idle > 0, None if wait else 0)
            self.idle -= taken
        return taken

    def return_core(self, _: object = None) -> None:
        with self._changed:
            self.idle += 1
            self._changed.notify()


def parallel_map[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """Call `work` on each item, on several threads, and return the results in the items' order.

    The calling thread takes part. A `parallel_map` inside `work` uses only the cores that are idle.
    """
    outer = _team.get()
    if outer is None and (len(items) < 2 or thread_count() == 1):
        return [work(item) for item in items]
    team, helpers = outer or _Team(thread_count() - 1), list[Future[None]]()
    results: list[Any] = [None] * len(items)
    pending, errors = iter(range(len(items))), list[BaseException]()

    def stop(error: BaseException) -> None:
        errors.append(error)
        team.stopped |= outer is None

    def recruit(index: int) -> None:
        while team.idle and index + len(helpers) + 1 < len(items):
            if team.take_core():
                helpers.append(_pool().submit(copy_context().run, work_until_done))
                helpers[-1].add_done_callback(team.return_core)

    def work_until_done(before_each: Callable[[int], None] | None = None) -> None:
        try:
            for index in pending:
                if errors or team.stopped:
                    raise CancelledError
                if before_each:
                    before_each(index)
                results[index] = work(items[index])
        except BaseException as error:
            stop(error)

    token = _team.set(team)
    try:
        work_until_done(recruit)
        if started := [helper for helper in helpers if not helper.cancel()]:
            team.return_core()
            wait(started)
            team.take_core(wait=True)
    except BaseException as error:  # Ctrl-C while waiting
        stop(error)
    finally:
        _team.reset(token)
    if errors:
        raise errors[0]
    return results


def in_parallel(*jobs: Callable[[], Any]) -> list[Any]:
    """Run different jobs on several threads, and return their results in order."""
    return parallel_map(lambda job: job(), jobs)


class BufferPool[Item]:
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
