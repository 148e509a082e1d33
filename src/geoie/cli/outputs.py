"""Making sure, before a command starts, that its outputs will not replace its inputs."""

import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import product
from pathlib import Path

from geoie.errors import GeoIEError


def protect_inputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Refuse an output that is one of the inputs, under any name or through any link."""
    for output, source in product(filter(None, outputs), filter(None, inputs)):
        with suppress(OSError):  # one of them is no file: it is new, or a database's URL
            if output.expanduser().samefile(os.path.expanduser(source)):
                raise GeoIEError(f"{output} is an input of this command. Name another output.")
