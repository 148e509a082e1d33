"""The arithmetic of a score, which training and retrieval share.

The *context vector* of a history for POI j is Σ_i w_i · f(d_ij) · g_i, followed by the user's taste
vector if there is one. The score is its dot product with j's row of `targets`, plus j's popularity.
The context is also the gradient of that row, which saves training a matrix product.
"""

import numpy as np

from geoie.geo.simd_distance import POINT_FLOATS, apply_decay, distances, gather_points
from geoie.models.geoie.parameters import STRIP, Parameters
from geoie.runtime.compiling import inline, subroutine
from geoie.runtime.simd import (
    MANY_REGISTERS,
    WIDTH,
    broadcast,
    fma,
    load,
    prefetch,
    reduce_sum,
    splat,
    store,
)

# A *history block* is a float32 matrix with one column for each visited POI. Its first rows hold
# the POIs' split points, and the row WEIGHT holds their weights.
WEIGHT = POINT_FLOATS
BLOCK_ROWS = POINT_FLOATS + 1
# Matrix products compute this many rows at once, so their buffers are padded to a multiple.
TILE = 4


@inline
def fill_history_block(split_points: np.ndarray, pois: np.ndarray, block: np.ndarray) -> None:
    """Write the positions of `pois` into a history block, and zero the weights of its padding."""
    gather_points(split_points, pois, block)
    for i in range(len(pois), (len(pois) + WIDTH - 1) // WIDTH * WIDTH):
        block[WEIGHT, i] = 0


@subroutine
def weigh_pairs(
    model: Parameters, block: np.ndarray, length: int, pois: np.ndarray, pair_weights: np.ndarray
) -> None:
    """Set pair_weights[j, i] = w_i · f(d_ij) for the `length` POIs i of `block`, j in `pois`."""
    weights = WEIGHT * block.shape[1]
    for start in range(0, length, WIDTH):
        for row in range(len(pois)):
            store(
                pair_weights,
                row * pair_weights.shape[1] + start,
                distances(block, start, model.split_points, pois[row]),
            )
        # A second loop: the chain from coordinates to decay is too long to overlap in one.
        for row in range(len(pois)):
            at = row * pair_weights.shape[1] + start
            store(
                pair_weights,
                at,
                apply_decay(load(pair_weights, at), model.curve) * load(block, weights + start),
            )


@subroutine
def gather_matmul(
    factors: np.ndarray,
    row_step: int,
    term_step: int,
    rows: int,
    table: np.ndarray,
    table_rows: np.ndarray,
    first: int,
    width: int,
    out: np.ndarray,
) -> None:
    """Multiply a strided matrix by selected rows of `table`. For each r < `rows`:

    out[r, :width] = Σ_t factors.flat[r · row_step + t · term_step] · table[table_rows[t], first:]
    """
    step = out.shape[1]
    # A tile's sums must fit in registers. With few of them, a tile is one vector wide: its second
    # half is never stored, so the compiler drops it. The results are the same.
    for strip in range(0, width, STRIP if MANY_REGISTERS else WIDTH):
        for row in range(0, rows, TILE):
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(0.0)
            at = row * row_step
            for pick in table_rows:
                source = pick * table.shape[1] + first + strip
                low = load(table, source)
                high = load(table, source + WIDTH) if MANY_REGISTERS else low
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
            store(out, at + step, b0)
            store(out, at + 2 * step, c0)
            store(out, at + 3 * step, d0)
            if MANY_REGISTERS:
                store(out, at + WIDTH, a1)
                store(out, at + step + WIDTH, b1)
                store(out, at + 2 * step + WIDTH, c1)
                store(out, at + 3 * step + WIDTH, d1)


@inline
def context_vectors(
    model: Parameters,
    user: int,
    history: np.ndarray,
    pair_weights: np.ndarray,
    rows: int,
    out: np.ndarray,
) -> None:
    """Write a context vector to `out` for each of the first `rows` rows of `pair_weights`.

    `history` lists the visited POIs. A negative `user` is a new person, whose taste is zero.
    """
    width = model.influence.shape[1]
    zero, one = np.int64(0), np.int64(1)  # a literal would compile `gather_matmul` once more
    gather_matmul(
        pair_weights, pair_weights.shape[1], one, rows, model.influence, history, zero, width, out
    )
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
    """Return the dot product of the first `width` floats of `left[row]` and `right[other]`."""
    low = high = splat(0.0)
    row, other = row * left.shape[1], other * right.shape[1]
    for start in range(0, width, STRIP):
        low = fma(load(left, row + start), load(right, other + start), low)
        high = fma(load(left, row + start + WIDTH), load(right, other + start + WIDTH), high)
    return reduce_sum(low + high)


@inline
def score_from_context(model: Parameters, contexts: np.ndarray, row: int, poi: int) -> np.float32:
    """Return the score of `poi`, given its context vector in `contexts[row]`."""
    return model.popularity[poi] + dot(contexts, row, model.targets, poi, model.targets.shape[1])
