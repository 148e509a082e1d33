"""GeoIE's parameters, in the form that kernels take."""

from typing import NamedTuple

import numpy as np

# Matrix products work on strips of this many floats, so vectors are zero-padded to a multiple.
STRIP = 32


class Parameters(NamedTuple):
    """All arrays are float32. `width` is the number of dimensions, padded to a whole STRIP."""

    influence: np.ndarray  # (POIs, width): the paper's g
    targets: np.ndarray  # (POIs, width): susceptibility h; with taste, followed by preference z
    taste: np.ndarray  # (users, width): the paper's t, or no rows in a model without taste
    popularity: np.ndarray  # (POIs,): a bias that is added to each POI's score
    split_points: np.ndarray  # (POIs, 6): x, y and z in km, then their rounding errors
    curve: np.ndarray  # from `Decay.curve`

    @property
    def susceptibility(self) -> np.ndarray:
        return self.targets[:, : self.influence.shape[1]]

    @property
    def preference(self) -> np.ndarray:
        return self.targets[:, self.influence.shape[1] :]


def popularity_bias(visitors: np.ndarray, power: float) -> np.ndarray:
    """Return biases under which a POI's odds grow as this power of its visitors."""
    return (power * np.log1p(visitors)).astype(np.float32)
