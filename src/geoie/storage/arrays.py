"""Named arrays, the form in which everything is stored."""

import io
import json
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from geoie.errors import GeoIEError

Arrays = dict[str, np.ndarray]


def prefixed(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    """Put `prefix.` before each name."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def unprefixed(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    """Select the arrays whose names start with `prefix.`, and remove it from their names."""
    return {
        name.removeprefix(f"{prefix}."): array
        for name, array in arrays.items()
        if name.startswith(f"{prefix}.")
    }


def pack_table(table: pl.DataFrame) -> np.ndarray:
    """Encode a table as the bytes of an Arrow IPC file."""
    # The oldest layout copies each string. String views could carry deleted ids in their buffers.
    buffer = io.BytesIO()
    # Gathering drops unused null bitmaps. Polars before 2.1 writes them, so equal tables differ.
    table[np.arange(len(table))].rechunk().write_ipc(buffer, compat_level=pl.CompatLevel.oldest())
    return np.frombuffer(buffer.getvalue(), np.uint8)


def unpack_table(packed: np.ndarray) -> pl.DataFrame:
    return pl.read_ipc(io.BytesIO(packed.data)).rechunk()


def pack_names(names: Sequence[str]) -> np.ndarray:
    """Encode a list of names as the bytes of a JSON array."""
    return np.frombuffer(json.dumps(list(names)).encode(), np.uint8)


def unpack_names(packed: np.ndarray) -> list[str]:
    return json.loads(packed.tobytes())


def feature_columns(packed: np.ndarray, names: Sequence[str]) -> list[int]:
    """Return the index in `names` of each stored feature's name."""
    stored = unpack_names(packed)
    if unknown := set(stored) - set(names):
        raise GeoIEError(f"The model uses the unknown feature {min(unknown)}. Upgrade geoie.")
    return [names.index(name) for name in stored]
