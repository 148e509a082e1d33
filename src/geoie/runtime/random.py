"""Random numbers inside kernels. The state is explicit, so no result depends on a thread."""

import numpy as np

from geoie.runtime.compiling import inline

_STEP = np.uint64(0x9E3779B97F4A7C15)


@inline
def scramble(value: np.uint64) -> np.uint64:
    """Mix the bits of a number with SplitMix64's output function."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@inline
def random_state(seed: int, index: int) -> np.uint64:
    """Return the starting state of a seed's `index`-th independent stream."""
    return scramble(scramble(np.uint64(seed) + _STEP) + np.uint64(index))


@inline
def random_int(state: np.uint64, bound: int) -> tuple[np.uint64, np.int64]:
    """Return the next state and an integer from 0 to `bound` - 1. The bound must be under 2**32."""
    state += _STEP
    return state, np.int64(((scramble(state) >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))


@inline
def random_float(state: np.uint64) -> tuple[np.uint64, float]:
    """Return the next state and a number in [0, 1)."""
    state += _STEP
    return state, float(np.int64(scramble(state) >> np.uint64(11))) * 2.0**-53
