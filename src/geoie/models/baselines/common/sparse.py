"""A sparse matrix type that Numba kernels accept and that the model file can store."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geoie.runtime.compiling import inline
from geoie.storage.arrays import prefixed
from geoie.storage.schema import Array, Schema, Starts, nested


class Csr(NamedTuple):
    """A CSR matrix as plain arrays. Row r holds the entries `starts[r]:starts[r + 1]`."""

    starts: np.ndarray  # int64
    columns: np.ndarray  # uint32
    values: np.ndarray

    @classmethod
    def of(cls, matrix: csr_array) -> Csr:
        matrix = matrix.tocsr()
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data)

    def matrix(self, width: int) -> csr_array:
        return csr_array((self.values, self.columns, self.starts), (len(self.starts) - 1, width))

    def pack(self, name: str) -> dict[str, np.ndarray]:
        return prefixed(name, self._asdict())

    @classmethod
    def unpack(cls, name: str, arrays: Mapping[str, np.ndarray]) -> Csr:
        return cls(**{field: arrays[f"{name}.{field}"] for field in cls._fields})

    @staticmethod
    def schema(name: str, rows: str, columns: str) -> Schema:
        """Describe a packed float32 matrix, by the names of its row and column counts."""
        size = f"entries of {name}"
        fields: Schema = {
            "starts": Starts(rows, size),
            "columns": Array("uint32", (size,), indexes=columns),
            "values": Array("float32", (size,)),
        }
        return nested(name, fields)


@inline
def entries(rows: Csr, row: int) -> range:
    """Return the indices of a row's entries. Unsigned ones skip Numba's negative-index check."""
    return range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1]))


@inline
def add_row(rows: Csr, row: int, weight: float, total: np.ndarray) -> None:
    for entry in entries(rows, row):
        total[rows.columns[entry]] += weight * rows.values[entry]


@inline
def row_dot(rows: Csr, row: int, dense: np.ndarray) -> float:
    total = 0.0
    for entry in entries(rows, row):
        total += rows.values[entry] * dense[rows.columns[entry]]
    return total
