"""A synthetic city of any size, with influence planted between kinds of place.

People go on outings. An outing starts in a district near home, at a place that suits the person's
taste, and may go on along `FLOWS` to one of the nearest places of the next category. Its hour and
its day of the week depend on the category of its first place.
"""

import math

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from geoie.data.catalogue import Catalogue
from geoie.data.local_time import DAY, MINUTE
from geoie.data.visits import Visits
from geoie.errors import GeoIEError
from geoie.geo.sphere import EARTH_RADIUS_KM

# A place of the key's category sends visitors on to nearby ones of the value's, never the reverse.
FLOWS = {
    "Station": "Cafe",
    "Hotel": "Museum",
    "Museum": "Bookshop",
    "Office": "Restaurant",
    "Theatre": "Bar",
    "Gym": "Market",
}
# Each category's share of the places, and how readily an outing starts at one of them.
CATEGORIES = {
    "Station": (0.04, 6.0),
    "Hotel": (0.05, 2.0),
    "Museum": (0.05, 1.0),
    "Office": (0.08, 2.0),
    "Theatre": (0.04, 2.5),
    "Gym": (0.05, 2.0),
    "Cafe": (0.16, 0.5),
    "Bookshop": (0.07, 0.5),
    "Restaurant": (0.20, 0.5),
    "Bar": (0.11, 0.5),
    "Market": (0.08, 0.5),
    "Park": (0.07, 1.0),
}
# The local hour around which outings start at each category, and its busy days, with Monday as 0.
_WORKDAYS, _WEEKEND, _NIGHTS_OUT = (0, 1, 2, 3, 4), (5, 6), (4, 5)
BUSY_TIMES = {
    "Station": (8.0, _WORKDAYS),
    "Hotel": (10.0, _WEEKEND),
    "Museum": (13.0, _WEEKEND),
    "Office": (11.0, _WORKDAYS),
    "Theatre": (19.5, _NIGHTS_OUT),
    "Gym": (17.0, _WORKDAYS),
    "Cafe": (9.5, _WEEKEND),
    "Bookshop": (15.0, _WEEKEND),
    "Restaurant": (19.0, _NIGHTS_OUT),
    "Bar": (21.5, _NIGHTS_OUT),
    "Market": (11.0, _WEEKEND),
    "Park": (14.0, _WEEKEND),
}
CENTRE = (35.0, -40.0)  # mid-Atlantic, so that nobody takes it for a real city
UTC_OFFSET_HOURS = -3  # the nautical time zone there

_COLOURS = ("Amber", "Azure", "Copper", "Coral", "Indigo", "Ivory", "Jade", "Olive", "Scarlet")
_BEASTS = ("Dragon", "Griffin", "Hydra", "Kraken", "Pegasus", "Phoenix", "Sphinx", "Unicorn")
_POIS_A_DISTRICT = 80
_DISTRICT_KM = 1.5
_RECEIVERS = 3
_GOES_ON = 0.7
_FOLLOWS_TASTE = 0.4
_ON_A_BUSY_DAY, _HOUR_DEVIATION = 0.6, 1.2
_START = np.datetime64("2024-01-01", "us").astype(np.int64)  # a Monday


def synthetic_city(
    users: int = 1000, pois: int = 1200, seed: int = 0, visits_per_user: float = 40
) -> Visits:
    """Generate a year of synthetic visits, with names, categories and times.

    Args:
        users: The number of people. Each has at least one visit.
        pois: The number of places. More make the city wider, not denser. A few may get no visits.
        seed: The same seed gives the same city.
        visits_per_user: Roughly the mean number of visits.

    Example:
        >>> len(geoie.synthetic_city(users=50, pois=80).users)
        50
    """
    if min(users, pois, visits_per_user) < 1 or seed < 0:
        raise GeoIEError(
            "A synthetic city needs at least one user, POI and visit, and a seed of 0 or more."
        )
    rng = np.random.default_rng(seed)
    city = _City(pois, rng)
    # An outing has about 1.5 stops, and a few people go out far more than the rest.
    outings = rng.lognormal(math.log(visits_per_user / 1.5) - 0.18, 0.6, users)
    user = np.repeat(np.arange(users, dtype=np.int32), np.maximum(outings.round(), 1).astype(int))
    poi = city.first_stops(user, users)
    time = _start_times(city.category[poi], rng)
    stops = [(user, poi, time)]
    while len(user):
        poi = city.receivers[poi, rng.integers(_RECEIVERS, size=len(poi))]
        goes_on = (poi >= 0) & (rng.random(len(poi)) < _GOES_ON)
        user, poi, time = user[goes_on], poi[goes_on], time[goes_on]
        time = time + rng.integers(20, 120, len(user)) * MINUTE
        stops.append((user, poi, time))
    user, poi, time = map(np.concatenate, zip(*stops, strict=True))
    rows = pl.DataFrame({"user": user, "time": time, "poi": poi}).sort("user", "time", "poi")
    return Visits(
        _ids("user", users),
        city.catalogue(),
        user=rows["user"].to_numpy(writable=True),
        poi=rows["poi"].to_numpy(writable=True),
        count=np.ones(rows.height, np.float32),
        time=rows["time"].to_numpy(writable=True),
    )


