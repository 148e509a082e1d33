"""GeoIE's parameters, as kernels take them."""

from typing import NamedTuple

import numpy as np

# Products work on strips of this many floats, so vectors are padded with zeros to a multiple.
STRIP = 32
VECTORS = ("influence", "targets", "taste")


class Parameters(NamedTuple):
    influence: np.ndarray  # g: a row a POI
    targets: np.ndarray  # a row a POI: its susceptibility h, then its preference z if any
    taste: np.ndarray  # t: a row a user, or no rows in a model without taste
    popularity: np.ndarray  # an offset to each POI's score
    spots: np.ndarray
    curve: np.ndarray  # the decay

    @property
    def susceptibility(self) -> np.ndarray:
        return self.targets[:, : self.influence.shape[1]]

    @property
    def preference(self) -> np.ndarray:
        return self.targets[:, self.influence.shape[1] :]
