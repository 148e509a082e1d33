"""Answering requests that arrive together in one call, off the event loop."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST_AT_ONCE = 64


class MicroBatcher(Generic[Item, Result]):
    """A lone request starts at once. Those that come meanwhile share the next call's overhead."""

    def __init__(self, work: Callable[[list[Item]], Sequence[Result]]) -> None:
        self._work = work
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []
        self._draining: asyncio.Task[None] | None = None
        # A thread of its own, so that quick requests never queue behind long batches.
        self._thread = ThreadPoolExecutor(1, "geoie-gather")

    def submit(self, item: Item) -> asyncio.Future[Result]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Result] = loop.create_future()
        self._waiting.append((item, future))
        if self._draining is None:
            self._draining = loop.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while self._waiting:
            taken, self._waiting = self._waiting[:MOST_AT_ONCE], self._waiting[MOST_AT_ONCE:]
            await self._settle(taken)
        self._draining = None

    async def _settle(self, taken: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        loop, items = asyncio.get_running_loop(), [item for item, _ in taken]
        try:
            results = await loop.run_in_executor(self._thread, self._work, items)
        except Exception as error:
            if len(taken) > 1:  # one request's failure is not the others'
                for each in taken:
                    await self._settle([each])
            elif not taken[0][1].cancelled():
                taken[0][1].set_exception(error)
            return
        for (_, future), result in zip(taken, results, strict=True):
            if not future.cancelled():
                future.set_result(result)
