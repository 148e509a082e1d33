"""Sums over a history of some function of the distance to each POI, exactly: |H|·N terms."""

from typing import NamedTuple

import numpy as np

from geoie.data.catalogue import Catalogue
from geoie.data.histories import Histories
from geoie.geo.decay import FLOOR_KM, Decay
from geoie.geo.simd_distance import apply_decay, distances, to_split_points
from geoie.models.baselines.common.vectors import lay_out
from geoie.runtime.compiling import kernel
from geoie.runtime.simd import WIDTH, log2, maximum, splat, store


class DistanceSums(NamedTuple):
    spots: np.ndarray
    line: np.ndarray

    @classmethod
    def of(cls, catalogue: Catalogue) -> "DistanceSums":
        spots = to_split_points(catalogue.points)
        return cls(spots, lay_out(spots.T))

    def of_decay(self, histories: Histories, decay: Decay) -> np.ndarray:
        return _sums(histories, self.spots, self.line, decay.curve())[:, : len(self.spots)]

    def of_log2(self, histories: Histories) -> np.ndarray:
        return _sums(histories, self.spots, self.line, None)[:, : len(self.spots)]


@kernel
def _sums(
    histories: Histories, spots: np.ndarray, line: np.ndarray, curve: np.ndarray | None
) -> np.ndarray:
    width = line.shape[1]
    sums = np.empty((len(histories.users), width), np.float32)
    for row in range(len(sums)):
        for start in range(0, width, WIDTH):
            running = splat(0)
            for entry in range(histories.starts[row], histories.starts[row + 1]):
                km = distances(line, start, spots, histories.pois[entry])
                if curve is None:
                    running = running + log2(maximum(km, FLOOR_KM))
                else:
                    running = running + apply_decay(km, curve)
            store(sums, row * width + start, running)
    return sums
