"""For every POI, the exact sum over a history of some function of the distance to it."""

from typing import NamedTuple

import numpy as np

from geoie.data.catalogue import Catalogue
from geoie.data.histories import Histories
from geoie.geo.decay import FLOOR_KM, Decay
from geoie.geo.simd_distance import apply_decay, distances
from geoie.models.baselines.common.vectors import pad_rows
from geoie.runtime.compiling import kernel
from geoie.runtime.simd import WIDTH, log2, maximum, splat, store


class DistanceSums(NamedTuple):
    """The POIs' positions. Each method returns an array of shape (histories, POIs)."""

    by_poi: np.ndarray  # (POIs, 6) from `to_split_points`, in km
    by_axis: np.ndarray  # its transpose, padded to a multiple of the SIMD width

    @classmethod
    def of(cls, catalogue: Catalogue) -> DistanceSums:
        by_poi = catalogue.split_points
        return cls(by_poi, pad_rows(by_poi.T))

    def of_decay(self, histories: Histories, decay: Decay) -> np.ndarray:
        return _sums(histories, self.by_poi, self.by_axis, decay.curve())[:, : len(self.by_poi)]

    def of_log2(self, histories: Histories) -> np.ndarray:
        return _sums(histories, self.by_poi, self.by_axis, None)[:, : len(self.by_poi)]


@kernel
def _sums(
    histories: Histories, by_poi: np.ndarray, by_axis: np.ndarray, curve: np.ndarray | None
) -> np.ndarray:
    """Sum the decay `curve` of the distances in km, or their log2 if it is None.

    The result has shape (histories, padded POIs), and costs one term for each pair of a visited POI
    and any POI.
    """
    width = by_axis.shape[1]
    sums = np.empty((len(histories.users), width), np.float32)
    for row in range(len(sums)):
        for start in range(0, width, WIDTH):
            total = splat(0)
            for entry in range(histories.starts[row], histories.starts[row + 1]):
                km = distances(by_axis, start, by_poi, histories.pois[entry])
                if curve is None:
                    total = total + log2(maximum(km, FLOOR_KM))
                else:
                    total = total + apply_decay(km, curve)
            store(sums, row * width + start, total)
    return sums
