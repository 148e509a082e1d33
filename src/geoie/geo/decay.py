"""How influence falls with distance: the paper's f.

One formula covers every variant: f(x) = scale · (x + shift)^power · e^(rate · x), with x in km.
PL has no shift or rate, EXP has no shift, and HB has a power of -1 and no rate.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

# Real POIs share coordinates, where a power law would be infinite.
FLOOR_KM = 0.01


class Decay(NamedTuple):
    """A decay function, which is positive and never rises as long as power and rate are ≤ 0."""

    scale: float = 1.0
    power: float = 0.0
    rate: float = 0.0
    shift: float = 0.0

    def __call__(self, km: ArrayLike) -> np.ndarray:
        x = np.maximum(km, FLOOR_KM)
        return self.scale * (x + self.shift) ** self.power * np.exp(self.rate * x)

    def curve(self) -> np.ndarray:
        """Return the coefficients of log2 f as float32, the form that `apply_decay` takes."""
        terms = np.log2(self.scale), self.power, self.rate / np.log(2), self.shift
        return np.array(terms, np.float32)
