"""Admission control: bounds on the requests, bodies and unsent answers that one worker holds."""

import asyncio
from dataclasses import dataclass

from fastapi import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from geoie.service.errors import problem
from geoie.service.schemas import MAX_BODY_BYTES

MAX_REQUESTS = 1024
LARGE_BYTES = 1 << 16  # smaller bodies and answers are bounded by the number of connections
MAX_RECEIVED_BYTES = 32 << 20
MAX_UNSENT_BYTES = 128 << 20
RETRY_SECONDS = 1
PAUSE_SECONDS_PER_BYTE = 0.05 / (1 << 20)


@dataclass
class Workload:
    """What a worker holds at the moment. Only the event loop reads or changes it."""

    requests: int = 0
    received_bytes: int = 0
    unsent_bytes: int = 0


def busy() -> Response:
    detail = "The service is busy. Send the request again shortly."
    return problem(503, detail, {"Retry-After": str(RETRY_SECONDS)})


def _too_large() -> Response:
    detail = f"The body is over the limit of {MAX_BODY_BYTES:,} bytes. Split the request."
    return problem(413, detail)


class Admission:
    """Middleware that counts a request only once its body is whole, so slow clients block none."""

    def __init__(self, app: ASGIApp, workload: Workload) -> None:
        self._app, self._workload = app, workload
        self._parsing = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] == "/health":
            return await self._app(scope, receive, send)
        if int(dict(scope["headers"]).get(b"content-length", 0)) > MAX_BODY_BYTES:
            return await _too_large()(scope, receive, send)
        workload, body, more = self._workload, bytearray(), True
        try:
            while more:
                message = await receive()
                if message["type"] == "http.disconnect":
                    return
                body += message["body"]
                workload.received_bytes += len(message["body"])
                more = message["more_body"]
                if refusal := self._refusal(len(body)):
                    return await refusal(scope, receive, send)
            workload.requests += 1
            try:
                if len(body) > LARGE_BYTES:
                    await self._wait_to_parse(len(body))
                await self._answer(scope, bytes(body), receive, send)
            finally:
                workload.requests -= 1
        finally:
            workload.received_bytes -= len(body)

    def _refusal(self, body_bytes: int) -> Response | None:
        if body_bytes > MAX_BODY_BYTES:
            return _too_large()
        no_room = body_bytes > LARGE_BYTES and self._workload.received_bytes > MAX_RECEIVED_BYTES
        return busy() if no_room or self._workload.requests >= MAX_REQUESTS else None

    async def _wait_to_parse(self, body_bytes: int) -> None:
        """Leave a pause between large bodies, because parsing one blocks the event loop."""
        async with self._parsing:
            await asyncio.sleep(body_bytes * PAUSE_SECONDS_PER_BYTE)

    async def _answer(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        """Run the application, and count a large answer until the client has read it."""
        workload, unread = self._workload, [{"type": "http.request", "body": body}]
        counted, refused = 0, False

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def send_counted(message: Message) -> None:
            nonlocal counted, refused
            if message["type"] == "http.response.start":
                size = int(dict(message["headers"]).get(b"content-length", 0))
                if size > LARGE_BYTES:
                    if refused := workload.unsent_bytes >= MAX_UNSENT_BYTES:
                        return await busy()(scope, receive, send)
                    counted = size
                    workload.unsent_bytes += size
            elif refused:
                return
            elif counted and not message.get("more_body"):
                # Uvicorn buffers a body and returns, but it holds a further message until the
                # buffer has drained.
                await send({**message, "more_body": True})
                message = {"type": "http.response.body"}
            await send(message)

        try:
            await self._app(scope, replay, send_counted)
        finally:
            workload.unsent_bytes -= counted
