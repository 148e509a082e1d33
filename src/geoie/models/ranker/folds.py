"""The hold-outs from which the ranker's training examples come."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from geoie.core.holdout import hold_out
from geoie.data.histories import Histories
from geoie.recommending.world import World

HELD_OUT_SHARE = 0.15
# A log ends at a common date if its final stretch is at least this busy, compared with before.
FINAL_STRETCH, MIN_FINAL_ACTIVITY = 0.15, 0.5


class Fold(NamedTuple):
    past: World  # the world as it was before the held-out visits
    held_out: Histories  # the new POIs that each user went on to visit


def make_folds(world: World, count: int, seed: int) -> Iterator[Fold]:
    """Yield folds of two kinds: all visits after a date, and each user's latest visits.

    The kinds alternate if the log ends at one date for everybody. Otherwise all are of the second.
    """
    histories, points, times = world.histories, world.catalogue.points, world.histories.first_times
    live = ends_at_common_date(histories)
    for fold in range(count):
        date, turn = None, fold // 2 if live else fold
        if live and fold % 2 == 0:
            start = 1 - HELD_OUT_SHARE * (turn + 1)
            date, end = np.quantile(times, [start, min(start + HELD_OUT_SHARE, 1)], method="lower")
            removed, held_out = times > date, (date < times) & (times <= end)
        elif histories.timed:
            cuts = [hold_out(histories, points, HELD_OUT_SHARE, seed, n) for n in range(turn + 1)]
            removed, held_out = np.any(cuts, axis=0), cuts[-1]
        else:
            removed = held_out = hold_out(histories, points, HELD_OUT_SHARE, seed + fold)
        yield Fold(_before(world, removed, date), histories.where(held_out))


def ends_at_common_date(histories: Histories) -> bool:
    """Return whether the log stays busy to its end. One that fades out was cut user by user."""
    if not histories.timed:
        return False
    middle, end = np.quantile(histories.last_times, [0.5, 0.999])
    edges = end - (end - middle) * np.array([1, FINAL_STRETCH, 0])
    before, final = np.histogram(histories.first_times, edges)[0]
    busy = final / FINAL_STRETCH > MIN_FINAL_ACTIVITY * before / (1 - FINAL_STRETCH)
    return bool(end > middle and busy)


def _before(world: World, removed: np.ndarray, date: int | None) -> World:
    """Drop the `removed` pairs, and each user's visits after the first of them or after `date`."""
    histories, events = world.histories, world.events
    if not histories.timed:
        return replace(world, histories=histories.where(~removed))
    cuts = np.full(histories.size, np.iinfo(np.int64).max if date is None else date)
    np.minimum.at(cuts, histories.rows[removed], histories.first_times[removed])
    rows = events.rows
    return world.with_events(
        (events.times <= cuts[rows]) & ~removed[histories.find(rows, events.pois)]
    )
