"""Partitioning users into regions by where they live, and finding the POIs that regions share."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from geoie.data.catalogue import Catalogue
from geoie.data.events import Events
from geoie.data.histories import Histories
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.training.epoch import MAX_SOURCES, MAX_TARGETS
from geoie.recommending.world import World

HOME_SAMPLES = 5
# The fixed cost of a training block, in units of the cost of one source.
BLOCK_OVERHEAD = 24
# A region also holds a *halo* of POIs that its users have not visited, to draw as negatives. The
# halo is each run of 2**HALO_BITS POIs in the spatial order that has at least HALO_PAIRS / regions
# of the region's user-POI pairs.
HALO_BITS, HALO_PAIRS = 6, 32


class WorldArrays(NamedTuple):
    """The part of the whole world that a worker needs in order to cut out its region."""

    histories: Histories
    lat: np.ndarray
    lon: np.ndarray
    positions: np.ndarray  # in the spatial order
    visitors: np.ndarray


def partition_users(histories: Histories, tree: SpatialTree, regions: int) -> list[np.ndarray]:
    """Split the users into regions of equal work, each a stretch of the spatial order of homes."""
    users = np.flatnonzero(histories.lengths)
    lengths = histories.lengths[users]
    steps = (np.arange(HOME_SAMPLES) + 0.5) / HOME_SAMPLES
    sampled = histories.starts[users, None] + (lengths[:, None] * steps).astype(np.int64)
    order = np.argsort(np.median(tree.positions[histories.pois[sampled]], axis=1), kind="stable")
    blocks = -(-lengths // MAX_TARGETS)
    work = np.cumsum((blocks * (np.minimum(lengths, MAX_SOURCES) + BLOCK_OVERHEAD))[order])
    cuts = np.searchsorted(work, work[-1] * np.arange(1, regions) / regions)
    return [np.sort(rows) for rows in np.split(users[order], cuts) if len(rows)]


@dataclass(frozen=True, repr=False)
class Region:
    """Some users and the POIs in and around their histories, renumbered as a world of their own."""

    users: np.ndarray  # their rows in the whole world
    pois: np.ndarray
    world: World

    @classmethod
    def of(cls, arrays: WorldArrays, users: np.ndarray, regions: int) -> Self:
        selected, runs = arrays.histories.take(users), arrays.positions >> HALO_BITS
        visitors = selected.visitors(len(runs))
        around = np.bincount(runs, visitors)[runs] >= HALO_PAIRS / regions
        held = (visitors > 0) | (around & (arrays.visitors > 0))
        pois = np.flatnonzero(held)
        histories = selected._replace(
            users=np.arange(len(users), dtype=np.int32),
            pois=(np.cumsum(held, dtype=np.int32) - 1)[selected.pois],
        )
        catalogue = Catalogue(pl.DataFrame({"lat": arrays.lat[pois], "lon": arrays.lon[pois]}))
        world = World(pl.Series(users), catalogue, histories, Events.empty(len(users)))
        return cls(users, pois, world)


@dataclass(frozen=True, repr=False)
class SharedPois:
    """The POIs of one region that other regions hold too."""

    rows: np.ndarray  # in the region
    weights: np.ndarray  # what this region's change to each of them counts for
    common: list[np.ndarray]  # for each region, this one included: which of `rows` it holds
    first: np.ndarray  # whether this is the first region that visits the POI

    @classmethod
    def of(cls, number: int, pois: list[np.ndarray], visitors: list[np.ndarray]) -> Self:
        """Find those of region `number`, given every region's POIs and their visitors there."""
        mine = pois[number]
        total, squares, holders = np.zeros((3, len(mine)))
        held, first = [], visitors[number] > 0
        for other, (selected, counts) in enumerate(zip(pois, visitors, strict=True)):
            _, here, there = np.intersect1d(mine, selected, assume_unique=True, return_indices=True)
            held.append(here)
            holders[here] += 1
            if other < number:
                first[here] &= counts[there] == 0
            total[here] += counts[there]
            squares[here] += counts[there].astype(np.float64) ** 2
        rows = np.flatnonzero(holders > 1)
        common = [np.searchsorted(rows, here[holders[here] > 1]) for here in held]
        # Regions correct the same error independently, so the sum of their changes overshoots and
        # the mean falls short. This weight lies between, by how evenly they share the visitors.
        weights = np.sqrt(squares[rows]) / total[rows]
        return cls(rows, weights.astype(np.float32), common, first[rows])
