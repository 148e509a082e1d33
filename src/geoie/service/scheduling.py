"""Small requests share a thread pool, while large ones take turns on a thread of their own."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from geoie.service.admission import MAX_UNSENT_BYTES, Workload, busy
from geoie.service.schemas import ListRequest

# A request is large if it exceeds any of these.
SMALL_PEOPLE = 32
SMALL_ROWS = 2_000
SMALL_VISITS = 1_000

MAX_LARGE_REQUESTS = 64
# Large requests leave half of the room for unsent answers to the others.
MAX_UNSENT_BEFORE_LARGE = MAX_UNSENT_BYTES // 2


class Scheduler:
    def __init__(self, workload: Workload) -> None:
        self._workload, self._large_requests = workload, 0
        self._turn, self._thread = asyncio.Lock(), ThreadPoolExecutor(1, "geoie-large")

    async def run(
        self, answer: Callable[[], Response], queries: Sequence[ListRequest] | None, client: Request
    ) -> Response:
        """Call `answer` off the event loop, or return 503 if there is no room for its queries.

        Work that is no query, and so has None, counts as large.
        """
        if queries is not None and not _is_large(queries):
            return await run_in_threadpool(answer)
        if self._large_requests >= MAX_LARGE_REQUESTS:
            return busy()
        self._large_requests += 1
        try:
            async with self._turn:
                no_room = self._workload.unsent_bytes >= MAX_UNSENT_BEFORE_LARGE
                if no_room or await client.is_disconnected():
                    return busy()
                return await asyncio.get_running_loop().run_in_executor(self._thread, answer)
        finally:
            self._large_requests -= 1


def _is_large(queries: Sequence[ListRequest]) -> bool:
    return (
        sum(len(query.users or [None]) for query in queries) > SMALL_PEOPLE
        or sum(query.rows for query in queries) > SMALL_ROWS
        or sum(len(query.visited or ()) for query in queries) > SMALL_VISITS
    )
