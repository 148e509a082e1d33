"""JSON responses that skip FastAPI's validation, which would cost more than finding the list.

The tests check the responses against their schemas instead.
"""

from collections.abc import Iterable
from typing import Any

import polars as pl
from fastapi import Response
from pydantic_core import to_json


class Json(Response):
    """A response from Python values, or from bytes that are JSON already."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return content if isinstance(content, bytes) else to_json(content, inf_nan_mode="null")


class GeoJson(Json):
    media_type = "application/geo+json"


def json_rows(table: pl.DataFrame) -> bytes:
    """Encode a table as an array of objects. Polars releases the GIL, so other requests go on."""
    # As float64, the scores equal those of `to_dicts` to the last digit.
    columns = [each.cast(pl.Float64) if each.dtype == pl.Float32 else each for each in table]
    return pl.DataFrame(columns).write_json().encode()


def json_lines(table: pl.DataFrame) -> list[bytes]:
    """Encode each row as an object. `write_ndjson` is slower for a small table."""
    # Quotes inside JSON strings are escaped, so the first key shows where a row starts.
    start = b"{%b:" % to_json(table.columns[0])
    return json_rows(table)[1:-1].replace(b"," + start, b"\n" + start).splitlines()


def json_array(pieces: Iterable[list[Any]]) -> bytes:
    """Encode non-empty lists as one array, with only one of them in memory at a time."""
    return b"[%b]" % b",".join(to_json(piece, inf_nan_mode="null")[1:-1] for piece in pieces)
