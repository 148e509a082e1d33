"""What the second stage learns from: people's candidates, with their latest POIs hidden."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from geoie.data.histories import Histories
from geoie.models.geoie.fitted import Fitted
from geoie.models.ranker.candidates import PEOPLE_AT_ONCE, FirstStage
from geoie.models.ranker.crowd import Crowd
from geoie.recommending.holding_out import hold_out
from geoie.recommending.quality import hits
from geoie.recommending.top import NO_POI
from geoie.recommending.world import World
from geoie.runtime.threads import slices

HELD_SHARE, LATEST_SHARE = 0.15, 0.1
MOST_LISTS = 24_000
CHECKED_ONE_IN = 6
# The share of misses kept, where a list is for learning. A softmax ranks the same without the rest.
KEPT_MISSES = 0.4

# As `threads.spread`: a result for each item, in order. The function holds the data.
MapBlocks = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


class Examples(NamedTuple):
    """Lists that hold a hidden POI, one after another."""

    features: np.ndarray  # a row a candidate
    hit: np.ndarray
    sizes: np.ndarray  # one a list
    checked: np.ndarray  # whether the list is kept from the trees, to check them

    @classmethod
    def joined(cls, parts: Iterable["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def where(self, lists: np.ndarray) -> "Examples":
        rows = np.repeat(lists, self.sizes)
        return Examples(self.features[rows], self.hit[rows], self.sizes[lists], self.checked[lists])


def hidings(world: World, folds: int, seed: int) -> Iterator[tuple[World, Histories]]:
    """For each fold, the world as it was, and the POIs that people then went on to find.

    With times, the second fold is cut at one date, as a log is in service. The others are cut
    person by person, which also covers people who have been away for a while.
    """
    histories, points = world.histories, world.catalogue.points
    later, turn = np.zeros(len(histories.pois), np.bool_), 0
    for fold in range(folds):
        if histories.timed and fold == 1:
            date = np.quantile(histories.first_times, 1 - LATEST_SHARE, method="lower")
            gone = hidden = histories.first_times > date
        elif histories.timed:
            hidden = hold_out(histories, points, HELD_SHARE, seed, turn)
            gone = later = later | hidden
            turn += 1
        else:
            gone = hidden = hold_out(histories, points, HELD_SHARE, seed + fold)
        yield replace(world, histories=_before(histories, gone)), histories.where(hidden)


def _before(histories: Histories, gone: np.ndarray) -> Histories:
    """Without those POIs, and without the returns that came after the first of them."""
    if not histories.timed:
        return histories.where(~gone)
    cut = np.full(histories.size, np.iinfo(np.int64).max)
    np.minimum.at(cut, histories.rows[gone], histories.first_times[gone])
    kept = histories.where(~gone)
    # Only a POI's first and last visits are known, so those between are taken as evenly spread.
    span = np.maximum(kept.last_times - kept.first_times, 1)
    share = (np.minimum(kept.last_times, cut[kept.rows]) - kept.first_times) / span
    returns = np.maximum(kept.counts - 1, 1)
    early = np.floor(returns * share)
    late = kept.last_times > cut[kept.rows]
    last_times = kept.first_times + (span * early / returns).astype(np.int64)
    return kept._replace(
        counts=np.where(late, 1 + early, kept.counts).astype(np.float32),
        last_times=np.where(late, last_times, kept.last_times),
    )


class Examiner(NamedTuple):
    """Makes the examples of a block of people. It pickles, so blocks can go to a cluster."""

    stage: FirstStage
    hidden: Histories
    seed: int

    def __call__(self, people: np.ndarray) -> Examples:
        stage = self.stage
        pois, features = stage.propose(stage.others.take(people), 1, stage.unfiltered)
        hit = hits(pois, self.hidden.take(people))
        checked = (people * 0x9E3779B1 >> 16) % CHECKED_ONE_IN == 0
        draws = np.random.default_rng([self.seed, people[0]]).random(pois.shape)
        useful = hit.any(axis=1)
        kept = (pois != NO_POI) & useful[:, None] & (hit | checked[:, None] | (draws < KEPT_MISSES))
        return Examples(features[kept], hit[kept], kept.sum(axis=1)[useful], checked[useful])


def examples_of(
    world: World, fitted: Fitted, hidden: Histories, most: int, seed: int, map_blocks: MapBlocks
) -> list[Examples]:
    histories = world.histories
    people = np.flatnonzero((hidden.lengths > 0) & (histories.lengths > 0))
    people = np.random.default_rng(seed).permutation(people)[:most]
    people = people[
        np.argsort(fitted.tree.places[histories.pois[histories.starts[people]]], kind="stable")
    ]
    stage = FirstStage(fitted, Crowd.of(histories, world.catalogue, fitted), histories, world.sieve)
    blocks = [people[rows] for rows in slices(len(people), PEOPLE_AT_ONCE)]
    return list(map_blocks(Examiner(stage, hidden, seed), blocks))
