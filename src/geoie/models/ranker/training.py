"""Training the second stage, or finding that it is not worth having."""

import logging
from collections.abc import Callable
from typing import Any

from geoie.models.geoie.fitted import Fitted
from geoie.models.geoie.settings import GeoIESettings
from geoie.models.ranker.boosting import gain, grow
from geoie.models.ranker.examples import MOST_LISTS, Examples, MapBlocks, examples_of, hidings
from geoie.models.ranker.forest import Forest
from geoie.models.ranker.settings import RankerSettings
from geoie.recommending.world import World
from geoie.runtime.progress import progress

log = logging.getLogger("geoie")

FEWEST_PAIRS, FEWEST_LISTS = 5000, 300
FOLD_PASSES = 10

FitGeoIE = Callable[[World, GeoIESettings, int], tuple[Fitted, dict[str, Any]]]


def train_second_stage(
    world: World,
    settings: RankerSettings,
    seed: int,
    penalty: float,
    fit_geoie: FitGeoIE,
    map_blocks: MapBlocks,
) -> tuple[Forest | None, dict[str, Any]]:
    """A fold's GeoIE never sees its hidden visits, as the real one never sees the future."""
    too_small = "there are too few visits to learn from"
    if len(world.histories.pois) < FEWEST_PAIRS:
        return _without(too_small)
    passes = min(settings.passes or FOLD_PASSES, FOLD_PASSES)
    quick = settings.model_copy(update={"check": False, "passes": passes, "penalty": penalty})
    folds = min(settings.folds, 2) if len(world.users) > MOST_LISTS else settings.folds
    parts: list[Examples] = []
    most = MOST_LISTS // folds
    with progress("Training the second stage", folds + 1) as advance:
        for fold, (earlier, hidden) in enumerate(hidings(world, folds, seed)):
            fitted = fit_geoie(earlier, quick, seed + fold)[0]
            parts += examples_of(earlier, fitted, hidden, most, seed + fold, map_blocks)
            advance(1)
        if sum(len(part.sizes) for part in parts) < FEWEST_LISTS:
            return _without(too_small)
        checked = Examples.joined(part.where(part.checked) for part in parts)
        if not len(checked.sizes):
            return _without(too_small)
        forest = grow(Examples.joined(part.where(~part.checked) for part in parts), settings, seed)
    measured = gain(forest, checked)
    if not measured > 1:
        return _without("it did not improve the lists of held-out people")
    return forest, {"second_stage": "used", "second_stage_gain": measured}


def _without(reason: str) -> tuple[None, dict[str, Any]]:
    log.info("Keeping plain GeoIE, with no second stage: %s.", reason)
    return None, {"second_stage": f"not used: {reason}"}
