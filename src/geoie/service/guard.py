"""Middleware that checks each request's Host header and token."""

import base64
import hmac
import re
from contextlib import suppress

from fastapi import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from geoie.service.errors import log_fault, problem
from geoie.service.options import Options

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")


class Guard:
    def __init__(self, app: ASGIApp, options: Options) -> None:
        self._app = app
        self._token = options.token.encode() if options.token else None
        # A web page can point its own name at this machine; the Host header gives it away. On
        # other addresses the service's names are unknown, and the token stops such a page.
        names = map(re.escape, (*_LOOPBACK_NAMES, options.url_host, *options.allowed_hosts))
        checked = options.on_loopback or options.allowed_hosts
        pattern = rf"({'|'.join(names)})(:\d+)?" if checked else ".*"
        self._hosts = re.compile(pattern.encode(), re.IGNORECASE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if refusal := self._refusal(scope["path"], dict(scope["headers"])):
            return await refusal(scope, receive, send)
        try:
            await self._app(scope, receive, send)
        except Exception as error:  # left to Uvicorn, its message would be logged
            log_fault("A request failed", error)
            with suppress(RuntimeError):  # the answer had begun
                await problem(500, "The service failed. Its log says where.")(scope, receive, send)

    def _refusal(self, path: str, headers: dict[bytes, bytes]) -> Response | None:
        if self._token and path == "/health":
            return None  # probes know neither the token nor the service's name
        if not self._hosts.fullmatch(headers.get(b"host", b"")):
            return problem(400, "Unknown Host header. Start the service with --allow-host NAME.")
        if self._token and not hmac.compare_digest(_offered_token(headers), self._token):
            return problem(
                401,
                "Send the header Authorization: Bearer TOKEN. "
                "In a browser, give the token as the password, with any user name.",
                {"WWW-Authenticate": 'Basic realm="geoie: the token is the password"'},
            )
        return None


def _offered_token(headers: dict[bytes, bytes]) -> bytes:
    scheme, _, value = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip() if scheme.lower() == b"bearer" else b""
