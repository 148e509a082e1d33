"""Training the ranker: GeoIE, the network of plain lists, and the parts for moments."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from geoie.geo.tree import SpatialTree
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.training.backend import Backend
from geoie.models.geoie.training.trainer import LocalTrainer, finish, run_schedule
from geoie.models.moments.fitted import FittedMoments
from geoie.models.moments.training import MomentTrainer
from geoie.models.network import Network
from geoie.models.ranker.examples import Examples, examples_of
from geoie.models.ranker.folds import make_folds
from geoie.models.ranker.list_network import train_list_network
from geoie.models.ranker.settings import RankerSettings
from geoie.recommending.world import World
from geoie.runtime.progress import progress

MIN_PAIRS, MAX_LISTS = 5000, 12_000
# A log that is too small for the lists' network can still teach moments, with so many timed visits.
MIN_EVENTS = 2000
# The epochs that GeoIE trains on for in each later fold, and then on all visits.
LATER_FOLD_EPOCHS, LAST_EPOCHS = 2, 6
# A cluster trains a GeoIE for each fold from the start, for this many epochs.
CLUSTER_FOLD_EPOCHS = 10
Trained = tuple[FittedGeoIE, dict[str, Any]]


class Stages(NamedTuple):
    geoie: FittedGeoIE
    network: Network | None
    moments: FittedMoments
    facts: dict[str, Any]


def train_stages(world: World, settings: RankerSettings, seed: int, backend: Backend) -> Stages:
    """Train on a full world.

    A fold's examples come from a GeoIE that has not seen its held-out visits, just as the final
    one has not seen the future.
    """
    wants_lists = len(world.public.histories.pois) >= MIN_PAIRS
    # Several periods teach what holds over time. Without times, a second fold gains nothing.
    count = settings.folds if len(world.events.times) else 1
    count *= wants_lists or len(world.events.times) >= MIN_EVENTS
    folds = [
        fold for fold in make_folds(world, count, seed) if len(fold.past.public.histories.pois)
    ]
    worlds = [*(fold.past.public for fold in folds), world.public]
    if backend.is_local:
        models = _in_one_run(worlds, settings, seed)
    else:
        models = _each_afresh(worlds, settings, seed, backend)
    moments = MomentTrainer(world, SpatialTree.of(world.catalogue.points), count, seed, backend)
    examples: list[Examples] = []
    with progress("Training the ranker", count + 1) as advance:
        for number, fold in enumerate(folds):
            geoie, _ = next(models)
            moments.add_fold(*fold, geoie)
            if wants_lists:
                examples += examples_of(fold, geoie, MAX_LISTS // count, seed + number, backend)
            advance(1)
        geoie, facts = next(models)
        fitted_moments, moment_facts = moments.finish()
        network, list_facts = train_list_network(examples, seed)
    return Stages(geoie, network, fitted_moments, facts | list_facts | moment_facts)


def _in_one_run(worlds: list[World], settings: RankerSettings, seed: int) -> Iterator[Trained]:
    """Each world extends the one before, so one run of training passes through them all."""
    trainer = LocalTrainer(worlds[0], settings, seed)
    geoie, facts = run_schedule(trainer, settings)
    yield geoie, facts
    for world in worlds[1:]:
        epochs = LAST_EPOCHS if world is worlds[-1] else LATER_FOLD_EPOCHS
        trainer.extend(world, min(epochs, settings.passes or epochs))
        yield finish(trainer, facts["curve"])


def _each_afresh(
    worlds: list[World], settings: RankerSettings, seed: int, backend: Backend
) -> Iterator[Trained]:
    """A cluster cannot go on from an earlier model. Its folds take the final model's penalty."""
    geoie, facts = backend.fit_geoie(worlds[-1], settings, seed)
    epochs = min(settings.passes or CLUSTER_FOLD_EPOCHS, CLUSTER_FOLD_EPOCHS)
    quick = {"check": False, "passes": epochs, "penalty": facts["penalty"]}
    for number, world in enumerate(worlds[:-1]):
        yield backend.fit_geoie(world, settings.model_copy(update=quick), seed + number)
    yield geoie, facts
