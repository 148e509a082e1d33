"""The arithmetic of a score, which training and recommending share.

A history's pull on POI j is the vector Σ_i weight_i · f(d_ij) · g_i, followed by the user's taste.
The score is its dot product with j's row of `targets`. The pull is also the gradient of that row,
so a training step needs two matrix products and not three.
"""

import numpy as np

from geoie.geo.simd_distance import POINT_FLOATS, apply_decay, distances, gather_points
from geoie.models.geoie.parameters import STRIP, Parameters
from geoie.runtime.compiling import inline, subroutine
from geoie.runtime.simd import WIDTH, broadcast, fma, load, prefetch, reduce_sum, splat, store

# A line holds a history by columns: its spots, and below them its weights.
WEIGHT = POINT_FLOATS
LINE = POINT_FLOATS + 1
# Products make this many rows at once, so their inputs and outputs have room for a multiple.
TILE = 4


@inline
def lay_out(spots: np.ndarray, pois: np.ndarray, line: np.ndarray) -> None:
    """Complete a line whose weights are set."""
    gather_points(spots, pois, line)
    for place in range(len(pois), (len(pois) + WIDTH - 1) // WIDTH * WIDTH):
        line[WEIGHT, place] = 0


@subroutine
def nearness(
    model: Parameters, line: np.ndarray, length: int, pois: np.ndarray, near: np.ndarray
) -> None:
    """near[j, i] = weight_i · f(d_ij), from the history in `line` to each of `pois`."""
    weights = WEIGHT * line.shape[1]
    for start in range(0, length, WIDTH):
        for row in range(len(pois)):
            store(near, row * near.shape[1] + start, distances(line, start, model.spots, pois[row]))
        # A second loop: the chain from coordinates to decay is too long to overlap in one.
        for row in range(len(pois)):
            at = row * near.shape[1] + start
            store(near, at, apply_decay(load(near, at), model.curve) * load(line, weights + start))


@subroutine
def combine(
    factors: np.ndarray,
    row_step: int,
    term_step: int,
    rows: int,
    table: np.ndarray,
    picks: np.ndarray,
    first: int,
    width: int,
    out: np.ndarray,
) -> None:
    """out[r, :width] = Σ_t factors.flat[r · row_step + t · term_step] · table[picks[t], first:]"""
    step = out.shape[1]
    for strip in range(0, width, STRIP):
        for row in range(0, rows, TILE):
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(0.0)
            at = row * row_step
            for pick in picks:
                source = pick * table.shape[1] + first + strip
                low, high = load(table, source), load(table, source + WIDTH)
                a, b = broadcast(factors, at), broadcast(factors, at + row_step)
                c, d = broadcast(factors, at + 2 * row_step), broadcast(factors, at + 3 * row_step)
                a0, a1, b0, b1 = (
                    fma(a, low, a0),
                    fma(a, high, a1),
                    fma(b, low, b0),
                    fma(b, high, b1),
                )
                c0, c1, d0, d1 = (
                    fma(c, low, c0),
                    fma(c, high, c1),
                    fma(d, low, d0),
                    fma(d, high, d1),
                )
                at += term_step
            at = row * step + strip
            store(out, at, a0)
            store(out, at + WIDTH, a1)
            store(out, at + step, b0)
            store(out, at + step + WIDTH, b1)
            store(out, at + 2 * step, c0)
            store(out, at + 2 * step + WIDTH, c1)
            store(out, at + 3 * step, d0)
            store(out, at + 3 * step + WIDTH, d1)


@inline
def pull(
    model: Parameters, user: int, history: np.ndarray, near: np.ndarray, rows: int, out: np.ndarray
) -> None:
    """The pull for each of the first rows of `near`. A negative user has no taste."""
    width = model.influence.shape[1]
    zero, one = np.int64(0), np.int64(1)  # a literal would compile `combine` once more
    combine(near, near.shape[1], one, rows, model.influence, history, zero, width, out)
    for start in range(0, model.targets.shape[1] - width, WIDTH):
        taste = load(model.taste, user * width + start) if user >= 0 else splat(0.0)
        for row in range(rows):
            store(out, row * out.shape[1] + width + start, taste)


@inline
def prefetch_row(table: np.ndarray, row: int) -> None:
    for start in range(0, table.shape[1], WIDTH):
        prefetch(table, row * table.shape[1] + start)


@inline
def dot(left: np.ndarray, row: int, right: np.ndarray, other: int, width: int) -> np.float32:
    low = high = splat(0.0)
    row, other = row * left.shape[1], other * right.shape[1]
    for start in range(0, width, STRIP):
        low = fma(load(left, row + start), load(right, other + start), low)
        high = fma(load(left, row + start + WIDTH), load(right, other + start + WIDTH), high)
    return reduce_sum(low + high)


@inline
def score_of(model: Parameters, pulls: np.ndarray, row: int, poi: int) -> np.float32:
    return model.popularity[poi] + dot(pulls, row, model.targets, poi, model.targets.shape[1])
