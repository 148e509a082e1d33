"""The gradient kernel against finite differences, with the settings that training really uses."""

import numpy as np
import pytest
from models.geoie import equations

from geoie.geo.decay import Decay
from geoie.geo.sphere import to_points
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.history_weights import HistoryWeights
from geoie.models.geoie.training import epoch, layout, paper
from geoie.models.geoie.training.batches import BlockSize
from geoie.models.geoie.training.gradients import compute_gradients
from geoie.models.geoie.training.sampling import (
    NEIGHBOURHOOD_BITS,
    NegativeSampler,
    draw,
    draw_probability,
)
from geoie.runtime.compiling import kernel
from geoie.runtime.random import random_int, random_state

POIS, WIDTH, SLOTS = 400, 32, 420


def training_data(history, softmax):
    if softmax:
        return epoch.training_set(history, history), BlockSize(
            epoch.MAX_SOURCES, epoch.MAX_TARGETS, 192
        )
    data = layout.TrainingSet.of(history, HistoryWeights(), history, history.counts)
    size = BlockSize(paper.MAX_SOURCES, paper.MAX_TARGETS, 10)
    return data._replace(softmax=False, min_gradient=0.0), size


class Block:
    """One block as the kernel sees it, and its objective in plain float64.

    With 90 POIs the history is longer than a block, so sources are sampled and targets are split.
    """

    def __init__(self, variant, softmax, length):
        rng = np.random.default_rng(1)
        self.places, self.decay = (
            equations.random_places(rng, POIS, 0.03),
            equations.DECAYS[variant],
        )
        model = equations.random_model(rng, self.places, self.decay, 1, taste=True)
        history = equations.random_histories(rng, POIS, [length])
        data, size = training_data(history, softmax)
        self.data = data._replace(decay_gradients=True)
        tree = SpatialTree.of(to_points(*self.places.T))
        sampler = NegativeSampler.of(tree, rng.integers(1, 30, POIS))
        plan = size.plan(data, np.arange(1), rng)[:1]
        plan[:, [layout.SOURCE_SLOT, layout.TARGET_SLOT]] = 0

        def run(data):
            workspace = layout.Workspace.allocate(100, SLOTS, WIDTH)
            out = layout.Gradients(
                np.zeros(SLOTS, np.int32),
                np.zeros((SLOTS, WIDTH), np.float32),
                np.zeros(SLOTS, np.int32),
                np.zeros((SLOTS, 2 * WIDTH), np.float32),
                np.zeros((1, layout.TOTALS_WIDTH)),
            )
            compute_gradients(model, data, sampler, plan, np.zeros(1, np.int64), workspace, out)
            return out, out.target_pois[: int(out.totals[0, layout.COLUMNS])], workspace

        self.out, self.kept_columns, _ = run(self.data)
        # The same draws again with nothing pruned, to learn all of the block's negatives.
        _, self.columns, workspace = run(self.data._replace(min_gradient=0.0))
        self.targets = int(self.out.totals[0, layout.TARGETS])
        self.negative_weights = workspace.column_weights[self.targets : len(self.columns)]
        self.sources = self.out.source_pois[: plan[0, layout.SOURCES]]
        vectors = {name: getattr(model, name).astype(float) for name in model._fields[:3]}
        self.model, self.weights = model._replace(**vectors), self._source_weights()

    def _source_weights(self):
        """Sources by columns: a stratum's weight, less for later visits, without the column."""
        history, count = self.data.history, len(self.sources)
        sources = np.searchsorted(history.pois, self.sources)
        targets = np.searchsorted(history.pois, self.columns[: self.targets])
        strata = np.diff(np.arange(count + 1) * len(history.pois) // count)
        weights = np.outer(self.data.history_weights[sources] * strata, np.ones(len(self.columns)))
        later = history.first_times[sources, None] > history.first_times[targets]
        weights[:, : self.targets] *= np.where(later, self.data.later_weight, 1)
        weights[self.sources[:, None] == self.columns] = 0
        self.target_weights = self.data.target_weights[targets]
        return weights * self.data.history_weights.sum(dtype=float) / weights.sum(axis=0)

    def objective(self, decay=None):
        person = 0, self.sources, self.weights
        s = equations.scores(self.model, self.places, decay or self.decay, *person, self.columns)
        visited, drawn, weights = s[: self.targets], s[self.targets :], self.target_weights
        if self.data.softmax:
            others = (np.exp(drawn) / self.negative_weights).sum()
            return weights @ (visited - np.log(np.exp(visited) + others))
        return -weights @ np.logaddexp(0, -visited) - self.negative_weights @ np.logaddexp(0, drawn)

    def finite_difference(self, table, index):
        table[index] += 1e-6
        above = self.objective()
        table[index] -= 2e-6
        below = self.objective()
        table[index] += 1e-6
        return (above - below) / 2e-6


CASES = [(v, softmax, n) for v in equations.DECAYS for softmax in (True, False) for n in (19, 90)]


@pytest.fixture(params=CASES)
def block(request):
    return Block(*request.param)


def test_the_objective(block):
    assert len(block.columns) > block.targets + 10
    assert not set(block.columns[block.targets :]) & set(block.data.history.pois)
    assert block.out.totals[0, layout.OBJECTIVE] == pytest.approx(block.objective(), rel=1e-4)


def test_vector_gradients_agree_with_finite_differences(block):
    model, out, count = block.model, block.out, len(block.sources)
    influence, targets = np.zeros_like(model.influence), np.zeros_like(model.targets)
    influence[block.sources] = out.sources[:count]
    np.add.at(targets, block.kept_columns, out.targets[: len(block.kept_columns)])
    # Each negative that the kernel prunes may take a gradient of up to min_gradient with it.
    pruned = len(block.columns) - len(block.kept_columns)
    tolerance = 2e-4 + block.data.min_gradient * np.sqrt(pruned)
    for table, ours, rows in (
        (model.influence, influence, block.sources[::3]),
        (model.targets, targets, block.columns[::5]),
        (model.taste, out.sources[count:], [0]),
    ):
        indices = [(row, (7 * row + shift) % table.shape[1]) for row in rows for shift in (0, 45)]
        finite = [block.finite_difference(table, index) for index in indices]
        np.testing.assert_allclose([ours[i] for i in indices], finite, atol=tolerance, rtol=2e-3)


def test_decay_gradients_agree_with_finite_differences(block):
    for term, step in enumerate((1e-6, 1e-6, 1e-9, 1e-7)):
        above, below = (Decay(*(block.decay + np.eye(4)[term] * way)) for way in (step, -step))
        finite = (block.objective(above) - block.objective(below)) / (2 * step)
        finite *= block.decay.scale if term == 0 else 1
        ours = block.out.totals[0, layout.DECAY_GRADIENTS + term]
        assert ours == pytest.approx(finite, rel=3e-3, abs=1e-3)


def test_the_gradient_that_tunes_the_penalty(block):
    before = block.objective()
    block.model.influence[:, 1:] *= 1 + 1e-7
    finite = (block.objective() - before) / 1e-7
    ours = block.out.totals[0, layout.DECAY_GRADIENTS + 4]
    assert ours == pytest.approx(finite, rel=3e-3, abs=1e-3)


@kernel
def drawn_and_expected(sampler, anchors, draws):
    drawn, state = np.zeros(len(sampler.order)), random_state(0, 0)
    for number in range(draws):
        state, anchor = random_int(state, len(anchors))
        state, position = draw(sampler, anchors[anchor], NEIGHBOURHOOD_BITS[number % 4], state)
        drawn[position] += 1
    return drawn, draws * np.array(
        [draw_probability(sampler, anchors, i) for i in range(len(drawn))]
    )


def test_negatives_are_drawn_as_often_as_the_correction_assumes():
    rng = np.random.default_rng(0)
    tree = SpatialTree.of(to_points(*rng.normal(0, 1, (2, 5000))))
    sampler = NegativeSampler.of(tree, rng.integers(1, 40, 5000))
    drawn, expected = drawn_and_expected(sampler, np.array([3, 70, 4999], np.int32), 2_000_000)
    assert expected.sum() == pytest.approx(2_000_000)
    assert ((drawn - expected) ** 2 / expected).mean() == pytest.approx(1, abs=0.1)


def test_count_weights():
    weights = paper.count_weights(np.array([1, 5]), 10)
    np.testing.assert_allclose(weights, [24.02585, 25.63529], rtol=1e-6)
