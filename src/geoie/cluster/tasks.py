"""The tasks that workers run to train one region. None keeps state, so Ray may rerun any of them.

Regions that hold the same POI keep identical copies of its rows. During a *round* each region
trains on its own, and then sends the others a `Delta` of its changes to the rows that they share.
"""

from typing import Any, NamedTuple

import numpy as np

from geoie.cluster.regions import Region, SharedPois, WorldArrays
from geoie.cluster.sharing import Shared
from geoie.data.histories import Histories
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.parameters import STRIP
from geoie.models.geoie.settings import GeoIESettings
from geoie.models.geoie.training.batches import BatchRunner
from geoie.models.geoie.training.epoch import (
    Hyperparameters,
    TrainingProblem,
    TrainingState,
    add_to_average,
)
from geoie.models.geoie.training.initialization import Vectors
from geoie.models.geoie.training.optimizer import PENALTY
from geoie.models.geoie.training.validation import ValidationSet
from geoie.runtime.simd import padded
from geoie.storage.arrays import Arrays

# The fields of `TrainingState` that have a row for each POI.
POI_FIELDS = ("influence", "targets", "poi_accumulators")
Delta = Arrays


class RegionData(NamedTuple):
    region: Region
    validation: ValidationSet | None


class RegionSummary(NamedTuple):
    """What the driver needs to know about a region. POIs are rows of the whole catalogue."""

    pois: np.ndarray
    visitors: np.ndarray  # for each of `pois`, within this region
    held_out: np.ndarray  # the POI of each validation visit


class EpochInfo(NamedTuple):
    seed: tuple[int, ...]
    epoch: int  # from 1
    tuned: Hyperparameters
    share: float  # this region's share of all users


def load_region(
    world: Shared[WorldArrays], users: np.ndarray, regions: int, validation_users: int, seed: int
) -> tuple[Shared[RegionData], RegionSummary]:
    region = Region.of(world.copy(), users, regions)
    validation = (
        ValidationSet.of(region.world, validation_users, seed) if validation_users else None
    )
    held_out = region.pois[validation.held_out.pois if validation else slice(0)]
    summary = RegionSummary(region.pois, region.world.visitors, held_out)
    return Shared(RegionData(region, validation)), summary


def find_shared_pois(number: int, *summaries: RegionSummary) -> SharedPois:
    return SharedPois.of(number, [s.pois for s in summaries], [s.visitors for s in summaries])


def initialize(
    data: Shared[RegionData], shared: SharedPois, settings: GeoIESettings, seed: int
) -> tuple[Any, ...]:
    """Return the region's first average, its first state, and a delta for each region.

    A shared row starts at zero everywhere, and one region sends its initial value as a change.
    """
    state = TrainingState.initial(data.copy().region.world, settings, np.random.default_rng(seed))
    average = state.vectors.copy()
    changes = {name: rows * shared.first[:, None] for name, rows in _rows(state, shared).items()}
    for name in POI_FIELDS:
        getattr(state, name)[shared.rows] = 0
    return Shared(average), Shared(state), *_deltas(changes, shared)


def build_problem(
    data: Shared[RegionData], settings: GeoIESettings, visitors: np.ndarray, holding_out: bool
) -> Shared[TrainingProblem]:
    """Build a region's training data and negative sampler.

    `visitors` counts all regions' users, so that each gives a POI the same bias and penalty.
    """
    region, validation = data.copy()
    world, tree = region.world, SpatialTree.of(region.world.catalogue.points)
    held = validation if holding_out else None
    return Shared(TrainingProblem.of(world, tree, settings, visitors[region.pois], held))


def run_round(
    problem: Shared[TrainingProblem],
    shared: SharedPois,
    info: EpochInfo,
    part: tuple[int, int],
    before: Shared[TrainingState],
    *deltas: Delta,
) -> tuple[Any, ...]:
    """Train for one part of an epoch. Return the state, and a delta for each region.

    The state's shared rows stay as they were: their changes arrive with everybody else's.
    """
    state = _merged(before, shared, deltas)
    agreed, rng = _rows(state, shared), np.random.default_rng(info.seed)
    problem.copy().run_epoch(state, info.tuned, rng, BatchRunner(), *part)
    changes = {name: rows - agreed[name] for name, rows in _rows(state, shared).items()}
    for name in POI_FIELDS:
        getattr(state, name)[shared.rows] = agreed[name]
    for name in ("influence", "targets"):
        changes[name] *= shared.weights[:, None]
    changes["poi_accumulators"][:, PENALTY] = 0  # each round sets this column afresh
    return Shared(state), *_deltas(changes, shared)


def finish_epoch(
    problem: Shared[TrainingProblem],
    shared: SharedPois,
    info: EpochInfo,
    earlier_average: Shared[Vectors],
    before: Shared[TrainingState],
    *deltas: Delta,
) -> tuple[Shared[Vectors], Shared[TrainingState], np.ndarray | None]:
    """Return the new average, the merged state and any validation gradients."""
    data, state, average = problem.copy(), _merged(before, shared, deltas), earlier_average.copy()
    add_to_average(average, state.vectors, info.epoch)
    totals = None
    if data.validation:
        model, rng = (
            data.parameters(state.vectors, info.tuned.decay),
            np.random.default_rng(info.seed),
        )
        totals = data.validation_gradients(model, rng, BatchRunner(), info.share)
    return Shared(average), Shared(state), totals


def validation_set(data: Shared[RegionData]) -> Shared[ValidationSet]:
    """Return the region's validation users alone, numbered as in the whole world."""
    region, validation = data.copy()
    assert validation is not None

    def renumbered(histories: Histories) -> Histories:
        users, pois = region.users[histories.users], region.pois[histories.pois]
        return histories._replace(users=users.astype(np.int32), pois=pois.astype(np.int32))

    inputs = renumbered(validation.inputs)
    return Shared(ValidationSet(inputs, inputs, renumbered(validation.held_out)))


def row_bytes(settings: GeoIESettings) -> int:
    """Return the size of one POI in a delta: g, h, any z and four accumulators, as float32."""
    return 4 * (padded(settings.dimensions, STRIP) * (2 + settings.taste) + 4)


def _rows(state: TrainingState, shared: SharedPois) -> Arrays:
    return {name: getattr(state, name)[shared.rows] for name in POI_FIELDS}


def _deltas(changes: Arrays, shared: SharedPois) -> list[Delta]:
    return [{name: changes[name][rows] for name in POI_FIELDS} for rows in shared.common]


def _merged(
    before: Shared[TrainingState], shared: SharedPois, deltas: tuple[Delta, ...]
) -> TrainingState:
    """Apply all regions' deltas. Each region adds them in the same order, so all agree exactly."""
    state = before.copy()
    for common, delta in zip(shared.common, deltas, strict=False):  # none if already merged
        for name, changes in delta.items():
            getattr(state, name)[shared.rows[common]] += changes
    return state
