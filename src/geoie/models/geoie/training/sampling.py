"""Drawing negatives: popular POIs, mostly from around a history.

A draw picks a visited POI and a neighbourhood size, then a POI from that neighbourhood by
popularity. Neighbourhoods are aligned runs of the spatial order, so no lists of neighbours are
needed, and each draw's chance is known exactly.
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
    tickets: np.ndarray  # places in the spatial order, each repeated by its popularity
    first_tickets: np.ndarray  # for each place, and one past the end
    order: np.ndarray
    places: np.ndarray

    @classmethod
    def of(cls, tree: SpatialTree, visitors: np.ndarray) -> Self:
        held = np.round(visitors[tree.order] ** POPULARITY_POWER).astype(np.int64)
        tickets = np.repeat(np.arange(len(held), dtype=np.int32), held)
        return cls(tickets, np.concatenate([[0], np.cumsum(held)]), tree.order, tree.places)


@inline
def _tickets_around(sampler: NegativeSampler, place: int, bits: int) -> tuple[int, int]:
    begin = place >> bits << bits
    first = sampler.first_tickets[begin]
    return first, sampler.first_tickets[min(begin + (1 << bits), len(sampler.order))] - first


@inline
def draw(
    sampler: NegativeSampler, anchor: int, bits: int, state: np.uint64
) -> tuple[np.uint64, np.int64]:
    """A place from the neighbourhood of the place `anchor`, which must have had visitors."""
    first, count = _tickets_around(sampler, anchor, bits)
    state, ticket = random_int(state, count)
    return state, np.int64(sampler.tickets[first + ticket])


@subroutine
def chance(sampler: NegativeSampler, anchors: np.ndarray, place: int) -> float:
    """That a draw gives this place, if each anchor and each neighbourhood size is as likely."""
    small = medium = large = np.int32(0)
    for index in range(len(anchors)):
        apart = np.int32(anchors[index] ^ place)
        small = np.int32(small + (apart < 1 << NEIGHBOURHOOD_BITS[0]))
        medium = np.int32(medium + (apart < 1 << NEIGHBOURHOOD_BITS[1]))
        large = np.int32(large + (apart < 1 << NEIGHBOURHOOD_BITS[2]))
    per_ticket = (
        small / _tickets_around(sampler, place, NEIGHBOURHOOD_BITS[0])[1]
        + medium / _tickets_around(sampler, place, NEIGHBOURHOOD_BITS[1])[1]
        + large / _tickets_around(sampler, place, NEIGHBOURHOOD_BITS[2])[1]
    ) / len(anchors) + 1 / len(sampler.tickets)
    held = sampler.first_tickets[place + 1] - sampler.first_tickets[place]
    return per_ticket * held / len(NEIGHBOURHOOD_BITS)
