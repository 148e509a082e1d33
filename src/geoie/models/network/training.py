"""Training a network with Adam, under a softmax loss over each list of candidates."""

from typing import NamedTuple

import numpy as np

from geoie.models.geoie.kernels import TILE, gather_matmul
from geoie.models.network import (
    HIGHEST,
    INVERSE_DEVIATION,
    LOWEST,
    MEAN,
    Network,
    forward,
    standardise,
)
from geoie.runtime.compiling import kernel, no_alloc_kernel, subroutine, vectorized
from geoie.runtime.simd import WIDTH, aligned_zeros, fma, load, maximum, store, where_above
from geoie.runtime.threads import parallel_map

LISTS_PER_BATCH, WARM_UP_STEPS, INPUT_SAMPLE = 32, 20, 20_000
f32 = np.float32


class Schedule(NamedTuple):
    members: int  # the network is the mean of this many, which train apart and at the same time
    units: int  # in each member: a multiple of WIDTH
    epochs: int
    learning_rate: float
    weight_decay: float


class Lists(NamedTuple):
    """A block of sampled lists of candidates."""

    starts: np.ndarray  # list i has the rows starts[i]:starts[i + 1]
    features: np.ndarray  # (rows, width), with TILE more rows of padding
    offsets: np.ndarray  # for each row: what is added to its score in the softmax
    labels: np.ndarray  # for each row: its weight if the person went there, or else 0


def train_network(prior: Network, blocks: list[Lists], schedule: Schedule, seed: int) -> Network:
    """Correct an untrained network. The blocks' features are overwritten with standardised ones."""
    step = sum(len(block.offsets) for block in blocks) // INPUT_SAMPLE + 1
    sample = np.concatenate([block.features[:-TILE:step] for block in blocks])
    merged = Network.zeros(len(prior.hidden), schedule.members * schedule.units)
    merged.inputs[:] = _fit_inputs(prior.inputs.copy(), sample)

    def standardised(block: Lists) -> Lists:
        x, priors = np.require(block.features, requirements="W"), np.empty_like(block.offsets)
        standardise(merged.inputs, x[:-TILE], x, priors)
        return Lists(block.starts.copy(), x, block.offsets + priors, block.labels.copy())

    blocks = parallel_map(standardised, blocks)
    members = parallel_map(
        lambda number: _train_member(merged, blocks, schedule, [seed, number]),
        range(schedule.members),
    )
    halves = [np.split(member.hidden, 2, axis=1) for member in members]
    merged.hidden[:] = np.hstack([pair[half] for half in (0, 1) for pair in halves])
    merged.output[:] = np.concatenate([member.output for member in members]) / len(members)
    merged.linear[:] = np.mean([member.linear for member in members], axis=0)
    return merged


