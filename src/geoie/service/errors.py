"""Error responses. The client is told the cause, and nothing personal is logged."""

import logging
import traceback
from typing import Any, cast

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from geoie.errors import GeoIEError, UnknownIdError, describe, suggestion
from geoie.service.schemas import ExplainRequest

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
    named = [{"loc": _field(each["loc"]), "msg": _message(each)} for each in problems]
    text = describe(cast(Any, RequestValidationError(named)))
    return problem(422, f"Bad request: {text}.{_spelling_hint(problems[0])}")


def _field(location: tuple[str | int, ...]) -> list[str]:
    """Turn ("body", "queries", 3, "k") into ["queries.3.k"], and the whole body into []."""
    return [".".join(map(str, location[1:]))] if location[1:] else []


def _message(error: dict[str, Any]) -> str:
    """Reword those of pydantic's messages that mean little to a client that sends JSON."""
    if error["type"] == "extra_forbidden":
        return "this route has no such field"
    if error["type"] == "tuple_type" and error["loc"][-1] == "near":
        return "give [latitude, longitude], such as [40.74, -73.99]"
    if error["type"] == "missing" and not _field(error["loc"]):
        return "the body is empty; send a JSON object"
    return str(error["msg"])


def _spelling_hint(error: dict[str, Any]) -> str:
    name, fields = error["loc"][-1], ExplainRequest.model_fields  # it has every field of a query
    misspelt = error["type"] == "extra_forbidden" and name not in fields
    return suggestion(name, fields) if misspelt else ""


HANDLERS: dict[Any, Any] = {GeoIEError: _user_error, RequestValidationError: _invalid}
