"""Training the ranker: GeoIE, the network of plain lists, and the parts for moments."""

from functools import partial
from typing import Any, NamedTuple

from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.training.backend import Backend
from geoie.models.geoie.training.trainer import LocalTrainer, finish, run_schedule
from geoie.models.moments.fitted import FittedMoments
from geoie.models.moments.training import MomentTrainer
from geoie.models.network import Network
from geoie.models.network.training import Lists
from geoie.models.ranker.examples import Examples, examples_of
from geoie.models.ranker.folds import make_folds
from geoie.models.ranker.list_network import train_list_network
from geoie.models.ranker.settings import RankerSettings
from geoie.recommending.world import World
from geoie.runtime.progress import progress

MIN_PAIRS, MAX_LISTS = 5000, 12_000
# A log that is too small for the lists' network still trains that of moments with this many visits.
MIN_EVENTS = 2000
# The epochs that GeoIE trains on for in each later fold, and then on all visits.
LATER_FOLD_EPOCHS, LAST_EPOCHS = 2, 6
# A cluster trains a GeoIE for each fold from the start, for this many epochs.
CLUSTER_FOLD_EPOCHS = 10
# A GeoIE for each fold and then the final one, and the facts about that.
Trained = tuple[list[FittedGeoIE], dict[str, Any]]


class Stages(NamedTuple):
    geoie: FittedGeoIE
    network: Network | None
    moments: FittedMoments
    facts: dict[str, Any]


def train_stages(world: World, settings: RankerSettings, seed: int, backend: Backend) -> Stages:
    """Train on a full world.

    A fold's examples come from models that have not seen its held-out visits, just as the final
    ones have not seen the future.
    """
    wants_lists = len(world.public.histories.pois) >= MIN_PAIRS
    # Several periods show what holds over time. Without times, a second fold gains nothing.
    count = settings.folds if len(world.events.times) else 1
    if not wants_lists and len(world.events.times) < MIN_EVENTS:
        count = 0
    folds = [f for f in make_folds(world, count, seed) if len(f.past.public.histories.pois)]
    worlds = [*(fold.past.public for fold in folds), world.public]
    trainer = MomentTrainer(world, count, seed, backend)
    train_geoies = _in_one_run if backend.is_local else partial(_each_afresh, backend)
    (geoies, facts), moves = backend.together(
        lambda: train_geoies(worlds, settings, seed),
        lambda: [
            *(trainer.learn_moves(f.past, f.dates) for f in folds),
            trainer.learn_moves(world),
        ],
    )

    def for_lists() -> tuple[Network | None, dict[str, Any]]:
        examples: list[Examples] = []
        for fold, geoie in zip(folds if wants_lists else [], geoies, strict=False):
            examples += examples_of(fold, geoie, MAX_LISTS // count, seed + len(examples), backend)
        return train_list_network(examples, seed)

    def for_moments() -> tuple[FittedMoments, dict[str, Any]]:
        examples: list[Lists] = []
        with progress("Training the second stage", len(folds) + 1) as advance:
            for fold, geoie, fold_moves in zip(folds, geoies, moves, strict=False):
                examples += trainer.examples(*fold, geoie, fold_moves)
                advance(1)
            return trainer.finish(moves[-1], examples)

    (moments, moment_facts), (network, list_facts) = backend.together(for_moments, for_lists)
    return Stages(geoies[-1], network, moments, facts | list_facts | moment_facts)


def _in_one_run(worlds: list[World], settings: RankerSettings, seed: int) -> Trained:
    """Each world extends the one before, so one run of training passes through them all."""
    trainer = LocalTrainer(worlds[0], settings, seed)
    geoie, facts = run_schedule(trainer, settings)
    geoies = [geoie]
    with progress("Training geoie on later visits", len(worlds) - 1) as advance:
        for world in worlds[1:]:
            epochs = LAST_EPOCHS if world is worlds[-1] else LATER_FOLD_EPOCHS
            trainer.extend(world, min(epochs, settings.passes or epochs))
            geoie, facts = finish(trainer, facts["curve"])
            geoies.append(geoie)
            advance(1)
    return geoies, facts


def _each_afresh(
    backend: Backend, worlds: list[World], settings: RankerSettings, seed: int
) -> Trained:
    """A cluster cannot go on from an earlier model. Its folds take the final model's penalty."""
    final, facts = backend.fit_geoie(worlds[-1], settings, seed)
    epochs = min(settings.passes or CLUSTER_FOLD_EPOCHS, CLUSTER_FOLD_EPOCHS)
    quick = settings.model_copy(
        update={"check": False, "passes": epochs, "penalty": facts["penalty"]}
    )
    geoies = [backend.fit_geoie(world, quick, seed + n)[0] for n, world in enumerate(worlds[:-1])]
    return [*geoies, final], facts