def _fit_inputs(inputs: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Complete `Network.inputs` with each feature's range, mean and deviation in a sample."""
    inputs[LOWEST], inputs[HIGHEST], inputs[INVERSE_DEVIATION] = -np.inf, np.inf, 1
    standardise(inputs, sample, sample, np.empty(len(sample), np.float32))
    inputs[LOWEST], inputs[HIGHEST] = sample.min(axis=0), sample.max(axis=0)
    inputs[MEAN], inputs[INVERSE_DEVIATION] = sample.mean(axis=0), 1 / (sample.std(axis=0) + 0.02)
    inputs[[MEAN, INVERSE_DEVIATION], 0] = 0, 1  # the constant feature, which gives the biases
    return inputs


def _train_member(
    like: Network, blocks: list[Lists], schedule: Schedule, seed: list[int]
) -> Network:
    rng, units = np.random.default_rng(seed), schedule.units
    features, width = len(like.hidden), len(like.linear)
    state = aligned_zeros(4, width + (2 * features + 1) * units)
    network, gradients = (
        Network(like.inputs, row[:width], row[width:-units].reshape(features, -1), row[-units:])
        for row in state[:2]
    )
    deviations = np.repeat([1.0, 0.5], units) / np.sqrt(features)
    network.hidden[:] = rng.normal(0, deviations, network.hidden.shape)
    network.output[:] = rng.normal(0, 0.05, units)
    batches = [
        (block, numbers)
        for block in blocks * schedule.epochs
        for numbers in np.array_split(
            rng.permutation(len(block.starts) - 1), -(-len(block.starts) // LISTS_PER_BATCH)
        )
    ]
    # Each epoch's batches are shuffled across the blocks. The rate warms up, and then falls to 0.
    epochs = np.split(np.arange(len(batches)), schedule.epochs)
    order = np.concatenate([rng.permutation(epoch) for epoch in epochs])
    longest = max(np.diff(block.starts).max(initial=0) for block in blocks)
    hidden, product = aligned_zeros(longest + TILE, 2 * units), aligned_zeros(width, 2 * units)
    for step, batch in enumerate(order.tolist(), 1):
        rate = schedule.learning_rate * min(step / WARM_UP_STEPS, 1) * (1 - step / len(order))
        add_gradients(network, *batches[batch], hidden, product, gradients)
        _adam_step(state, step, rate, schedule.weight_decay)
    return network


@no_alloc_kernel
def _adam_step(state: np.ndarray, step: int, rate: float, weight_decay: float) -> None:
    """Apply and clear the gradients. `state` has rows of parameters, gradients and two moments."""
    parameters, gradients, mean, square = state[0], state[1], state[2], state[3]
    correction = f32(1 / (1 - 0.99**step))
    for i in range(len(parameters)):
        mean[i] += f32(0.1) * (gradients[i] - mean[i])
        square[i] += f32(0.01) * (gradients[i] * gradients[i] - square[i])
        move = mean[i] / (np.sqrt(square[i] * correction) + f32(1e-6))
        parameters[i] -= f32(rate) * (move + f32(weight_decay) * parameters[i])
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
    columns = np.arange(max(len(hidden), len(product))).astype(np.int32)
    scores = np.empty(len(hidden), np.float32)
    for number in numbers:
        _add_list(network, lists, number, columns, hidden, scores, product, gradients)


@vectorized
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
    x, labels, features = lists.features[start:], lists.labels[start:], len(network.hidden)
    peak, total, weight = f32(-np.inf), f32(0), f32(0)
    for row in range(count):
        scores[row] = lists.offsets[start + row]
    forward(network, x, count, columns[:features], hidden, scores)
    for row in range(count):
        peak, weight = max(peak, scores[row]), weight + labels[row]
    for row in range(count):
        scores[row] = np.exp(scores[row] - peak)
        total += scores[row]
    for row in range(count):
        error = weight * scores[row] / total - labels[row]
        _backward(network, x[row], error, hidden[row], gradients)
    zero, one = np.int64(0), np.int64(1)
    gather_matmul(
        x, one, x.shape[1], features, hidden, columns[:count], zero, hidden.shape[1], product
    )
    for at in range(0, gradients.hidden.size, WIDTH):
        store(gradients.hidden, at, load(gradients.hidden, at) + load(product, at))


@subroutine
def _backward(
    network: Network, x: np.ndarray, error: np.float32, hidden: np.ndarray, gradients: Network
) -> None:
    """Turn `hidden` from x A and x B into the gradients by them, given that by the score."""
    units = len(network.output)
    for at in range(0, units, WIDTH):
        active, gate = maximum(load(hidden, at), 0.0), load(hidden, units + at) + 1.0
        upstream = load(network.output, at) * error
        store(gradients.output, at, fma(active * gate, error, load(gradients.output, at)))
        store(hidden, at, where_above(active, 0.0, upstream * gate, 0.0))
        store(hidden, units + at, upstream * active)
    for at in range(0, len(x), WIDTH):
        store(gradients.linear, at, fma(load(x, at), error, load(gradients.linear, at)))
