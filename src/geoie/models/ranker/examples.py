"""What the second stage learns from: people's candidates, with their latest POIs hidden."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from geoie.core.holdout import hold_out
from geoie.core.metrics import hits
from geoie.core.top_k import NO_POI
from geoie.data.histories import Histories
from geoie.models.geoie.fitted import Fitted
from geoie.models.ranker.candidates import PEOPLE_AT_ONCE, FirstStage
from geoie.models.ranker.visitor_index import VisitorIndex
from geoie.recommending.world import World
from geoie.runtime.threads import slices

HELD_SHARE = 0.15
FINAL_STRETCH, FADED = 0.15, 0.5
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

    A cut at one date asks where people go after a live log ends. A cut at each person's own asks
    where they go straight after their last visit. Where both can be asked, folds take turns.
    """
    histories, points, times = world.histories, world.catalogue.points, world.histories.first_times
    live = ends_at_one_date(histories)
    for fold in range(folds):
        date, turn = None, fold // 2 if live else fold
        if live and fold % 2 == 0:
            start = 1 - HELD_SHARE * (turn + 1)
            date, end = np.quantile(times, [start, min(start + HELD_SHARE, 1)], method="lower")
            gone, hidden = times > date, (date < times) & (times <= end)
        elif histories.timed:
            cuts = [hold_out(histories, points, HELD_SHARE, seed, each) for each in range(turn + 1)]
            gone, hidden = np.any(cuts, axis=0), cuts[-1]
        else:
            gone = hidden = hold_out(histories, points, HELD_SHARE, seed + fold)
        yield replace(world, histories=_before(histories, gone, date)), histories.where(hidden)


def ends_at_one_date(histories: Histories) -> bool:
    """A live log is as busy at its end as before. One that fades out was cut person by person."""
    if not histories.timed:
        return False
    middle, end = np.quantile(histories.last_times, [0.5, 0.999])
    edges = end - (end - middle) * np.array([1, FINAL_STRETCH, 0])
    before, final = np.histogram(histories.first_times, edges)[0]
    return bool(end > middle and final / FINAL_STRETCH > FADED * before / (1 - FINAL_STRETCH))


def _before(histories: Histories, gone: np.ndarray, date: int | None) -> Histories:
    """Without those POIs, and without the returns that came after the date or the first of them."""
    if not histories.timed:
        return histories.where(~gone)
    cut = np.full(histories.size, np.iinfo(np.int64).max if date is None else date)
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


@dataclass(frozen=True)
class Examiner:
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
        useful = hit.sum(axis=1) > 0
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
    stage = FirstStage(
        fitted, VisitorIndex.of(histories, world.catalogue, fitted), histories, world.poi_filter
    )
    blocks = [people[rows] for rows in slices(len(people), PEOPLE_AT_ONCE)]
    return list(map_blocks(Examiner(stage, hidden, seed), blocks))
