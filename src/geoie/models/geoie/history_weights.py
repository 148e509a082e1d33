"""The weight w_i with which each visited POI counts in a score."""

from typing import NamedTuple

import numpy as np

from geoie.data.histories import Histories
from geoie.runtime.compiling import kernel


class HistoryWeights(NamedTuple):
    """With all fields 0, each visited POI counts the same, as in the paper's equation 2."""

    repeats: float = 0.0  # a POI visited c times counts 1 + repeats · ln c
    recency: float = 0.0  # a person's oldest POI counts e^-recency times their latest
    length_power: float = 0.0  # a history of n POIs has the total weight (n / USUAL_LENGTH)^this

    def of(self, histories: Histories) -> np.ndarray:
        """Return a float32 weight for each entry of the histories."""
        return _weights(histories, *self)


USUAL_LENGTH = 30


@kernel
def _weights(
    histories: Histories, repeats: float, recency: float, length_power: float
) -> np.ndarray:
    weights = np.empty(len(histories.pois), np.float32)
    for row in range(len(histories.users)):
        start, end = histories.starts[row], histories.starts[row + 1]
        if start == end:
            continue
        oldest = latest = histories.last_times[start]
        for time in histories.last_times[start:end]:
            oldest, latest = min(oldest, time), max(latest, time)
        total = 0.0
        for entry in range(start, end):
            weight = 1.0
            if histories.counts[entry] > 1:
                weight += repeats * np.log(histories.counts[entry])
            if recency and oldest < latest:
                age = (latest - histories.last_times[entry]) / (latest - oldest)
                weight *= np.exp(-recency * age)
            weights[entry] = weight
            total += weight
        scale = ((end - start) / USUAL_LENGTH) ** length_power / total
        for entry in range(start, end):
            weights[entry] *= scale
    return weights
