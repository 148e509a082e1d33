"""Answers that are sent as they are. Checking each row against its schema would cost more than
finding it, so the tests do that."""

from typing import Any

from fastapi import Response
from pydantic_core import to_json


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return to_json(content, inf_nan_mode="null")


class GeoJson(Json):
    media_type = "application/geo+json"
