"""Training the network with Adam, under a softmax loss over each list of candidates."""

from typing import NamedTuple

import numpy as np

from geoie.models.geoie.kernels import TILE, gather_matmul
from geoie.models.moments.feature_names import FEATURES, ROW_WIDTH
from geoie.models.moments.network import (
    HIGHEST,
    INVERSE_DEVIATION,
    LOWEST,
    MEAN,
    Network,
    forward,
    standardise,
)
from geoie.runtime.compiling import kernel, no_alloc_kernel, subroutine, vectorized
from geoie.runtime.simd import aligned_zeros
from geoie.runtime.threads import parallel_map

# The network is the mean of this many members, which train apart and at the same time.
MEMBERS, UNITS = 4, 32
EPOCHS, LISTS_PER_BATCH, LEARNING_RATE, WEIGHT_DECAY = 3, 32, 0.01, 0.15
MAX_LIST = 40
f32 = np.float32


class Lists(NamedTuple):
    """A block of sampled lists of candidates. The first of each is where the person went."""

    starts: np.ndarray  # list i has the rows starts[i]:starts[i + 1]
    features: np.ndarray  # (rows, ROW_WIDTH), with TILE more rows of padding
    offsets: np.ndarray  # for each row: what the sampling adds to its score in the softmax


def train_network(blocks: list[Lists], seed: int) -> Network:
    """Train on blocks of raw features, which are overwritten with standardised ones."""
    step = sum(len(block.offsets) for block in blocks) // 30_000 + 1
    inputs = _fit_inputs(np.concatenate([block.features[:-TILE:step] for block in blocks]))

    def standardised(block: Lists) -> Lists:
        x, priors = np.require(block.features, requirements="W"), np.empty_like(block.offsets)
        standardise(inputs, x[:-TILE], x, priors)
        return Lists(block.starts.copy(), x, block.offsets + priors)

    blocks = parallel_map(standardised, blocks)
    members = parallel_map(lambda n: _train_member(inputs, blocks, [seed, n]), range(MEMBERS))
    merged = Network.untrained(MEMBERS * UNITS)._replace(inputs=inputs)
    halves = [np.split(member.hidden, 2, axis=1) for member in members]
    merged.hidden[:] = np.hstack([pair[half] for half in (0, 1) for pair in halves])
    merged.output[:] = np.concatenate([member.output for member in members]) / MEMBERS
    merged.linear[:] = np.mean([member.linear for member in members], axis=0)
    return merged


def _fit_inputs(sample: np.ndarray) -> np.ndarray:
    """Return `Network.inputs` with each feature's range, mean and deviation in a sample."""
    inputs = Network.untrained().inputs
    inputs[LOWEST], inputs[HIGHEST], inputs[INVERSE_DEVIATION] = -np.inf, np.inf, 1
    standardise(inputs, sample, sample, np.empty(len(sample), np.float32))
    inputs[LOWEST], inputs[HIGHEST] = sample.min(axis=0), sample.max(axis=0)
    inputs[MEAN], inputs[INVERSE_DEVIATION] = sample.mean(axis=0), 1 / (sample.std(axis=0) + 0.02)
    inputs[[MEAN, INVERSE_DEVIATION], FEATURES.index("one")] = 0, 1
    return inputs


def _views(inputs: np.ndarray, flat: np.ndarray) -> Network:
    """View one flat array as a member's parameters, or as their gradients."""
    linear, hidden, output = np.split(flat, [ROW_WIDTH, -UNITS])
    return Network(inputs, linear, hidden.reshape(ROW_WIDTH, 2 * UNITS), output)


