"""Writing result tables."""

import sys
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from geoie.runtime.files import atomic


def write_tables(pieces: Iterable[pl.DataFrame], path: Path | None) -> None:
    """Stream the pieces of one table to a file, or to standard output."""
    if path is None:
        for number, piece in enumerate(pieces):
            sys.stdout.write(piece.write_csv(include_header=number == 0))
        return
    with atomic(path) as scratch, scratch.open("wb") as file:
        for number, piece in enumerate(pieces):
            piece.write_csv(file, include_header=number == 0)
