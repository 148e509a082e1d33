"""The power law that distances between one person's POIs follow."""

import numpy as np

from geoie.data.histories import Histories


def fit_power_law(histories: Histories, points: np.ndarray, seed: int) -> tuple[float, float]:
    from geoie.models import ucf_g

    fine = ucf_g._count_pairs(*ucf_g._sample(histories, seed), points)
    return min(ucf_g._slope(fine, 0.1), -0.1), 0.1
