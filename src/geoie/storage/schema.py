"""The schema of stored arrays: their types, their shapes and the range of any indices in them.

Kernels do not check bounds, so an index that is out of range would crash the process. A file is
therefore checked against its schema when it is loaded.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from geoie.storage.arrays import Arrays


class Array(NamedTuple):
    """Describes one array. A named size must be the same wherever the name appears."""

    dtype: str
    shape: tuple[str | int, ...]
    indexes: str | None = None  # the named size that its values must stay below
    lowest: int = 0  # the lowest index; -1 where that marks a gap


class Starts(NamedTuple):
    """Describes the `starts` of a CSR table, by the names of its row and entry counts."""

    rows: str
    entries: str


Schema = Mapping[str, Array | Starts]


def nested(prefix: str, schema: Schema) -> dict[str, Array | Starts]:
    """Return the schema of arrays that are stored with `arrays.prefixed`."""
    return {f"{prefix}.{name}": spec for name, spec in schema.items()}


def check(arrays: Arrays, schema: Schema, **known_sizes: int) -> dict[str, int]:
    """Raise ValueError unless the arrays match the schema. Return all of the named sizes."""
    sizes = dict(known_sizes)

    def has_size(size: str | int, actual: int) -> bool:
        return actual == (sizes.setdefault(size, actual) if isinstance(size, str) else size)

    for name, spec in schema.items():
        require(name in arrays, f"{name} is missing")
        array = arrays[name]
        if isinstance(spec, Starts):
            valid = array.dtype == np.int64 and array.ndim == 1 and len(array) > 0
            valid = valid and array[0] == 0 and bool((array[1:] >= array[:-1]).all())
            valid = valid and has_size(spec.rows, len(array) - 1)
            valid = valid and has_size(spec.entries, int(array[-1]))
        else:
            valid = array.dtype == spec.dtype and array.ndim == len(spec.shape)
            valid = valid and all(map(has_size, spec.shape, array.shape, strict=True))
        require(valid, f"{name} has the wrong type or size")
    for name, spec in schema.items():
        if isinstance(spec, Array) and spec.indexes and arrays[name].size:
            low, high = int(arrays[name].min()), int(arrays[name].max())
            require(spec.lowest <= low and high < sizes[spec.indexes], f"{name} is out of range")
    return sizes


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)
