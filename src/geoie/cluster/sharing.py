"""Values in Ray's object store, in a form that kernels can take."""

import pickle

import numpy as np
from ray import cloudpickle

from geoie.runtime.simd import aligned_zeros


class Shared[Value]:
    """Wraps a value so that a worker gets writable, aligned copies of its arrays.

    Ray hands out read-only arrays, for which Numba would compile every kernel a second time.
    """

    def __init__(self, value: Value) -> None:
        buffers: list[pickle.PickleBuffer] = []
        self._pickle = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        self._buffers = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]

    def copy(self) -> Value:
        return pickle.loads(self._pickle, buffers=map(_aligned_copy, self._buffers))


def _aligned_copy(buffer: np.ndarray) -> np.ndarray:
    copy = aligned_zeros(1, len(buffer) // 4 + 1)[0].view(np.uint8)[: len(buffer)]
    copy[:] = buffer
    return copy