def _train_member(inputs: np.ndarray, blocks: list[Lists], seed: list[int]) -> Network:
    rng, state = np.random.default_rng(seed), aligned_zeros(4, ROW_WIDTH * (1 + 2 * UNITS) + UNITS)
    network, gradients = _views(inputs, state[0]), _views(inputs, state[1])
    deviations = np.repeat([1.0, 0.5], UNITS) / np.sqrt(len(FEATURES))
    network.hidden[: len(FEATURES)] = rng.normal(0, deviations, (len(FEATURES), 2 * UNITS))
    network.output[:] = rng.normal(0, 0.05, UNITS)
    batches = [
        (block, numbers)
        for block in blocks * EPOCHS
        for numbers in np.array_split(
            rng.permutation(len(block.starts) - 1), -(-len(block.starts) // LISTS_PER_BATCH)
        )
    ]
    # Each epoch's batches are shuffled across the blocks. The rate warms up, and then falls to 0.
    order = np.concatenate([rng.permutation(e) for e in np.split(np.arange(len(batches)), EPOCHS)])
    hidden, product = aligned_zeros(MAX_LIST + TILE, 2 * UNITS), aligned_zeros(ROW_WIDTH, 2 * UNITS)
    for step, batch in enumerate(order.tolist(), 1):
        rate = LEARNING_RATE * min(step / 20, 1) * (1 - step / len(order))
        add_gradients(network, *batches[batch], hidden, product, gradients)
        _adam_step(state, step, rate)
    return network


@no_alloc_kernel
def _adam_step(state: np.ndarray, step: int, rate: float) -> None:
    """Apply and clear the gradients. `state` has rows of parameters, gradients and two moments."""
    parameters, gradients, mean, square = state[0], state[1], state[2], state[3]
    correction = f32(1 / (1 - 0.99**step))
    for i in range(len(parameters)):
        mean[i] += f32(0.1) * (gradients[i] - mean[i])
        square[i] += f32(0.01) * (gradients[i] * gradients[i] - square[i])
        move = mean[i] / (np.sqrt(square[i] * correction) + f32(1e-6))
        parameters[i] -= f32(rate) * (move + f32(WEIGHT_DECAY) * parameters[i])
        gradients[i] = 0


@kernel
def add_gradients(
    network: Network,
    lists: Lists,
    numbers: np.ndarray,
    hidden: np.ndarray,
    product: np.ndarray,
    gradients: Network,
) -> None:
    """Add the gradients of these lists' cross-entropies. `hidden` and `product` are buffers."""
    columns, scores = np.arange(ROW_WIDTH).astype(np.int32), np.empty(MAX_LIST, np.float32)
    for number in numbers:
        _add_list(network, lists, number, columns, hidden, scores, product, gradients)


@subroutine
def _add_list(
    network: Network,
    lists: Lists,
    number: int,
    columns: np.ndarray,
    hidden: np.ndarray,
    scores: np.ndarray,
    product: np.ndarray,
    gradients: Network,
) -> None:
    start, count = lists.starts[number], lists.starts[number + 1] - lists.starts[number]
    x, peak, total = lists.features[start:], f32(-np.inf), f32(0)
    for row in range(count):
        scores[row] = lists.offsets[start + row]
    forward(network, x, count, columns[: len(FEATURES)], hidden, scores)
    for row in range(count):
        peak = max(peak, scores[row])
    for row in range(count):
        scores[row] = np.exp(scores[row] - peak)
        total += scores[row]
    for row in range(count):
        _backward(network, x[row], scores[row] / total - f32(row == 0), hidden[row], gradients)
    zero, one = np.int64(0), np.int64(1)
    gather_matmul(
        x, one, x.shape[1], len(FEATURES), hidden, columns[:count], zero, hidden.shape[1], product
    )
    for feature in range(len(FEATURES)):
        for unit in range(2 * UNITS):
            gradients.hidden[feature, unit] += product[feature, unit]


@vectorized
def _backward(
    network: Network, x: np.ndarray, error: np.float32, hidden: np.ndarray, gradients: Network
) -> None:
    """Given the gradient by one score, turn `hidden` from x A and x B into the gradients by
    them."""
    for unit in range(UNITS):
        active, gate = max(hidden[unit], f32(0)), f32(1) + hidden[UNITS + unit]
        upstream = error * network.output[unit]
        gradients.output[unit] += error * active * gate
        hidden[unit], hidden[UNITS + unit] = upstream * gate * f32(active > 0), upstream * active
    for feature in range(ROW_WIDTH):
        gradients.linear[feature] += error * x[feature]
