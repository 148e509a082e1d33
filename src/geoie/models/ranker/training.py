"""Training the ranker's second stage, or finding that it does not help."""

import logging
from typing import Any

from geoie.models.geoie.training.backend import Backend
from geoie.models.ranker.boosting import rank_gain, train_forest
from geoie.models.ranker.examples import Examples, examples_of
from geoie.models.ranker.folds import make_folds
from geoie.models.ranker.forest import Forest
from geoie.models.ranker.settings import RankerSettings
from geoie.recommending.world import World
from geoie.runtime.progress import progress

log = logging.getLogger("geoie")

MIN_PAIRS, MIN_LISTS, MAX_LISTS = 5000, 300, 24_000
FOLD_EPOCHS = 10


def train_second_stage(
    world: World, settings: RankerSettings, seed: int, penalty: float, backend: Backend
) -> tuple[Forest | None, dict[str, Any]]:
    """Return the trees, or None, and facts that say which and why.

    Each fold trains a GeoIE of its own, with the final model's `penalty`. It has not seen the
    fold's held-out visits, just as the final GeoIE has not seen the future.
    """
    too_small = "there are too few visits to learn from"
    if len(world.public.histories.pois) < MIN_PAIRS:
        return _without_trees(too_small)
    epochs = min(settings.passes or FOLD_EPOCHS, FOLD_EPOCHS)
    quick = settings.model_copy(update={"check": False, "passes": epochs, "penalty": penalty})
    folds = min(settings.folds, 2) if len(world.users) > MAX_LISTS else settings.folds
    parts: list[Examples] = []
    with progress("Training the second stage", folds + 1) as advance:
        for number, fold in enumerate(make_folds(world, folds, seed)):
            if not len(fold.past.public.histories.pois):
                continue
            geoie = backend.fit_geoie(fold.past.public, quick, seed + number)[0]
            parts += examples_of(fold, geoie, MAX_LISTS // folds, seed + number, backend)
            advance(1)
        if sum(len(part.sizes) for part in parts) < MIN_LISTS:
            return _without_trees(too_small)
        validation = Examples.concatenate(part.where(part.for_validation) for part in parts)
        if not len(validation.sizes):
            return _without_trees(too_small)
        training = Examples.concatenate(part.where(~part.for_validation) for part in parts)
        forest = train_forest(training, settings, seed)
    gain = rank_gain(forest, validation)
    if not gain > 1:
        return _without_trees("it did not improve the lists of held-out people")
    trips = int(training.travelling.sum())
    return forest, {"second_stage": "used", "second_stage_gain": gain, "traveller_lists": trips}


def _without_trees(reason: str) -> tuple[None, dict[str, Any]]:
    log.info("Keeping plain GeoIE, with no second stage: %s.", reason)
    return None, {"second_stage": f"not used: {reason}"}
