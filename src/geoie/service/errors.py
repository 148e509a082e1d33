"""Error responses. The client is told the cause, and nothing personal is logged."""

import logging
import traceback
from typing import Any, cast

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from geoie.errors import GeoIEError, UnknownIdError, describe

log = logging.getLogger("geoie")


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail}, status, headers)


def status_of(error: GeoIEError) -> int:
    return 404 if isinstance(error, UnknownIdError) else 422


def log_fault(what: str, error: Exception) -> None:
    """Log an error's type and traceback, but not its message, which may hold an id."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("%s: %s at\n%s", what, type(error).__name__, frames.rstrip())


async def _user_error(request: Request, error: GeoIEError) -> JSONResponse:
    return problem(status_of(error), str(error))


async def _invalid(request: Request, error: RequestValidationError) -> JSONResponse:
    if isinstance(error.body, bytes):
        return problem(415, "Send a JSON body, with the header Content-Type: application/json.")
    problems = error.errors()[:5]
    if problems[0]["type"] == "json_invalid":
        return problem(422, f"The body is not JSON: {problems[0]['ctx']['error']}.")
    named = [{**each, "loc": [_field(each["loc"])]} for each in problems]
    return problem(422, f"Bad request: {describe(cast(Any, RequestValidationError(named)))}.")


def _field(location: tuple[str | int, ...]) -> str:
    """Turn a location such as ("body", "queries", 3, "k") into "queries.3.k"."""
    return ".".join(map(str, location[1:] or location))


HANDLERS: dict[Any, Any] = {GeoIEError: _user_error, RequestValidationError: _invalid}
