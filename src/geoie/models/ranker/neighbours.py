"""User-based collaborative filtering: the *neighbours* who share POIs with one person.

No similarities are stored between users or between POIs. They are found for each request.
"""

from typing import NamedTuple, Self

import numpy as np

from geoie.core.filters import PoiFilter, allows
from geoie.core.top_k import NO_POI, heap_clear, heap_pop_all, heap_push
from geoie.data.histories import Histories
from geoie.models.ranker.anchors import Anchors
from geoie.models.ranker.feature_names import SIMILARITIES, TREE_SIMILARITIES
from geoie.models.ranker.settings import Limits
from geoie.models.ranker.visitor_index import DAY, VISITORS, VisitorIndex, has_times
from geoie.runtime.compiling import subroutine
from geoie.runtime.simd import WIDTH, aligned_zeros, load, masked, splat, store

# Shared visitors are counted for this many anchors, which have one bit each in a neighbour's mask.
COUNTED_ANCHORS = 64
# This many of the most similar neighbours propose candidates, from up to so many POIs each.
PROPOSERS, MAX_PROPOSALS_EACH = 48, 512
# The similarities of one neighbour fill one SIMD vector, so that they can be summed together.
_NAMES = [*SIMILARITIES, *TREE_SIMILARITIES]
SIMILARITY_ROW = np.dtype({"names": _NAMES, "formats": ["f4"] * len(_NAMES), "itemsize": 4 * WIDTH})


class Neighbours(NamedTuple):
    """One thread's buffers. Each neighbour gets a slot, and slot 0 stands for all other users."""

    anchors: Anchors
    slots: np.ndarray  # for each user
    users: np.ndarray  # for each slot
    masks: np.ndarray  # for each slot: a bit for each anchor that the neighbour has visited
    vectors: np.ndarray  # (2 + slots, WIDTH): the memory of the next three, as floats
    totals: np.ndarray  # one SIMILARITY_ROW: the sum over all neighbours
    visitor_shares: np.ndarray  # one SIMILARITY_ROW: the result of `sum_over_visitors`
    similarities: np.ndarray  # a SIMILARITY_ROW for each slot
    next_discoveries: np.ndarray  # for each POI: the feature next_discovery
    votes: np.ndarray  # for each POI
    voted: np.ndarray  # the POIs that have votes
    proposers: np.ndarray
    heap: np.ndarray
    heap_scores: np.ndarray

    @classmethod
    def allocate(cls, users: int, pois: int, limits: Limits) -> Self:
        slots = min(users, limits.anchors * limits.visitors) + 1
        vectors = aligned_zeros(2 + slots, WIDTH)
        records = vectors.view(SIMILARITY_ROW).ravel()
        return cls(
            anchors=Anchors.allocate(limits.anchors),
            slots=np.zeros(users, np.int32),
            users=np.zeros(slots, np.int32),
            masks=np.zeros(slots, np.int64),
            vectors=vectors,
            totals=records[:1],
            visitor_shares=records[1:2],
            similarities=records[2:],
            next_discoveries=np.zeros(pois, np.float32),
            votes=np.zeros(pois, np.float32),
            voted=np.zeros(PROPOSERS * MAX_PROPOSALS_EACH, np.int32),
            proposers=np.zeros(PROPOSERS, np.int32),
            heap=np.zeros(max(PROPOSERS, limits.from_neighbours), np.int64),
            heap_scores=np.zeros(max(PROPOSERS, limits.from_neighbours), np.float32),
        )


@subroutine
def find_neighbours(
    index: VisitorIndex,
    all_histories: Histories,
    histories: Histories,
    row: int,
    anchor_count: int,
    neighbours: Neighbours,
) -> int:
    """Give a slot and similarities to each other visitor of the anchors. Return the slots used."""
    anchors, used, timed = neighbours.anchors, 1, has_times(index)
    one = np.float32(1)
    # First, sum each neighbour's overlap with the anchors, under six weightings. For now the
    # fields hold these raw sums, and not yet the similarities that they are named after.
    for i in range(anchor_count):
        poi, weight = anchors.pois[i], anchors.weights[i]
        visitors = max(index.statistics[poi, VISITORS], one)
        idf, step = visitors ** np.float32(-0.3), visitors ** np.float32(-0.75)
        bit = 1 << i if i < COUNTED_ANCHORS else 0
        first_time = histories.first_times[histories.starts[row] + anchors.entries[i]]
        day = np.float32((first_time - index.end_time[0]) / DAY)
        for entry in range(index.starts[poi], index.starts[poi + 1]):
            user = index.users[entry]
            if user == histories.users[row]:
                continue
            slot = neighbours.slots[user]
            if slot == 0:
                slot, used = used, used + 1
                neighbours.slots[user], neighbours.users[slot] = slot, user
                neighbours.masks[slot] = 0
                store(neighbours.vectors, (2 + slot) * WIDTH, splat(0.0))
            neighbours.masks[slot] |= bit
            overlap = neighbours.similarities[slot]
            overlap.cosine += one
            overlap.idf_cosine_2 += idf
            overlap.random_walk += step
            overlap.weighted_cosine_2 += weight * idf
            if timed:
                square = (index.days[entry] - day) * (index.days[entry] - day)
                overlap.same_day += idf / (one + square * np.float32(100))
                overlap.same_month += idf / (one + square * np.float32(1 / 400))
                for adjacent in index.adjacent_pois[entry]:
                    if adjacent >= 0:
                        neighbours.next_discoveries[adjacent] += weight * step

    # Then normalise the overlaps by the length of the neighbour's history.
    totals = splat(0.0)
    for slot in range(1, used):
        user, it = neighbours.users[slot], neighbours.similarities[slot]
        length = np.float32(all_histories.starts[user + 1] - all_histories.starts[user])
        root, shared = one / np.sqrt(length), it.cosine
        cosine = shared * root / np.sqrt(np.float32(anchor_count))
        idf_cosine = it.idf_cosine_2 * root
        it.cosine, it.cosine_2, it.cosine_4 = cosine, cosine**2, cosine**4
        it.idf_cosine_2, it.idf_cosine_4 = idf_cosine**2, idf_cosine**4
        it.random_walk = it.random_walk * root * np.sqrt(root)
        it.weighted_cosine_2 = it.weighted_cosine_2**2 / length
        it.containment_2 = shared**2 / (length + 5) ** 2
        it.same_day, it.same_month = it.same_day**2 * root, it.same_month**2 / length
        it.any_overlap = one
        totals = totals + load(neighbours.vectors, (2 + slot) * WIDTH)
    store(neighbours.vectors, 0, totals)
    return used


