"""Importing libraries that need the system's OpenMP runtime, which their wheels do not include."""

import sys
from importlib import import_module
from types import ModuleType

from geoie.errors import GeoIEError

_INSTALL = {
    "darwin": "Run `brew install libomp`",
    "win32": "Install the Microsoft Visual C++ Redistributable",
    "linux": "Run `apt-get install libgomp1`, or `dnf install libgomp`",
}


def import_with_openmp(module: str, model: str) -> ModuleType:
    """Import a module that trains `model`, or raise an error that names the system package."""
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise
    except (ImportError, OSError) as error:
        cause = str(error).strip().partition("\n")[0]
        install = _INSTALL.get(sys.platform, "Install libomp")
        raise GeoIEError(
            f"Training {model} needs the system's OpenMP library, and {module} did not load: "
            f"{cause}\n{install}. The other models train without it."
        ) from None
