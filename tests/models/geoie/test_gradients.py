import numpy as np
import pytest
from models.geoie import equations

from geoie.geo.decay import Decay
from geoie.geo.sphere import to_points
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.history_weights import HistoryWeights
from geoie.models.geoie.training import gradients as blocks
from geoie.models.geoie.training import layout as lesson
from geoie.models.geoie.training.batches import Shape
from geoie.models.geoie.training.paper import count_weights
from geoie.models.geoie.training.sampling import NEIGHBOURHOOD_BITS, NegativeSampler, chance, draw
from geoie.runtime.compiling import kernel
from geoie.runtime.random import random_int, random_state

POIS, LENGTH, WIDTH = 60, 19, 32


class Block:
    """One user's block as the kernel sees it, and its objective in plain float64."""

    def __init__(self, variant, softmax, spread):
        rng = np.random.default_rng(1)
        self.places, self.decay = (
            equations.random_places(rng, POIS, spread),
            equations.DECAYS[variant],
        )
        model = equations.random_model(rng, self.places, self.decay, 1, taste=True)
        history = equations.random_histories(rng, POIS, [LENGTH])
        self.lesson = lesson.TrainingSet.of(
            history, HistoryWeights(0.5, 1.0, 0.2), history, history.counts
        )
        self.lesson = self.lesson._replace(softmax=softmax, for_decay=True, negligible=0.0)
        sampler = NegativeSampler.of(
            SpatialTree.of(to_points(*self.places.T)), rng.integers(1, 30, POIS)
        )
        plan = Shape(64, 64, 40 if softmax else 2).plan(self.lesson, np.arange(1), rng)
        plan[:, [lesson.SOURCE_SLOT, lesson.TARGET_SLOT]] = 0
        desk = lesson.Workspace_.sized(64, 80, WIDTH)
        self.out = lesson.Gradients(
            np.zeros(80, np.int32),
            np.zeros((80, WIDTH), np.float32),
            np.zeros(80, np.int32),
            np.zeros((80, 2 * WIDTH), np.float32),
            np.zeros((1, lesson.OUTCOME)),
        )
        blocks.differentiate(
            model, self.lesson, sampler, plan, np.zeros(1, np.int64), desk, self.out
        )
        self.columns = self.out.target_pois[: int(self.out.outcomes[0, lesson.COLUMNS])]
        self.offsets = desk.offsets[LENGTH : len(self.columns)].astype(float)
        vectors = {name: getattr(model, name).astype(float) for name in model._fields[:3]}
        self.model = model._replace(**vectors)

    def objective(self, decay=None):
        taught = self.lesson
        person = 0, taught.history.pois, taught.history_weights
        s = equations.scores(
            self.model, self.places, decay or self.decay, *person, self.columns, True
        )
        visited, drawn, weights = s[:LENGTH], s[LENGTH:], taught.wanted_weights
        if taught.softmax:
            return weights @ (
                visited - np.log(np.exp(visited) + (np.exp(drawn) / self.offsets).sum())
            )
        return -weights @ np.logaddexp(0, -visited) - self.offsets @ np.logaddexp(0, drawn)

    def slope(self, table, place):
        table[place] += 1e-6
        above = self.objective()
        table[place] -= 2e-6
        under = self.objective()
        table[place] += 1e-6
        return (above - under) / 2e-6


@pytest.fixture(params=[(v, loss, 0.03) for v in equations.DECAYS for loss in (True, False)])
def block(request):
    return Block(*request.param)


def test_the_objective(block):
    assert len(block.columns) > LENGTH + 10
    assert not set(block.columns[LENGTH:]) & set(block.lesson.history.pois)
    assert block.out.outcomes[0, lesson.OBJECTIVE] == pytest.approx(block.objective(), rel=1e-4)


def test_vector_gradients_agree_with_finite_differences(block):
    model, out = block.model, block.out
    influence, targets = np.zeros_like(model.influence), np.zeros_like(model.targets)
    influence[out.source_pois[:LENGTH]] = out.sources[:LENGTH]
    np.add.at(targets, block.columns, out.targets[: len(block.columns)])
    pairs = (
        (model.influence, influence),
        (model.targets, targets),
        (model.taste, out.sources[LENGTH:]),
    )
    for table, ours in pairs:
        places = [
            (row, (7 * row + shift) % table.shape[1])
            for row in range(len(table))
            for shift in (0, 31, 45)
        ]
        finite = [block.slope(table, place) for place in places]
        np.testing.assert_allclose([ours[place] for place in places], finite, atol=2e-4, rtol=2e-3)


def test_decay_gradients_agree_with_finite_differences(block):
    for term, step in enumerate((1e-6, 1e-6, 1e-9, 1e-7)):
        above, under = (Decay(*(block.decay + np.eye(4)[term] * way)) for way in (step, -step))
        finite = (block.objective(above) - block.objective(under)) / (2 * step)
        finite *= block.decay.scale if term == 0 else 1
        assert block.out.outcomes[0, lesson.SLOPES + term] == pytest.approx(
            finite, rel=3e-3, abs=1e-3
        )


def test_the_slope_that_steers_the_penalty(block):
    rest = block.model.influence[:, 1:]
    before = block.objective()
    rest *= 1 + 1e-7
    finite = (block.objective() - before) / 1e-7
    assert block.out.outcomes[0, lesson.SLOPES + 4] == pytest.approx(finite, rel=3e-3, abs=1e-3)


@kernel
def drawn_and_expected(sampler, anchors, draws):
    drawn, state = np.zeros(len(sampler.order)), random_state(0, 0)
    for number in range(draws):
        state, anchor = random_int(state, len(anchors))
        state, place = draw(sampler, anchors[anchor], NEIGHBOURHOOD_BITS[number % 4], state)
        drawn[place] += 1
    return drawn, np.array([draws * chance(sampler, anchors, place) for place in range(len(drawn))])


def test_negatives_are_drawn_as_often_as_the_correction_assumes():
    rng = np.random.default_rng(0)
    sampler = NegativeSampler.of(
        SpatialTree.of(to_points(*rng.normal(0, 1, (2, 5000)))), rng.integers(1, 40, 5000)
    )
    drawn, expected = drawn_and_expected(sampler, np.array([3, 70, 4999], np.int32), 2_000_000)
    assert expected.sum() == pytest.approx(2_000_000)
    assert ((drawn - expected) ** 2 / expected).mean() == pytest.approx(1, abs=0.1)


def test_count_weights():
    np.testing.assert_allclose(count_weights(np.array([1, 5]), 10), [24.02585, 25.63529], rtol=1e-6)
