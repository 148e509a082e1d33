"""The people who share POIs with one person, and the POIs that they propose.

Nothing is stored between POIs or between users: it is all found from the visits when asked.
"""

from typing import NamedTuple

import numpy as np

from geoie.core.filters import PoiFilter, allows
from geoie.core.top_k import NO_POI, heap_clear, heap_pop_all, heap_push
from geoie.data.histories import Histories
from geoie.models.geoie.kernels import LINE, WEIGHT, lay_out
from geoie.models.ranker.visitor_index import DAY, MOST_VISITORS, VisitorIndex
from geoie.runtime.compiling import subroutine
from geoie.runtime.simd import WIDTH, aligned_zeros, load, splat, store

# The POIs of a history that count most. The first MARKED have a bit each in a neighbour's mask.
ANCHORS, MARKED = 192, 64
PROPOSERS, MOST_PROPOSALS_EACH = 48, 512
LIKENESSES = (
    "cosine",
    "cosine_2",
    "cosine_4",
    "rare_2",
    "rare_4",
    "walk",
    "emphasised_2",
    "contained_2",
    "together",
    "same_season",
    "anyone",
)
RARE_2, TOGETHER = LIKENESSES.index("rare_2"), LIKENESSES.index("together")
KINDS = len(LIKENESSES)


class Neighbours(NamedTuple):
    """One thread's memory of the person in hand. Slot 0 stands for all strangers."""

    anchors: np.ndarray
    anchor_entries: np.ndarray
    line: np.ndarray
    slots: np.ndarray  # by user
    members: np.ndarray  # by slot
    likeness: np.ndarray  # by slot: a lane for each of LIKENESSES
    masks: np.ndarray  # by slot
    totals: np.ndarray  # of `likeness`
    votes: np.ndarray  # by POI
    sequels: np.ndarray  # by POI: how often it was found on the same day as an anchor
    touched: np.ndarray
    heap: np.ndarray
    heap_scores: np.ndarray
    proposers: np.ndarray

    @classmethod
    def sized(cls, users: int, pois: int) -> "Neighbours":
        slots = min(users, ANCHORS * MOST_VISITORS) + 1
        return cls(
            np.zeros(ANCHORS, np.int32),
            np.zeros(ANCHORS, np.int32),
            aligned_zeros(LINE, ANCHORS),
            np.zeros(users, np.int32),
            np.zeros(slots, np.int32),
            aligned_zeros(slots, WIDTH),
            np.zeros(slots, np.int64),
            np.zeros(WIDTH, np.float32),
            np.zeros(pois, np.float32),
            np.zeros(pois, np.float32),
            np.zeros(PROPOSERS * MOST_PROPOSALS_EACH, np.int32),
            np.zeros(ANCHORS, np.int64),
            np.zeros(ANCHORS, np.float32),
            np.zeros(PROPOSERS, np.int32),
        )


@subroutine
def choose_anchors(
    histories: Histories, weights: np.ndarray, row: int, spots: np.ndarray, circle: Neighbours
) -> int:
    start, end = histories.starts[row], histories.starts[row + 1]
    count = min(end - start, ANCHORS)
    heap_clear(circle.heap[:count])
    for entry in range(start, end):
        heap_push(circle.heap[:count], entry - start, weights[entry])
    heap_pop_all(circle.heap[:count], circle.anchor_entries, circle.heap_scores)
    whole = 0.0
    for place in range(count):
        whole += circle.heap_scores[place]
    for place in range(count):
        circle.anchors[place] = histories.pois[start + circle.anchor_entries[place]]
        circle.line[WEIGHT, place] = circle.heap_scores[place] / whole
    lay_out(spots, circle.anchors[:count], circle.line)
    return count


