"""Open a text file safely and detect its encoding."""

import codecs
import io
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from geoie.errors import GeoIEError

MAX_LINE_BYTES = 2**20
_USUAL_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]


@contextmanager
def mapped_text(path: Path, label: str) -> Iterator[mmap.mmap]:
    """Memory-map a file, after checking that none of its lines is too long."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start = 0
        while len(content) - start > MAX_LINE_BYTES:
            window = start, start + MAX_LINE_BYTES + 1
            start = 1 + content.rfind(b"\n", *window) or 1 + content.rfind(b"\r", *window)
            if not start:
                raise GeoIEError(
                    f"{label} has a line of over {MAX_LINE_BYTES >> 20} MiB. "
                    "Export it as CSV or JSON Lines, with one row a line."
                )
        yield content


@contextmanager
def open_text(
    path: Path, label: str, encoding: str | None, notes: list[str]
) -> Iterator[io.TextIOWrapper]:
    """Open a file as text. If the encoding is guessed and is not Unicode, add a note."""
    if encoding is None:
        from charset_normalizer import from_path

        # No threshold: any text that decodes will do, and the list's order says which is likeliest.
        matches = from_path(
            path, cp_isolation=_USUAL_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
        )
        fitting = {name for match in matches for name in match.could_be_from_charset}
        encoding = min(fitting, key=_USUAL_ENCODINGS.index, default="utf_8")
        if not encoding.startswith("utf"):
            notes.append(
                f"{label} is not UTF-8 and was read as {encoding}. "
                "If names look wrong, give encoding= too."
            )
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    try:
        with path.open(encoding=codec, newline="") as text:
            yield text
    except UnicodeError:
        raise GeoIEError(
            f"{label} is not {encoding} text. Name another with encoding= or save it as UTF-8."
        ) from None
