"""Dividing people by where they live, and what each such region keeps while GeoIE trains."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from geoie.data.catalogue import Catalogue
from geoie.data.histories import Histories
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.training.epoch import MOST_SOURCES, MOST_TARGETS
from geoie.recommending.world import World

HOME_SAMPLES = 5
# What a block costs besides its sources, in sources.
BLOCK_OVERHEAD = 24
# A region also holds the POIs around those that it visits, or its people would never draw them as
# negatives: each run of 2**bits in the spatial order in which it has its share of this many pairs.
HALO_BITS, HALO_PAIRS = 6, 32


class Atlas(NamedTuple):
    """The whole world, as plain arrays."""

    histories: Histories
    lat: np.ndarray
    lon: np.ndarray
    places: np.ndarray  # in the spatial order
    visitors: np.ndarray


def divide_people(histories: Histories, tree: SpatialTree, regions: int) -> list[np.ndarray]:
    """Rows of people whose homes are one stretch of the spatial order, with equal work in each."""
    people = np.flatnonzero(histories.lengths)
    lengths = histories.lengths[people]
    steps = (np.arange(HOME_SAMPLES) + 0.5) / HOME_SAMPLES
    sampled = histories.starts[people, None] + (lengths[:, None] * steps).astype(np.int64)
    order = np.argsort(np.median(tree.places[histories.pois[sampled]], axis=1), kind="stable")
    blocks = -(-lengths // MOST_TARGETS)
    work = np.cumsum((blocks * (np.minimum(lengths, MOST_SOURCES) + BLOCK_OVERHEAD))[order])
    cuts = np.searchsorted(work, work[-1] * np.arange(1, regions) / regions)
    return [np.sort(rows) for rows in np.split(people[order], cuts) if len(rows)]


@dataclass(frozen=True, repr=False)
class Region:
    """Some people and the POIs in and around their histories, both numbered anew."""

    people: np.ndarray  # their rows in the whole world
    pois: np.ndarray
    world: World

    @classmethod
    def of(cls, atlas: Atlas, people: np.ndarray, regions: int) -> Self:
        theirs, runs = atlas.histories.take(people), atlas.places >> HALO_BITS
        visitors = theirs.visitors(len(runs))
        around = np.bincount(runs, visitors)[runs] >= HALO_PAIRS / regions
        held = (visitors > 0) | (around & (atlas.visitors > 0))
        pois = np.flatnonzero(held)
        histories = theirs._replace(
            users=np.arange(len(people), dtype=np.int32),
            pois=(np.cumsum(held, dtype=np.int32) - 1)[theirs.pois],
        )
        catalogue = Catalogue(pl.DataFrame({"lat": atlas.lat[pois], "lon": atlas.lon[pois]}))
        closed = np.zeros(len(pois), np.bool_)
        return cls(people, pois, World(pl.Series(people), catalogue, histories, closed))


@dataclass(frozen=True, repr=False)
class Border:
    """The POIs of one region that other regions hold too."""

    rows: np.ndarray  # in the region
    weights: np.ndarray  # what this region's change to each of them counts for
    common: list[np.ndarray]  # for each region, this one included: which of `rows` it holds
    first: np.ndarray  # whether this is the first region that visits the POI

    @classmethod
    def of(cls, number: int, pois: list[np.ndarray], visitors: list[np.ndarray]) -> Self:
        """From every region's POIs, and their visitors there."""
        mine = pois[number]
        total, squares, holders = np.zeros((3, len(mine)))
        held, first = [], visitors[number] > 0
        for other, (theirs, counts) in enumerate(zip(pois, visitors, strict=True)):
            _, here, there = np.intersect1d(mine, theirs, assume_unique=True, return_indices=True)
            held.append(here)
            holders[here] += 1
            if other < number:
                first[here] &= counts[there] == 0
            total[here] += counts[there]
            squares[here] += counts[there].astype(np.float64) ** 2
        rows = np.flatnonzero(holders > 1)
        common = [np.searchsorted(rows, here[holders[here] > 1]) for here in held]
        # Regions mend the same error unaware of each other, so their plain sum overshoots, and
        # their mean falls short. This lies between, by how evenly they share the POI's visitors.
        weights = np.sqrt(squares[rows]) / total[rows]
        return cls(rows, weights.astype(np.float32), common, first[rows])
