"""Arithmetic on single rows of factors, for the kernels of stochastic gradient descent."""

import numba
import numpy as np

from geoie.runtime.compiling import inline


@numba.njit(fastmath={"reassoc", "contract"}, forceinline=True, _nrt=False)
def dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    total = np.float32(0)
    for place in range(len(left)):
        total += left[place] * right[place]
    return total


@inline
def add_scaled(target: np.ndarray, scale: float, source: np.ndarray) -> None:
    for place in range(len(target)):
        target[place] += np.float32(scale) * source[place]


@inline
def add_difference(target: np.ndarray, scale: float, plus: np.ndarray, minus: np.ndarray) -> None:
    for place in range(len(target)):
        target[place] += np.float32(scale) * (plus[place] - minus[place])


@inline
def rescale(target: np.ndarray, scale: float) -> None:
    for place in range(len(target)):
        target[place] *= np.float32(scale)


@inline
def logistic(value: float) -> np.float32:
    return np.float32(1) / (np.float32(1) + np.exp(-np.float32(value)))
