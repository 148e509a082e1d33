"""Sampling negatives: popular POIs, mostly from around the user's history.

A draw picks a visited POI (the *anchor*) and a neighbourhood size, and then a POI from that
neighbourhood by popularity. A neighbourhood is an aligned run of the spatial tree's order, so no
neighbour lists are needed and each draw's probability is known exactly.
"""

from typing import NamedTuple, Self

import numpy as np

from geoie.geo.tree import SpatialTree
from geoie.runtime.compiling import inline, subroutine
from geoie.runtime.random import random_int

# Neighbourhoods of 2**bits POIs. The last is the whole catalogue.
NEIGHBOURHOOD_BITS = (6, 9, 12, 31)
POPULARITY_POWER = 0.75


class NegativeSampler(NamedTuple):
    """A unigram table, as in word2vec, over positions in the spatial tree's order."""

    table: np.ndarray  # each position, repeated in proportion to its sampling weight
    starts: np.ndarray  # where each position begins in `table`, and one past the end
    order: np.ndarray  # the POI at each position
    positions: np.ndarray  # the position of each POI

    @classmethod
    def of(cls, tree: SpatialTree, visitors: np.ndarray) -> Self:
        repeats = np.round(visitors[tree.order] ** POPULARITY_POWER).astype(np.int64)
        table = np.repeat(np.arange(len(repeats), dtype=np.int32), repeats)
        return cls(table, np.concatenate([[0], np.cumsum(repeats)]), tree.order, tree.positions)


@inline
def _neighbourhood(sampler: NegativeSampler, i: int, bits: int) -> tuple[int, int]:
    """Return the start and the length in `table` of the neighbourhood of position i."""
    begin = i >> bits << bits
    first = sampler.starts[begin]
    return first, sampler.starts[min(begin + (1 << bits), len(sampler.order))] - first


@inline
def draw(
    sampler: NegativeSampler, anchor: int, bits: int, state: np.uint64
) -> tuple[np.uint64, np.int64]:
    """Draw a position from the neighbourhood of the position `anchor`, which must have visitors."""
    first, count = _neighbourhood(sampler, anchor, bits)
    state, entry = random_int(state, count)
    return state, np.int64(sampler.table[first + entry])


@subroutine
def draw_probability(sampler: NegativeSampler, anchors: np.ndarray, i: int) -> float:
    """Return the probability that one draw gives position i, over all anchors and sizes."""
    small = medium = large = np.int32(0)
    for index in range(len(anchors)):
        apart = np.int32(anchors[index] ^ i)
        small = np.int32(small + (apart < 1 << NEIGHBOURHOOD_BITS[0]))
        medium = np.int32(medium + (apart < 1 << NEIGHBOURHOOD_BITS[1]))
        large = np.int32(large + (apart < 1 << NEIGHBOURHOOD_BITS[2]))
    per_entry = (
        small / _neighbourhood(sampler, i, NEIGHBOURHOOD_BITS[0])[1]
        + medium / _neighbourhood(sampler, i, NEIGHBOURHOOD_BITS[1])[1]
        + large / _neighbourhood(sampler, i, NEIGHBOURHOOD_BITS[2])[1]
    ) / len(anchors) + 1 / len(sampler.table)
    repeats = sampler.starts[i + 1] - sampler.starts[i]
    return per_entry * repeats / len(NEIGHBOURHOOD_BITS)
