"""A way past FastAPI's routing and parsing, which cost as much as finding a list does.

It takes only what it can answer. All else, mistakes included, goes on to the ordinary route.
"""

from collections.abc import Awaitable, Callable
from types import SimpleNamespace

from fastapi import FastAPI, Response
from pydantic import ValidationError
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from geoie.service.schemas import RecommendRequest

Answer = Callable[[RecommendRequest], Awaitable[Response] | None]
_SMALL_BODY_BYTES = 256


def add_shortcut(app: FastAPI, path: str, answer: Answer) -> None:
    # Innermost, so behind the guard; `add_middleware` would put it in front.
    app.user_middleware.append(Middleware(_Shortcut, path, answer))


class _Shortcut:
    def __init__(self, app: ASGIApp, path: str, answer: Answer) -> None:
        self._app, self._answer = app, answer
        self._route = SimpleNamespace(path=path)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._applies(scope):
            return await self._app(scope, receive, send)
        unread = [await receive()]
        if (ask := _parsed(unread[0])) and (answer := self._answer(ask)):
            scope["route"] = self._route  # as the router would, for the metrics
            return await (await answer)(scope, receive, send)

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, again, send)

    def _applies(self, scope: Scope) -> bool:
        if scope.get("path") != self._route.path or scope["method"] != "POST":
            return False
        kind = dict(scope["headers"]).get(b"content-type", b"")
        return kind.partition(b";")[0] == b"application/json"


def _parsed(message: Message) -> RecommendRequest | None:
    body = message.get("body", b"")
    if message.get("more_body") or len(body) > _SMALL_BODY_BYTES:
        return None
    try:
        return RecommendRequest.model_validate_json(body)
    except ValidationError:
        return None