@subroutine
def sum_over_visitors(
    index: VisitorIndex, neighbours: Neighbours, poi: int
) -> tuple[np.float32, float]:
    """Set `visitor_shares` and the anchors' `shared_visitors` from the visitors of `poi`.

    Return the highest cosine among them, and how many visitors each sampled one stands for.
    """
    sums = first = second = third = fourth = splat(0.0)
    one, max_cosine = splat(1.0), np.float32(0)
    for user in index.users[index.starts[poi] : index.starts[poi + 1]]:
        slot = neighbours.slots[user]
        mask = neighbours.masks[slot]
        sums = sums + load(neighbours.vectors, (2 + slot) * WIDTH)
        max_cosine = max(max_cosine, neighbours.similarities[slot].cosine)
        first, second = first + masked(mask, one), second + masked(mask >> 16, one)
        third, fourth = third + masked(mask >> 32, one), fourth + masked(mask >> 48, one)
    scale = index.statistics[poi, VISITORS] / max(index.starts[poi + 1] - index.starts[poi], 1)
    shared = neighbours.anchors.shared_visitors
    store(shared, 0, first * scale)
    store(shared, WIDTH, second * scale)
    store(shared, 2 * WIDTH, third * scale)
    store(shared, 3 * WIDTH, fourth * scale)
    store(neighbours.vectors, WIDTH, sums * scale / (load(neighbours.vectors, 0) + 1e-12))
    return max_cosine, scale


@subroutine
def reset_neighbours(
    index: VisitorIndex, anchor_count: int, used: int, neighbours: Neighbours
) -> None:
    """Clear what `find_neighbours` wrote, so that the buffers can serve the next person."""
    for user in neighbours.users[1:used]:
        neighbours.slots[user] = 0
    if has_times(index):
        for poi in neighbours.anchors.pois[:anchor_count]:
            for entry in range(index.starts[poi], index.starts[poi + 1]):
                for adjacent in index.adjacent_pois[entry]:
                    neighbours.next_discoveries[max(adjacent, 0)] = 0


@subroutine
def propose_candidates(
    all_histories: Histories,
    row: int,
    visited: np.ndarray,
    poi_filter: PoiFilter,
    used: int,
    neighbours: Neighbours,
    candidates: np.ndarray,
    given: int,
) -> None:
    """Fill `candidates[given:]` with other allowed POIs that the closest neighbours vote for."""
    heap, votes, voted = neighbours.heap[:PROPOSERS], neighbours.votes, 0
    heap_clear(heap)
    for slot in range(1, used):
        similarity = neighbours.similarities[slot]
        heap_push(heap, slot, similarity.idf_cosine_2 + similarity.same_day)
    heap_pop_all(heap, neighbours.proposers, neighbours.heap_scores)
    for rank, slot in enumerate(neighbours.proposers):
        if slot != NO_POI:
            user = neighbours.users[slot]
            start, end = all_histories.starts[user], all_histories.starts[user + 1]
            for poi in all_histories.pois[start : min(end, start + MAX_PROPOSALS_EACH)]:
                neighbours.voted[voted] = poi
                voted += votes[poi] == 0
                votes[poi] += neighbours.heap_scores[rank] + np.float32(1e-20)
    for poi in candidates[:given]:
        if poi != NO_POI:
            votes[poi] = 0
    heap, threshold = neighbours.heap[: len(candidates) - given], np.float32(1e-30)
    heap_clear(heap)
    for poi in neighbours.voted[:voted]:
        if votes[poi] >= threshold and allows(poi_filter, row, visited, poi):
            threshold = max(threshold, heap_push(heap, poi, votes[poi]))
        votes[poi] = 0
    heap_pop_all(heap, candidates[given:], neighbours.heap_scores)