def _start_times(categories: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw the UTC time of each outing, given the category of its first place."""
    hours, busy_days = zip(*(BUSY_TIMES[name] for name in CATEGORIES), strict=True)
    weeks, weekdays = np.divmod(rng.integers(52 * 7, size=len(categories)), 7)
    choices = np.array([np.resize(days, 10) for days in busy_days])
    busy = choices[categories, rng.integers(10, size=len(categories))]
    weekdays = np.where(rng.random(len(categories)) < _ON_A_BUSY_DAY, busy, weekdays)
    minutes = 60 * rng.normal(np.array(hours)[categories] - UTC_OFFSET_HOURS, _HOUR_DEVIATION)
    return _START + (7 * weeks + weekdays) * DAY + minutes.astype(np.int64) * MINUTE


class _City:
    """Places scattered around the centres of a square grid of districts."""

    def __init__(self, pois: int, rng: np.random.Generator) -> None:
        self.rng = rng
        self.side = max(round(math.sqrt(pois / _POIS_A_DISTRICT)), 1)
        self.district = rng.integers(self.side**2, size=pois)
        grid = np.stack(np.divmod(np.arange(self.side**2), self.side), axis=1)
        centres = grid - (self.side - 1) / 2 + rng.normal(0, 0.2, grid.shape)
        self.km = _DISTRICT_KM * (centres[self.district] + rng.normal(0, 0.25, (pois, 2)))
        shares, readiness = np.array(list(CATEGORIES.values())).T
        self.category = rng.choice(len(CATEGORIES), pois, p=shares)
        self.appeal = readiness[self.category] * rng.lognormal(0, 0.7, pois)
        self.receivers = self._receivers()

    def _receivers(self) -> np.ndarray:
        """Return the POIs to which each POI sends visitors, padded with -1."""
        receivers = np.full((len(self.km), _RECEIVERS), -1, np.int32)
        for flow in FLOWS.items():
            senders, targets = (
                np.flatnonzero(self.category == list(CATEGORIES).index(name)) for name in flow
            )
            if len(senders) and len(targets):
                nearest = KDTree(self.km[targets]).query(self.km[senders], _RECEIVERS)[1]
                receivers[senders] = np.append(targets, -1)[nearest]
        return receivers

    def first_stops(self, user: np.ndarray, users: int) -> np.ndarray:
        """Draw each outing's first POI by appeal, in a district and maybe a liked category."""
        rng, kinds = self.rng, len(CATEGORIES)
        home = rng.integers(self.side, size=(users, 2), dtype=np.int32)
        liked = rng.integers(kinds, size=(users, 2), dtype=np.int32)
        cell = home[user] + rng.laplace(0, 0.4, (len(user), 2)).round().astype(np.int32)
        district = cell.clip(0, self.side - 1) @ np.array([self.side, 1])
        by_taste = rng.random(len(user)) < _FOLLOWS_TASTE
        low = district * kinds + by_taste * liked[user, rng.integers(2, size=len(user))]
        high = low + np.where(by_taste, 1, kinds)

        # Sorted by district and category, each choice is a point in a span of cumulative appeal.
        groups = self.district * kinds + self.category
        order = np.argsort(groups, kind="stable").astype(np.int32)
        cumulative = np.cumsum(self.appeal[order])
        edges = np.cumsum(np.bincount(groups + 1, self.appeal, self.side**2 * kinds + 1))
        points = rng.uniform(edges[low], edges[high])
        return order[np.searchsorted(cumulative, points).clip(max=len(order) - 1)]

    def catalogue(self) -> Catalogue:
        count = len(self.km)
        north, east = np.degrees(self.km / EARTH_RADIUS_KM).T
        category = pl.Series(list(CATEGORIES)).gather(self.category)
        colour, beast = (
            pl.Series(words).gather(self.rng.integers(len(words), size=count))
            for words in (_COLOURS, _BEASTS)
        )
        columns = {
            "poi": _ids("poi", count),
            "lat": (CENTRE[0] + north).round(6),
            "lon": (CENTRE[1] + east / math.cos(math.radians(CENTRE[0]))).round(6),
            "name": colour + " " + beast + " " + category,
            "category": category,
        }
        return Catalogue(pl.DataFrame(columns), declared=True)


def _ids(name: str, count: int) -> pl.Series:
    """Return ids such as u007, padded with zeros so that they sort as their numbers do."""
    numbers = pl.int_range(count, eager=True).cast(pl.String).str.zfill(len(str(count - 1)))
    return (name[0] + numbers).alias(name)
