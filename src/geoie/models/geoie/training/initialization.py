"""The learned vectors, and their values at the start of training."""

from typing import NamedTuple

import numpy as np

from geoie.models.geoie.parameters import STRIP
from geoie.models.geoie.settings import SharedSettings
from geoie.recommending.world import World
from geoie.runtime.simd import aligned_zeros, padded


class Vectors(NamedTuple):
    """The fields of `Parameters` that gradients change."""

    influence: np.ndarray
    targets: np.ndarray
    taste: np.ndarray

    def copy(self) -> Vectors:
        copies = Vectors(*[aligned_zeros(*array.shape) for array in self])
        for copy, array in zip(copies, self, strict=True):
            copy[:] = array
        return copies


def prior_mean(settings: SharedSettings, first: float) -> np.ndarray:
    """Return the vector (first, 0, 0, ...) towards which the L2 penalty pulls g and h.

    When all POIs have this vector, g · h is constant and distance alone decides.
    """
    prior = np.zeros(padded(settings.dimensions, STRIP), np.float32)
    prior[0] = 1 if settings.vectors == "fixed" else first
    return prior


def initial_vectors(
    world: World,
    settings: SharedSettings,
    prior: np.ndarray,
    noise: float,
    rng: np.random.Generator,
) -> Vectors:
    """Return the prior plus uniform noise of deviation `noise`, with g equal to h."""
    pois, width, size = len(world.catalogue), len(prior), settings.dimensions
    influence = aligned_zeros(pois, width)
    targets = aligned_zeros(pois, width * (1 + settings.taste))
    taste = aligned_zeros(len(world.users) * settings.taste, width)

    def add_noise(vectors: np.ndarray, active: np.ndarray) -> None:
        values = rng.random((len(vectors), size), np.float32)
        values -= 0.5
        values *= (active[:, None] * noise * 12**0.5).astype(np.float32)
        vectors[:, :size] = values

    visited = world.visitors > 0
    if settings.vectors != "fixed":
        add_noise(influence, visited)
    influence[:, 0] += prior[0]
    targets[:, :width] = influence
    if settings.taste:
        add_noise(targets[:, width:], visited)
        add_noise(taste, world.histories.lengths > 0)
    return Vectors(influence, targets, taste)
