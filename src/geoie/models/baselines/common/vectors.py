"""SIMD arithmetic on single float32 rows of factors, for stochastic gradient descent.

Rows are padded with zeros to a multiple of the SIMD width. No operation here changes those zeros.
"""

import numpy as np

from geoie.runtime.compiling import inline
from geoie.runtime.simd import WIDTH, aligned_zeros, fma, load, padded, reduce_sum, splat, store


def pad_rows(*parts: np.ndarray) -> np.ndarray:
    """Stack matrices of one shape side by side, each padded to a multiple of the SIMD width."""
    rows, factors = parts[0].shape
    width = padded(factors)
    matrix = aligned_zeros(rows, width * len(parts))
    for index, part in enumerate(parts):
        matrix[:, index * width : index * width + factors] = part
    return matrix


@inline
def dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    sums = splat(0)
    for start in range(0, len(left), WIDTH):
        sums = fma(load(left, start), load(right, start), sums)
    return reduce_sum(sums)


@inline
def add_scaled(target: np.ndarray, scale: float, source: np.ndarray) -> None:
    for start in range(0, len(target), WIDTH):
        store(target, start, fma(scale, load(source, start), load(target, start)))


@inline
def add_difference(target: np.ndarray, scale: float, plus: np.ndarray, minus: np.ndarray) -> None:
    for start in range(0, len(target), WIDTH):
        store(
            target, start, fma(scale, load(plus, start) - load(minus, start), load(target, start))
        )


@inline
def rescale(target: np.ndarray, scale: float) -> None:
    for start in range(0, len(target), WIDTH):
        store(target, start, load(target, start) * scale)


@inline
def logistic(value: float) -> np.float32:
    return np.float32(1) / (np.float32(1) + np.exp(-np.float32(value)))
