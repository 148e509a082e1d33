"""The hold-outs from which the default model's training examples come."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from geoie.core.holdout import fold_numbers
from geoie.data.histories import Histories
from geoie.recommending.world import World

HELD_OUT_SHARE = 0.15


class Fold(NamedTuple):
    past: World  # the world without the held-out visits, or any later ones
    held_out: Histories  # the new POIs that each user went on to visit
    dates: tuple[int, int] | None  # they come after the first of these times, and until the second


def make_folds(world: World, count: int, seed: int) -> Iterator[Fold]:
    """Yield consecutive periods at the end of the log, earliest first.

    A log without times, or with too few distinct ones, has some of each user's POIs held out.
    Either way, each fold's past holds all of the one before and its held-out visits.
    """
    # GeoIE trains on through the folds, so they must not depend on visits to private POIs.
    histories, times, public = world.histories, world.histories.first_times, world.public.histories
    shares = 1 - HELD_OUT_SHARE * np.arange(count, 0, -1)
    dates = [*np.quantile(public.first_times, shares, method="lower").tolist(), world.latest_time]
    by_date = bool((np.diff(dates) > 0).all())
    if by_date:
        for start, end in pairwise(dates):
            past = world.with_events(world.events.times <= start)
            yield Fold(past, histories.where((start < times) & (times <= end)), (start, end))
        return
    folds, points = np.full(len(times), count), world.catalogue.points
    folds[~world.private[histories.pois]] = fold_numbers(
        public, points, HELD_OUT_SHARE, seed, count
    )
    for fold in reversed(range(count)):
        past = replace(world, histories=histories.where(folds > fold))
        yield Fold(past, histories.where(folds == fold), None)