@subroutine
def meet(
    crowd: VisitorIndex,
    others: Histories,
    histories: Histories,
    row: int,
    anchors: int,
    circle: Neighbours,
) -> int:
    """Find the neighbours, leaving out the person themselves. Returns the slots in use."""
    used, alike, timed = 1, circle.likeness, crowd.epoch[0] != 0
    one = np.float32(1)
    for place in range(anchors):
        poi, entry = circle.anchors[place], histories.starts[row] + circle.anchor_entries[place]
        visitors, weight = max(crowd.traits[poi, 0], one), circle.line[WEIGHT, place]
        rarity, step = visitors ** np.float32(-0.3), visitors ** np.float32(-0.75)
        bit = 1 << place if place < MARKED else 0
        day = np.float32((histories.first_times[entry] - crowd.epoch[0]) / DAY)
        for at in range(crowd.starts[poi], crowd.starts[poi + 1]):
            user = crowd.users[at]
            if user == histories.users[row]:
                continue
            slot = circle.slots[user]
            if slot == 0:
                slot, used = used, used + 1
                circle.slots[user], circle.members[slot], circle.masks[slot] = slot, user, 0
                store(alike, slot * WIDTH, splat(0.0))
            circle.masks[slot] |= bit
            alike[slot, 0] += one
            alike[slot, 1] += rarity
            alike[slot, 2] += step
            alike[slot, 3] += weight * rarity
            if timed:
                gap = (crowd.days[at] - day) * (crowd.days[at] - day)
                alike[slot, 4] += rarity / (one + gap * np.float32(100))
                alike[slot, 5] += rarity / (one + gap * np.float32(1 / 400))
                for other in crowd.companions[at]:
                    if other >= 0:
                        circle.sequels[other] += weight * step

    totals = splat(0.0)
    for slot in range(1, used):
        user = circle.members[slot]
        length = np.float32(others.starts[user + 1] - others.starts[user])
        root, own = one / np.sqrt(length), alike[slot]
        shared, rare, walk, emphasised, together, season = (
            own[0],
            own[1],
            own[2],
            own[3],
            own[4],
            own[5],
        )
        cosine, rare = shared * root / np.sqrt(np.float32(anchors)), rare * root
        own[0], own[1], own[2] = cosine, cosine * cosine, cosine * cosine * cosine * cosine
        own[3], own[4] = rare * rare, rare * rare * rare * rare
        own[5], own[6] = walk * root * np.sqrt(root), emphasised * emphasised / length
        own[7] = shared * shared / ((length + 5) * (length + 5))
        own[8], own[9], own[10] = together * together * root, season * season / length, one
        totals = totals + load(alike, slot * WIDTH)
    store(circle.totals, 0, totals)
    return used


@subroutine
def part(crowd: VisitorIndex, anchors: int, used: int, circle: Neighbours) -> None:
    """Undo `meet`."""
    for user in circle.members[1:used]:
        circle.slots[user] = 0
    if crowd.epoch[0] != 0:
        for poi in circle.anchors[:anchors]:
            for at in range(crowd.starts[poi], crowd.starts[poi + 1]):
                for other in crowd.companions[at]:
                    circle.sequels[max(other, 0)] = 0


@subroutine
def propose(
    others: Histories,
    visited: np.ndarray,
    poi_filter: PoiFilter,
    used: int,
    circle: Neighbours,
    taken: np.ndarray,
    proposals: np.ndarray,
) -> None:
    """Fill `proposals` with the admitted POIs that the closest neighbours know, but for `taken`."""
    heap, votes, touched = circle.heap[:PROPOSERS], circle.votes, 0
    heap_clear(heap)
    for slot in range(1, used):
        heap_push(heap, slot, circle.likeness[slot, RARE_2] + circle.likeness[slot, TOGETHER])
    heap_pop_all(heap, circle.proposers, circle.heap_scores)
    for place, slot in enumerate(circle.proposers):
        if slot != NO_POI:
            start, end = (
                others.starts[circle.members[slot]],
                others.starts[circle.members[slot] + 1],
            )
            for poi in others.pois[start : min(end, start + MOST_PROPOSALS_EACH)]:
                circle.touched[touched] = poi
                touched += votes[poi] == 0
                votes[poi] += circle.heap_scores[place] + np.float32(1e-20)
    for poi in taken:
        if poi != NO_POI:
            votes[poi] = 0
    heap, bar = circle.heap[: len(proposals)], np.float32(1e-30)
    heap_clear(heap)
    for poi in circle.touched[:touched]:
        if votes[poi] >= bar and allows(poi_filter, visited, poi):
            bar = max(bar, heap_push(heap, poi, votes[poi]))
        votes[poi] = 0
    heap_pop_all(heap, proposals, circle.heap_scores)
