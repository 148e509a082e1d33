"""Small data, and the slow, obvious pieces from which the tests restate each method."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from geoie.data.visits import Visits

START = datetime(2024, 3, 1, tzinfo=UTC)


def visits_of(pairs, places, hours=None):
    """From (user, POI) pairs, an hour apart unless stated, and each POI's (lat, lon)."""
    hours = range(len(pairs)) if hours is None else hours
    rows = pl.DataFrame(pairs, ["user", "poi"], orient="row")
    rows = rows.with_columns(time=pl.Series([START + timedelta(hours=float(h)) for h in hours]))
    table = [(poi, float(lat), float(lon)) for poi, (lat, lon) in places.items()]
    return Visits.from_clean(rows, pl.DataFrame(table, ["poi", "lat", "lon"], orient="row"))


def town(users=12, pois=20, visits=150, centre=(48.0, 11.0), spread=0.02, seed=0):
    """Random visits with repeats, over five days. Nobody visits the last POI."""
    rng = np.random.default_rng(seed)
    lat, lon = rng.normal(centre, spread, (pois, 2)).T
    positions = zip(lat.clip(-90, 90), (lon + 180) % 360 - 180, strict=True)
    places = {f"p{poi:03}": position for poi, position in enumerate(positions)}
    chosen = ((pois - 1) * rng.random(visits) ** 2).astype(int)
    pairs = [(f"u{row % users:03}", f"p{poi:03}") for row, poi in enumerate(chosen)]
    return visits_of(pairs, places, rng.uniform(0, 120, visits))


def counts(visits):
    matrix = np.zeros((len(visits.users), len(visits.catalogue)))
    np.add.at(matrix, (visits.user, visits.poi), visits.count)
    return matrix


def haversine(lat, lon, other_lat, other_lon):
    a, b, turn = np.radians(lat), np.radians(other_lat), np.radians(other_lon - lon)
    half = np.sin((b - a) / 2) ** 2 + np.cos(a) * np.cos(b) * np.sin(turn / 2) ** 2
    return 2 * 6371 * np.arcsin(np.sqrt(np.minimum(half, 1)))


def distances(visits):
    lat, lon = visits.catalogue.lat, visits.catalogue.lon
    return haversine(lat[:, None], lon[:, None], lat, lon)


def sigmoid(value):
    return 1 / (1 + np.exp(-value))


def scores(model):
    return model.score(model.world.histories)


def bare_scores(model, pois):
    """Each POI's score for somebody new who has visited these."""
    ids = model.world.catalogue.ids
    listed = model.recommend(visited=ids.gather(pois).to_list(), k=len(ids), include_visited=True)
    return listed.sort("poi")["score"].to_numpy()


class Dice:
    """SplitMix64, to throw the same numbers as a kernel."""

    STEP = 0x9E3779B97F4A7C15

    def __init__(self, seed, index):
        self.state = self.mix(self.mix(int(seed) + self.STEP) + int(index))

    @staticmethod
    def mix(value):
        value %= 2**64
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
        return value ^ value >> 31

    def bits(self):
        self.state += self.STEP
        return self.mix(self.state)

    def below(self, bound):
        return (self.bits() >> 32) * bound >> 32

    def uniform(self):
        return (self.bits() >> 11) / 2**53
