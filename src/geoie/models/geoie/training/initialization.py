"""The vectors from which training starts."""

import numpy as np

from geoie.geo.decay import Decay
from geoie.geo.simd_distance import to_split_points
from geoie.models.geoie.parameters import STRIP, VECTORS, Parameters
from geoie.models.geoie.settings import SharedSettings
from geoie.recommending.world import World
from geoie.runtime.simd import aligned_zeros, padded


def prior_mean(settings: SharedSettings, lead: float) -> np.ndarray:
    """What the penalty pulls g and h towards. With a lead of 1, distance alone decides."""
    prior = np.zeros(padded(settings.dimensions, STRIP), np.float32)
    prior[0] = 1 if settings.vectors == "fixed" else lead
    return prior


def starting_parameters(
    world: World,
    settings: SharedSettings,
    prior: np.ndarray,
    noise: float,
    rng: np.random.Generator,
) -> Parameters:
    """Noise around the prior, the same in g and h. Unvisited POIs get none."""
    pois, width, size = len(world.catalogue), len(prior), settings.dimensions
    model = Parameters(
        influence=aligned_zeros(pois, width),
        targets=aligned_zeros(pois, width * (1 + settings.taste)),
        taste=aligned_zeros(len(world.users) * settings.taste, width),
        popularity=np.zeros(pois, np.float32),
        spots=to_split_points(world.catalogue.points),
        curve=Decay().curve(),
    )

    def scatter(vectors: np.ndarray, active: np.ndarray) -> None:
        values = rng.random((len(vectors), size), np.float32)
        values -= 0.5
        values *= (active[:, None] * noise * 12**0.5).astype(np.float32)
        vectors[:, :size] = values

    visited = world.visitors > 0
    if settings.vectors != "fixed":
        scatter(model.influence, visited)
        model.susceptibility[:] = model.influence
    model.influence[:, 0] += prior[0]
    model.susceptibility[:, 0] += prior[0]
    if settings.taste:
        scatter(model.preference, visited)
        scatter(model.taste, world.histories.lengths > 0)
    return model


def copy_of(model: Parameters) -> Parameters:
    """With vectors of its own. The rest is shared."""
    copies = {}
    for name in VECTORS:
        copies[name] = aligned_zeros(*getattr(model, name).shape)
        copies[name][:] = getattr(model, name)
    return model._replace(**copies)
