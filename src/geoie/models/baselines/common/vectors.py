"""Arithmetic on single rows of factors, for the kernels of stochastic gradient descent.

Rows are padded to whole lanes with zeros, which no step here can change.
"""

import numpy as np

from geoie.runtime.compiling import inline
from geoie.runtime.simd import WIDTH, aligned_zeros, fma, load, padded, reduce_sum, splat, store


def lay_out(*parts: np.ndarray) -> np.ndarray:
    """Matrices of one shape side by side, each padded."""
    rows, factors = parts[0].shape
    width = padded(factors)
    matrix = aligned_zeros(rows, width * len(parts))
    for place, part in enumerate(parts):
        matrix[:, place * width : place * width + factors] = part
    return matrix


@inline
def dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    sums = splat(0)
    for at in range(0, len(left), WIDTH):
        sums = fma(load(left, at), load(right, at), sums)
    return reduce_sum(sums)


@inline
def add_scaled(target: np.ndarray, scale: float, source: np.ndarray) -> None:
    for at in range(0, len(target), WIDTH):
        store(target, at, fma(scale, load(source, at), load(target, at)))


@inline
def add_difference(target: np.ndarray, scale: float, plus: np.ndarray, minus: np.ndarray) -> None:
    for at in range(0, len(target), WIDTH):
        store(target, at, fma(scale, load(plus, at) - load(minus, at), load(target, at)))


@inline
def rescale(target: np.ndarray, scale: float) -> None:
    for at in range(0, len(target), WIDTH):
        store(target, at, load(target, at) * scale)


@inline
def logistic(value: float) -> np.float32:
    return np.float32(1) / (np.float32(1) + np.exp(-np.float32(value)))
