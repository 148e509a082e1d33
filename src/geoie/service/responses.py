"""JSON responses that skip FastAPI's validation, which would cost more than finding the list.

The tests check the responses against their schemas instead.
"""

from typing import Any

from fastapi import Response
from pydantic_core import to_json


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return to_json(content, inf_nan_mode="null")


class GeoJson(Json):
    media_type = "application/geo+json"
