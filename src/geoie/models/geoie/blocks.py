"""The gradient of one block: some of a user's POIs as sources, some as targets, and negatives.

Blocks only read the parameters. They write gradients into slots of their own, so any thread may
take any block and the result is the same.
"""

from typing import NamedTuple

import numpy as np

from geoie.data.histories import Histories
from geoie.geo.decay import FLOOR_KM
from geoie.geo.nearness import SPOT, distances
from geoie.models.geoie.parameters import Parameters
from geoie.models.geoie.sampling import NEIGHBOURHOOD_BITS, Urn, chance, draw
from geoie.models.geoie.tiles import (
    LINE,
    TILE,
    WEIGHT,
    combine,
    dot,
    lay_out,
    nearness,
    prefetch_row,
    pull,
    score_of,
)
from geoie.models.geoie.weights import Emphasis
from geoie.recommending.sieve import holds
from geoie.runtime.compiling import inner, lean_kernel
from geoie.runtime.lanes import (
    WIDTH,
    aligned_zeros,
    claim,
    exp2,
    fill,
    fma,
    load,
    log2,
    maximum,
    padded,
    prefetch,
    store,
    total,
    where_above,
)
from geoie.runtime.random import below, stream

LOG2_E = np.log2(np.e)
# The columns of a plan, which has a row a block.
ROW, PIECE, PIECES, SOURCES, NEGATIVES, SOURCE_SLOT, TARGET_SLOT, STREAM = range(8)
# The columns of an outcome: slots used, the objective, and its slope by each term of the decay.
TARGETS, COLUMNS, WEIGHT_SUM, OBJECTIVE, SLOPES = range(5)
OUTCOME = SLOPES + 5


class Lesson(NamedTuple):
    """What to predict from what. `history` and `wanted` have the same rows."""

    history: Histories
    history_weights: np.ndarray
    masses: np.ndarray  # their sum in each row
    wanted: Histories
    wanted_weights: np.ndarray
    softmax: bool = True  # equation 5, or else the paper's stand-in, equation 6
    for_vectors: bool = True
    for_decay: bool = False
    hindsight: float = 1.0  # the factor on a source that was found after its target
    negligible: float = 1e-3  # a negative with less gradient than this is left out of the step

    @classmethod
    def of(
        cls, history: Histories, emphasis: Emphasis, wanted: Histories, wanted_weights: np.ndarray
    ) -> "Lesson":
        weights = emphasis.weights(history)
        masses = np.bincount(history.rows, weights, history.size).astype(np.float64)
        return cls(history, weights, masses, wanted, wanted_weights)


class Gradients(NamedTuple):
    """A block's sources end with its user, who has a slot even in a model without taste."""

    source_pois: np.ndarray
    sources: np.ndarray
    target_pois: np.ndarray
    targets: np.ndarray
    outcomes: np.ndarray


class Desk(NamedTuple):
    """One thread's scratch memory."""

    line: np.ndarray
    near: np.ndarray
    bent: np.ndarray
    pulls: np.ndarray
    anchors: np.ndarray
    scores: np.ndarray
    offsets: np.ndarray  # a target's weight, or the log of a negative's expected draws
    shares: np.ndarray  # what restores the history's whole weight without the column itself
    errors: np.ndarray  # the objective's slope by each score
    found: np.ndarray  # when each target was first visited; the sources' times end `line`

    @classmethod
    def sized(cls, sources: int, columns: int, width: int) -> "Desk":
        room, columns = padded(sources + TILE) | WIDTH, padded(columns) + WIDTH
        matrices = [(LINE + 1, room), (columns, room), (columns, room), (columns, width)]
        line, near, bent, pulls = (aligned_zeros(*shape) for shape in matrices)
        return cls(line, near, bent, pulls, np.zeros(room, np.int32), *aligned_zeros(5, columns))


@lean_kernel
def differentiate(
    model: Parameters,
    lesson: Lesson,
    urn: Urn,
    plan: np.ndarray,
    queue: np.ndarray,
    desk: Desk,
    out: Gradients,
) -> None:
    """Work on the blocks of `plan` until the shared `queue` has counted past them."""
    while True:
        block = claim(queue)
        if block >= len(plan):
            return
        job, outcome = plan[block], out.outcomes[block]
        sources = out.source_pois[job[SOURCE_SLOT] : job[SOURCE_SLOT] + job[SOURCES]]
        targets, count = _choose(model, lesson, urn, job, desk, sources, out.target_pois)
        columns = out.target_pois[job[TARGET_SLOT] : job[TARGET_SLOT] + count]
        user = np.int64(lesson.history.users[job[ROW]])
        pulls = out.targets[job[TARGET_SLOT] :]
        _forward(model, user, sources, columns, targets, lesson, job[ROW], desk, pulls)
        for place in range(OUTCOME):
            outcome[place] = 0
        if lesson.softmax:
            _softmax(desk, targets, count, outcome)
        else:
            _logistic(desk, targets, count, outcome)
        if lesson.for_decay:
            _decay_slopes(model, sources, columns, desk, pulls, outcome[SLOPES:])
        if lesson.for_vectors:
            slots = out.sources[job[SOURCE_SLOT] :]
            outcome[TARGETS] = targets
            outcome[COLUMNS] = _backward(
                model, lesson, len(sources), columns, targets, desk, pulls, slots
            )


