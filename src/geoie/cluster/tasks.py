"""What a worker does for one region. No step keeps state, so Ray may run any of them again."""

import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from geoie.cluster.regions import Atlas, Border, Region
from geoie.cluster.sharing import Shared
from geoie.data.histories import Histories
from geoie.models.geoie.parameters import STRIP, VECTORS
from geoie.models.geoie.settings import GeoIESettings
from geoie.models.geoie.training.batches import BatchRunner
from geoie.models.geoie.training.epoch import Training, lesson_of
from geoie.models.geoie.training.layout import TrainingSet
from geoie.models.geoie.training.optimizer import PENALTY
from geoie.models.geoie.training.validation import Check
from geoie.recommending.model import Arrays
from geoie.runtime.simd import padded

# What moves as a region trains: VECTORS, and Adagrad's sums for POIs and for users.
OF_POIS = ("influence", "targets", "squares")
Parcel = Arrays  # changes to the rows of OF_POIS that two regions share


class Census(NamedTuple):
    pois: np.ndarray  # rows of the whole catalogue
    visitors: np.ndarray
    held: np.ndarray  # the POI of each held-out visit, also in the whole catalogue


class Orders(NamedTuple):
    """What the driver has settled so far."""

    seed: tuple[int, ...]
    passes: int
    penalty: float
    curve: np.ndarray


@dataclass(frozen=True, repr=False)
class Site:
    region: Region
    check: Check | None


@dataclass(frozen=True, repr=False)
class Classroom:
    """All that stays the same from pass to pass."""

    training: Training  # without its vectors
    held: TrainingSet | None


def survey(
    atlas: Shared[Atlas],
    people: np.ndarray,
    regions: int,
    checked_people: int,
    seed: int,
) -> tuple[Shared[Site], Census]:
    region = Region.of(atlas.view(), people, regions)
    check = Check.of(region.world, checked_people, seed) if checked_people else None
    held = region.pois[check.held.pois if check else slice(0)]
    return Shared(Site(region, check)), Census(region.pois, region.world.visitors, held)


def find_border(number: int, *censuses: Census) -> Border:
    return Border.of(number, [each.pois for each in censuses], [each.visitors for each in censuses])


def begin(
    site: Shared[Site], border: Border, settings: GeoIESettings, seed: int
) -> tuple[Any, ...]:
    """The untaught training, its average, its state and a parcel for each region.

    A shared row starts at zero everywhere, and one holder sends its value as a change.
    """
    training = Training(site.view().region.world, settings, seed)
    state, average = (
        _state_of(training),
        {name: getattr(training.average, name) for name in VECTORS},
    )
    changes = {name: state[name][border.rows] * border.first[:, None] for name in OF_POIS}
    for name in OF_POIS:
        state[name][border.rows] = 0
    empty = {name: array[:0] for name, array in state.items()}
    bare = _with_vectors(training, empty, empty)
    return Shared(bare), Shared(average), Shared(state), *_parcels(changes, border)


def teach(
    site: Shared[Site], bare: Shared[Training], visitors: np.ndarray, holding_out: bool
) -> Shared[Classroom]:
    """`visitors` counts everybody's, so that all regions give a POI one offset and one penalty."""
    opened, training = site.view(), bare.copy()
    check = opened.check if holding_out else None
    histories = check.kept if check else opened.region.world.histories
    training.teach(lesson_of(histories, histories), visitors[opened.region.pois])
    return Shared(Classroom(training, lesson_of(check.asked, check.held) if check else None))


def run_round(
    classroom: Shared[Classroom],
    border: Border,
    orders: Orders,
    piece: tuple[int, int],
    before: Shared[Arrays],
    *parcels: Parcel,
) -> tuple[Any, ...]:
    """One piece of a pass. Shared rows are left as they were, and their changes are sent out."""
    state = _merged(before, border, parcels)
    agreed = {name: state[name][border.rows] for name in OF_POIS}
    _resumed(classroom.view().training, orders, state, state).one_pass(*piece)
    changes = {name: state[name][border.rows] - agreed[name] for name in OF_POIS}
    for name in OF_POIS:
        state[name][border.rows] = agreed[name]
    for name in ("influence", "targets"):
        changes[name] *= border.weights[:, None]
    changes["squares"][:, PENALTY] = 0  # no sum: each round sets it afresh
    return Shared(state), *_parcels(changes, border)


def close_pass(
    classroom: Shared[Classroom],
    border: Border,
    orders: Orders,
    probed_share: float,
    earlier: Shared[Arrays],
    before: Shared[Arrays],
    *parcels: Parcel,
) -> tuple[Shared[Arrays], Shared[Arrays], np.ndarray | None]:
    """The new average, the merged state and, while visits are held out, a probe's sums."""
    room, state, average = classroom.view(), _merged(before, border, parcels), earlier.copy()
    training = _resumed(room.training, orders, state, average)
    training.take_average()
    sums = None if room.held is None else training.probe_sums(room.held, probed_share)
    return Shared(average), Shared(state), sums


def measure(
    classroom: Shared[Classroom], orders: Orders, share: float, average: Shared[Arrays]
) -> np.ndarray:
    room, vectors = classroom.view(), average.view()
    assert room.held is not None
    return _resumed(room.training, orders, vectors, vectors).likelihood_sums(room.held, share)


def checked_histories(site: Shared[Site]) -> Shared[tuple[Histories, Histories]]:
    """What the checked people kept and held out, numbered as in the whole world."""
    opened = site.view()
    assert opened.check is not None
    asked, held = (
        each._replace(
            users=opened.region.people[each.users].astype(np.int32),
            pois=opened.region.pois[each.pois].astype(np.int32),
        )
        for each in (opened.check.asked, opened.check.held)
    )
    return Shared((asked, held))


def row_bytes(settings: GeoIESettings) -> int:
    """What one POI takes in a parcel: g, h and any z, and four sums, as 32-bit floats."""
    return 4 * (padded(settings.dimensions, STRIP) * (2 + settings.taste) + 4)


def _parcels(changes: Arrays, border: Border) -> list[Parcel]:
    return [{name: changes[name][rows] for name in OF_POIS} for rows in border.common]


def _merged(before: Shared[Arrays], border: Border, parcels: tuple[Parcel, ...]) -> Arrays:
    """Every holder of a row adds the same changes in the same order, so they agree exactly."""
    state = before.copy()
    for common, parcel in zip(border.common, parcels, strict=False):  # none if already merged
        for name, changes in parcel.items():
            state[name][border.rows[common]] += changes
    return state


def _state_of(training: Training) -> Arrays:
    squares = {"squares": training.optimizer.rows, "user_squares": training.optimizer.user_squares}
    return {name: getattr(training.model, name) for name in VECTORS} | squares


def _with_vectors(training: Training, state: Arrays, average: Arrays) -> Training:
    other = copy.copy(training)
    other.model = training.model._replace(**{name: state[name] for name in VECTORS})
    other.average = training.model._replace(**{name: average[name] for name in VECTORS})
    if "squares" in state:
        other.optimizer = training.optimizer._replace(
            rows=state["squares"], user_squares=state["user_squares"]
        )
    return other


def _resumed(training: Training, orders: Orders, state: Arrays, average: Arrays) -> Training:
    training = _with_vectors(training, state, average)
    training.model = training.model._replace(curve=orders.curve.copy())
    training.average = training.average._replace(curve=training.model.curve)
    training.rng, training.workshop = np.random.default_rng(orders.seed), BatchRunner()
    training.passes, training.penalty = orders.passes, orders.penalty
    return training
