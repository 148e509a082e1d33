"""Limits on connections: how many are open, and how long a client may keep one waiting.

Uvicorn only times out a connection that is idle after an answer. It would wait for ever for a first
request, for the rest of a request, or for a client to read.
"""

import asyncio
import sys
from functools import cache
from operator import attrgetter
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

CLIENT_SECONDS = 20.0  # to send a whole request, or to read MIN_READ_BYTES more of an answer
MIN_READ_BYTES = 1 << 18
CHECK_SECONDS = 1.0
MAX_CONNECTIONS = 4096
RESERVED_FILES = 128  # for reloading the model, the map's files and connections being accepted
MAX_HEADER_BYTES = 1 << 16
MAX_PIPELINED = 128


@cache
def max_connections() -> int:
    if sys.platform == "win32":
        return MAX_CONNECTIONS
    import resource

    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return min(MAX_CONNECTIONS, max(files - RESERVED_FILES, files // 2))


class BoundedConnection(HttpToolsProtocol):
    """One client's connection. A periodic check costs less than a timer for each request."""

    _serving: RequestResponseCycle | None = None  # `cycle` may be a later, pipelined request
    _header_bytes = 0
    _unsent = 0  # the size of the write buffer at `waiting_since`

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        if len(self.connections) >= max_connections():
            self._close_longest_waiting()
        super().connection_made(transport)
        self.waiting_since = self.loop.time()
        self._timer = self.loop.call_later(CHECK_SECONDS, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        if self._serving and not self._serving.response_complete:
            self._serving.disconnected = True
            self._serving.message_event.set()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        scope = self.scope
        super().data_received(data)
        # Uvicorn makes a scope when a request begins, and a cycle when its headers end.
        in_headers = self.scope is scope and (self.cycle is None or self.cycle.scope is not scope)
        self._header_bytes = self._header_bytes + len(data) if in_headers else 0
        if self._header_bytes > MAX_HEADER_BYTES or len(self.pipeline) > MAX_PIPELINED:
            self.pipeline.clear()
            self.abort()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._serving = cycle
        super()._start_asgi_task(cycle, app)

    def on_response_complete(self) -> None:
        self.waiting_since, self._unsent = self.loop.time(), 0
        super().on_response_complete()

    @property
    def being_answered(self) -> bool:
        """Whether a whole request has arrived, and its answer has not yet been sent."""
        serving = self._serving
        return serving is not None and not (serving.more_body or serving.response_complete)

    def abort(self) -> None:
        """Close at once. `close` would first wait for the client to read what is buffered."""
        self.connections.discard(self)
        self.transport.abort()

    def _close_longest_waiting(self) -> None:
        others = cast(set[BoundedConnection], self.connections)
        if waiting := [each for each in others if not each.being_answered]:
            min(waiting, key=attrgetter("waiting_since")).abort()

    def _check(self) -> None:
        now, unsent = self.loop.time(), self.transport.get_write_buffer_size()
        if unsent:
            progressed = not self._unsent or self._unsent - unsent >= MIN_READ_BYTES
        else:
            progressed = self.being_answered or self._unsent > 0
        if progressed:
            self.waiting_since, self._unsent = now, unsent
        if now - self.waiting_since > CLIENT_SECONDS:
            self.abort()
        else:
            self._timer = self.loop.call_later(CHECK_SECONDS, self._check)