@inner
def _choose(
    model: Parameters,
    lesson: Lesson,
    urn: Urn,
    job: np.ndarray,
    desk: Desk,
    sources: np.ndarray,
    slots: np.ndarray,
) -> tuple[int, int]:
    """Fill in the sources and the columns. Returns how many targets, and how many columns."""
    state, row, columns = stream(job[STREAM], 0), job[ROW], slots[job[TARGET_SLOT] :]
    start, end = lesson.history.starts[row], lesson.history.starts[row + 1]
    visited, length = lesson.history.pois[start:end], len(sources)
    origin, stretch, high = lesson.history.first_times[start], len(visited) / length, 0
    for place in range(length):  # one from each stretch of the history, which is all if it fits
        low, high = high, int((place + 1) * stretch + 1e-6)
        state, offset = below(state, high - low)
        sources[place] = visited[low + offset]
        desk.line[WEIGHT, place] = lesson.history_weights[start + low + offset] * (high - low)
        desk.line[LINE, place] = lesson.history.first_times[start + low + offset] - origin
        desk.anchors[place] = urn.places[sources[place]]
        prefetch_row(model.influence, sources[place])

    targets = 0
    first, last = lesson.wanted.starts[row] + job[PIECE], lesson.wanted.starts[row + 1]
    for entry in range(first, last, job[PIECES]):
        columns[targets] = lesson.wanted.pois[entry]
        desk.offsets[targets] = lesson.wanted_weights[entry]
        desk.found[targets] = lesson.wanted.first_times[entry] - origin
        prefetch_row(model.targets, columns[targets])
        targets += 1

    count, sizes = targets, len(NEIGHBOURHOOD_BITS)
    for number in range(job[NEGATIVES]):
        state, anchor = below(state, length)
        bits = NEIGHBOURHOOD_BITS[number % sizes if lesson.softmax else sizes - 1]
        state, place = draw(urn, np.int64(desk.anchors[anchor]), bits, state)
        columns[targets + number] = place
    for number in range(job[NEGATIVES]):  # apart from the draws, whose cache misses then overlap
        place = np.int64(columns[targets + number])
        if not holds(visited, urn.order[place]):
            columns[count] = urn.order[place]
            if lesson.softmax:
                desk.offsets[count] = job[NEGATIVES] * chance(urn, desk.anchors[:length], place)
            else:
                desk.offsets[count] = desk.offsets[number % targets]
            prefetch_row(model.targets, columns[count])
            prefetch(model.spots, columns[count] * SPOT)
            count += 1
    return targets, count


@inner
def _forward(
    model: Parameters,
    user: int,
    sources: np.ndarray,
    columns: np.ndarray,
    targets: int,
    lesson: Lesson,
    row: int,
    desk: Desk,
    pulls: np.ndarray,
) -> None:
    lay_out(model.spots, sources, desk.line)
    nearness(model, desk.line, len(sources), columns, desk.near)
    room, place = desk.near.shape[1], 0
    for column in range(len(columns)):
        found, itself = np.float32(np.inf), 0.0
        if column < targets:
            # Left in its own history, at distance 0 from itself, a target gives the label away.
            while place + 1 < len(sources) and sources[place] < columns[column]:
                place += 1
            if sources[place] == columns[column]:
                desk.near[column, place], itself = 0, desk.line[WEIGHT, place]
            found = desk.found[column]
        if column <= targets:  # all negatives have the same share
            weights = fill(0.0)
            for start in range(0, len(sources), WIDTH):
                factors = where_above(
                    load(desk.line, LINE * room + start), found, lesson.hindsight, 1.0
                )
                weights = fma(load(desk.line, WEIGHT * room + start), factors, weights)
            others = total(weights) - itself
            desk.shares[column] = lesson.masses[row] / others if others > 0 else 0
        else:
            desk.shares[column] = desk.shares[targets]
        for start in range(0, len(sources), WIDTH):
            factors = where_above(
                load(desk.line, LINE * room + start), found, lesson.hindsight, 1.0
            )
            at = column * room + start
            store(desk.near, at, load(desk.near, at) * factors * desk.shares[column])
    pull(model, user, sources, desk.near, len(columns), pulls)
    for column in range(len(columns)):
        desk.scores[column] = score_of(model, pulls, column, columns[column])


