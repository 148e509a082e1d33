"""Training the ranker's second stages: the trees of plain lists, and the network of moments."""

import logging
from typing import Any

import numpy as np

from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.training.backend import Backend
from geoie.models.geoie.training.incremental import IncrementalTrainer
from geoie.models.moments.fitted import FittedMoments
from geoie.models.moments.training import MomentTrainer
from geoie.models.ranker.boosting import rank_gain, train_forest
from geoie.models.ranker.examples import Examples, examples_of
from geoie.models.ranker.folds import make_folds
from geoie.models.ranker.forest import Forest
from geoie.models.ranker.settings import RankerSettings
from geoie.recommending.world import World
from geoie.runtime.progress import progress

log = logging.getLogger("geoie")

MIN_PAIRS, MIN_LISTS, MAX_LISTS = 5000, 300, 24_000
# A log that is too small for the trees can still teach moments, if it has this many timed visits.
MIN_EVENTS = 2000
# Folds by date extend one another, so a later one goes on from the vectors of the one before.
FOLD_EPOCHS, FIRST_FOLD_EPOCHS, LATER_FOLD_EPOCHS = 10, 7, 3
# The future differs from the periods that the trees learned from. On later validation visits,
# keeping this share of their correction gained 3 to 5% where it had done harm, and cost 1%
# elsewhere.
DRIFT_SHRINKAGE = 0.73


def train_second_stages(
    world: World,
    geoie: FittedGeoIE,
    settings: RankerSettings,
    seed: int,
    penalty: float,
    backend: Backend,
) -> tuple[Forest | None, FittedMoments, dict[str, Any]]:
    """Return the trees if they help, the parts for moments, and facts about both.

    Each fold trains a GeoIE of its own, with the final model's `penalty`. It has not seen the
    fold's held-out visits, just as the final `geoie` has not seen the future.
    """
    wants_trees = len(world.public.histories.pois) >= MIN_PAIRS
    folds = min(settings.folds, 2) if len(world.users) > MAX_LISTS else settings.folds
    folds *= wants_trees or len(world.events.times) >= MIN_EVENTS
    epochs = min(settings.passes or FOLD_EPOCHS, FOLD_EPOCHS)
    quick = settings.model_copy(update={"check": False, "passes": epochs, "penalty": penalty})
    moments, parts = MomentTrainer(world, geoie.tree, folds, seed, backend), []
    incremental = IncrementalTrainer(geoie.tree, quick, seed)
    with progress("Training the second stage", folds + 1) as advance:
        for number, fold in enumerate(make_folds(world, folds, seed)):
            if len(fold.past.public.histories.pois):
                if fold.dates and backend.is_local:
                    more = LATER_FOLD_EPOCHS if incremental.started else FIRST_FOLD_EPOCHS
                    fold_geoie = incremental.train(fold.past.public, min(epochs, more))
                else:
                    fold_geoie = backend.fit_geoie(fold.past.public, quick, seed + number)[0]
                moments.add_fold(*fold, fold_geoie)
                if wants_trees:
                    parts += examples_of(
                        fold, fold_geoie, MAX_LISTS // folds, seed + number, backend
                    )
            advance(1)
        fitted_moments, moment_facts = moments.finish()
        forest, facts = _train_trees(parts, settings, seed)
    if forest is not None and len(world.events.times):
        forest = forest._replace(leaves=forest.leaves * np.float32(DRIFT_SHRINKAGE))
    return forest, fitted_moments, facts | moment_facts


def _train_trees(
    parts: list[Examples], settings: RankerSettings, seed: int
) -> tuple[Forest | None, dict[str, Any]]:
    enough = sum(len(part.sizes) for part in parts) >= MIN_LISTS
    if not (enough and any(part.for_validation.any() for part in parts)):
        return _without_trees("there are too few visits to learn from")
    validation = Examples.concatenate(part.where(part.for_validation) for part in parts)
    training = Examples.concatenate(part.where(~part.for_validation) for part in parts)
    parts.clear()
    forest = train_forest(training, settings, seed)
    gain = rank_gain(forest, validation)
    if not gain > 1:
        return _without_trees("it did not improve the lists of held-out people")
    trips = int(training.travelling.sum())
    return forest, {"second_stage": "used", "second_stage_gain": gain, "traveller_lists": trips}


def _without_trees(reason: str) -> tuple[None, dict[str, Any]]:
    log.info("Plain lists come from GeoIE, with no second stage: %s.", reason)
    return None, {"second_stage": f"not used: {reason}"}
