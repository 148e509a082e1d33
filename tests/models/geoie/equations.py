"""The paper's equations in plain float64, and random models to try them on."""

import numpy as np

from geoie.data.histories import Histories
from geoie.geo.decay import Decay
from geoie.geo.sphere import to_points, to_split_points
from geoie.models.geoie.parameters import Parameters

DECAYS = {
    "pl": Decay(2.0, -0.6),
    "exp": Decay(3.0, -0.2, -0.05),
    "hb": Decay(5.0, -1.0, 0.0, 2.0),
    "none": Decay(1.5),
}
AWKWARD = [(90, 0), (-90, 0), (0, 179.9999), (0, -179.9999), (10, 20), (-10, -160), (10, 20)]


def haversine(places, i, j):
    (lat, lon), (other_lat, other_lon) = np.radians(places[i]).T, np.radians(places[j]).T
    lat, lon = lat[:, None], lon[:, None]
    half = np.sin((lat - other_lat) / 2) ** 2
    half = half + np.cos(lat) * np.cos(other_lat) * np.sin((lon - other_lon) / 2) ** 2
    return 2 * 6371 * np.arcsin(np.sqrt(np.minimum(half, 1)))


def f(km, scale, power, rate, shift):
    x = np.maximum(km, 0.01)
    return scale * (x + shift) ** power * np.exp(rate * x)


def scores(model, places, decay, user, history, weights, pois):
    """Equations 1 to 3, plus the popularity bias. `weights` is by history, or history by POI."""
    g, rows = model.influence.astype(float), model.targets.astype(float)
    h, z = rows[:, : g.shape[1]], rows[:, g.shape[1] :]
    y = g[history] @ h[pois].T * f(haversine(places, history, pois), *decay)
    taste = z[pois] @ model.taste[user] if z.size and user >= 0 else 0
    return (weights.reshape(len(history), -1) * y).sum(axis=0) + taste + model.popularity[pois]


def random_places(rng, count, spread):
    """A few towns with shared doorsteps, and the awkward corners of the map."""
    towns = rng.uniform([-60, -170], [60, 170], (3, 2))
    places = towns[rng.integers(3, size=count)] + rng.normal(0, spread, (count, 2))
    places[: count // 8] = places[count // 8]
    places[-len(AWKWARD) :] = AWKWARD
    return places.clip([-90, -180], [90, 180])


def random_model(rng, places, decay, users, taste, width=32, lead=0.0):
    def vectors(rows, columns):
        sizes = rng.lognormal(-1.8, 0.6, (rows, 1))
        return (rng.normal(0, 1, (rows, columns)) * sizes).astype(np.float32)

    count = len(places)
    influence, targets = vectors(count, width), vectors(count, width * (1 + taste))
    influence[:, 0] += lead
    targets[:, 0] += lead
    offsets = rng.normal(0, 1, count).astype(np.float32)
    spots = to_split_points(to_points(*places.T))
    return Parameters(
        influence, targets, vectors(users * taste, width), offsets, spots, decay.curve()
    )


def random_histories(rng, pois, lengths):
    rows = np.repeat(np.arange(len(lengths)), lengths)
    visited = np.concatenate([rng.choice(pois, length, replace=False) for length in lengths])
    counts, times = rng.integers(1, 9, len(rows)), rng.integers(1, 10**12, len(rows))
    return Histories.from_entries(np.arange(len(lengths)), rows, visited, counts, times, times)