@inner
def _softmax(desk: Desk, targets: int, count: int, outcome: np.ndarray) -> None:
    """Each target against all negatives, which stand for 1 / their expected draws POIs each."""
    peak = np.float32(-np.inf)
    for column in range(targets, count):
        peak = max(peak, desk.scores[column])
    for start in range(0, count, WIDTH):
        store(desk.errors, start, exp2((load(desk.scores, start) - peak) * LOG2_E))
    rivals = 0.0
    for column in range(targets, count):
        desk.errors[column] /= desk.offsets[column]
        rivals += desk.errors[column]
    pressure = 0.0
    for column in range(targets):
        weight = desk.offsets[column] if desk.shares[column] > 0 else 0.0
        own = desk.errors[column] / (desk.errors[column] + rivals)
        pressure += weight / (desk.errors[column] + rivals)
        desk.errors[column] = weight * (1 - own)
        outcome[WEIGHT_SUM] += weight
        outcome[OBJECTIVE] += weight * np.log(own)
    for column in range(targets, count):
        desk.errors[column] *= -pressure


@inner
def _logistic(desk: Desk, targets: int, count: int, outcome: np.ndarray) -> None:
    for column in range(count):
        sign, weight = 1.0 if column < targets else -1.0, desk.offsets[column]
        margin = sign * desk.scores[column]
        desk.errors[column] = weight * sign / (1 + np.exp(margin))
        outcome[WEIGHT_SUM] += weight if column < targets else 0.0
        outcome[OBJECTIVE] += weight * (min(margin, 0.0) - np.log1p(np.exp(-abs(margin))))


@inner
def _decay_slopes(
    model: Parameters,
    sources: np.ndarray,
    columns: np.ndarray,
    desk: Desk,
    pulls: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """By ln scale, power, rate and shift: each bends `near` by the slope of ln f. Last comes the
    slope by the log of a factor on all of g · h but its first term."""
    width, room = model.influence.shape[1], desk.near.shape[1]
    for column in range(len(columns)):
        error, poi = desk.errors[column], columns[column]
        along = dot(pulls, column, model.targets, poi, width)
        slopes[0] += error * along
        slopes[4] += error * (along - pulls[column, 0] * model.targets[poi, 0])
    for term in range(1, 4):
        for column in range(len(columns)):
            for start in range(0, len(sources), WIDTH):
                bend = maximum(distances(desk.line, start, model.spots, columns[column]), FLOOR_KM)
                if term == 1:
                    bend = log2(bend + model.curve[3]) * (1 / LOG2_E)
                elif term == 3:
                    bend = model.curve[1] / (bend + model.curve[3])
                at = column * room + start
                store(desk.bent, at, load(desk.near, at) * bend)
        first = np.int64(0)
        combine(
            desk.bent,
            room,
            first + 1,
            len(columns),
            model.influence,
            sources,
            first,
            width,
            desk.pulls,
        )
        for column in range(len(columns)):
            along = dot(desk.pulls, column, model.targets, columns[column], width)
            slopes[term] += desk.errors[column] * along


@inner
def _backward(
    model: Parameters,
    lesson: Lesson,
    length: int,
    columns: np.ndarray,
    targets: int,
    desk: Desk,
    pulls: np.ndarray,
    slots: np.ndarray,
) -> int:
    """Turn `pulls` into the columns' gradients and fill `slots` with the sources'."""
    width, room, kept = model.influence.shape[1], desk.near.shape[1], 0
    for column in range(len(columns)):
        error = desk.errors[column]
        if column < targets or abs(error) >= lesson.negligible:
            for start in range(0, length, WIDTH):
                store(
                    desk.near, kept * room + start, load(desk.near, column * room + start) * error
                )
            for start in range(0, pulls.shape[1], WIDTH):
                scaled = load(pulls, column * pulls.shape[1] + start) * error
                store(pulls, kept * pulls.shape[1] + start, scaled)
            columns[kept], desk.errors[kept] = columns[column], error
            kept += 1
    zero, one = np.int64(0), np.int64(1)
    combine(desk.near, one, room, length, model.targets, columns[:kept], zero, width, slots)
    if len(model.taste):
        combine(
            desk.errors, zero, one, one, model.targets, columns[:kept], width, width, slots[length:]
        )
    return kept
