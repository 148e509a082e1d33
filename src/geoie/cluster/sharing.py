"""Values in Ray's object store, in a form that kernels take."""

import pickle
from typing import Generic, TypeVar

import numpy as np
from ray import cloudpickle

from geoie.runtime.simd import aligned_zeros

Value = TypeVar("Value")


class Shared(Generic[Value]):
    """Holds any value, so that its arrays lie once on each node.

    Ray hands arrays out read-only, and for those Numba would compile every kernel a second time.
    """

    def __init__(self, value: Value) -> None:
        buffers: list[pickle.PickleBuffer] = []
        self._outline = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        self._buffers = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]

    def view(self) -> Value:
        """Its arrays count as writable, but are the store's own memory: never change them."""
        buffers = [np.asarray(_Unlocked(buffer)) for buffer in self._buffers]
        return pickle.loads(self._outline, buffers=buffers)

    def copy(self) -> Value:
        return pickle.loads(self._outline, buffers=map(_aligned_copy, self._buffers))


class _Unlocked:
    def __init__(self, buffer: np.ndarray) -> None:
        self.kept_alive = buffer
        self.__array_interface__ = buffer.__array_interface__ | {
            "data": (buffer.ctypes.data, False)
        }


def _aligned_copy(buffer: np.ndarray) -> np.ndarray:
    copy = aligned_zeros(1, len(buffer) // 4 + 1)[0].view(np.uint8)[: len(buffer)]
    copy[:] = buffer
    return copy
