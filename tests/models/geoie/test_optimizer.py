"""The optimiser's kernel against a plain NumPy statement of one step."""

import copy

import numpy as np
import pytest
from models.geoie import equations

import geoie
from geoie.geo.tree import SpatialTree
from geoie.models.geoie.training import layout
from geoie.models.geoie.training.epoch import TrainingProblem, TrainingState, add_to_average
from geoie.models.geoie.training.initialization import Vectors
from geoie.models.geoie.training.optimizer import apply_gradients
from geoie.recommending.world import World

WIDTH, BLOCKS, SOURCES, TARGETS, COLUMNS = 32, 4, 6, 3, 10


def numpy_step(model, optimizer, users, plan, slots):
    g, h, z, t = model.influence, model.susceptibility, model.preference, model.taste

    def step_size(accumulators, index, gradient):
        accumulators[index] += optimizer.adaptive * (gradient @ gradient)
        return optimizer.rate / np.sqrt(accumulators[index])

    def shrink(vector, towards, force):
        vector[:] = (vector + force * towards) / (1 + force)

    for block in plan:
        first = block[layout.SOURCE_SLOT]
        for poi, gradient in zip(
            slots.source_pois[first:], slots.sources[first:][:SOURCES], strict=False
        ):
            size = step_size(optimizer.rows, (poi, 0), gradient) * optimizer.influence_rate
            g[poi] += size * gradient
            h[poi] += size * optimizer.tie * gradient
        for column in range(COLUMNS):
            poi = slots.target_pois[block[layout.TARGET_SLOT] + column]
            of_h, of_z = np.split(slots.targets[block[layout.TARGET_SLOT] + column], [WIDTH])
            penalty = optimizer.rows[poi, 3] * (column < TARGETS or not optimizer.adaptive)
            size = step_size(optimizer.rows, (poi, 1), of_h) * optimizer.susceptibility_rate
            h[poi] += size * of_h
            g[poi] += size * optimizer.tie * of_h
            shrink(h[poi], optimizer.prior, size * penalty)
            shrink(g[poi], optimizer.prior, size * penalty)
            if z.size:
                size = step_size(optimizer.rows, (poi, 2), of_z)
                z[poi] += size * of_z
                shrink(z[poi], 0, size * penalty * optimizer.taste_penalty)
        if z.size:
            user, gradient = users[block[layout.ROW]], slots.sources[first + SOURCES]
            size = step_size(optimizer.user_accumulators, user, gradient)
            t[user] += size * gradient
            shrink(t[user], 0, size * optimizer.user_penalty / block[layout.CHUNKS])


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("adaptive", [True, False])
@pytest.mark.parametrize("taste", [False, True])
def test_a_step_equals_its_numpy_twin(taste, adaptive, threads):
    rng, world = np.random.default_rng(0), World.of(geoie.synthetic_city(3, 12))
    settings = geoie.GeoIE(dimensions=WIDTH, taste=taste).settings
    problem = TrainingProblem.of(
        world, SpatialTree.of(world.catalogue.points), settings, world.visitors, None
    )
    state = TrainingState.initial(world, settings, rng)
    model = problem.parameters(state.vectors, equations.DECAYS["pl"])
    optimizer = problem.optimizer(state, penalty=4.0)._replace(adaptive=adaptive)
    plan, totals = np.zeros((BLOCKS, 8), np.int64), np.zeros((BLOCKS, layout.TOTALS_WIDTH))
    plan[:, layout.ROW], plan[:, layout.CHUNKS], plan[:, layout.SOURCES] = [0, 2, 2, 1], 2, SOURCES
    plan[:, layout.SOURCE_SLOT] = plan[:, layout.TARGET_SLOT] = 12 * np.arange(BLOCKS)
    totals[:, layout.TARGETS], totals[:, layout.COLUMNS] = TARGETS, COLUMNS
    pois = rng.integers(12, size=(2, 12 * BLOCKS), dtype=np.int32)  # each POI comes up many times
    sources, targets = (
        rng.standard_normal((48, table.shape[1]), np.float32) for table in model[:2]
    )
    slots, users = (
        layout.Gradients(pois[0], sources, pois[1], targets, totals),
        world.histories.users,
    )

    expected = copy.deepcopy((model, optimizer))
    numpy_step(*expected, users, plan, slots)
    for thread in range(threads):
        apply_gradients(model, optimizer, users, plan, slots, thread, threads)
    for ours, theirs in zip(
        (*model, *optimizer[:2]), (*expected[0], *expected[1][:2]), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


def test_the_average_weights_each_epoch_by_its_number():
    epochs = np.random.default_rng(0).standard_normal((5, 3, 4, WIDTH), np.float32)
    average = Vectors(*np.zeros_like(epochs[0]))
    for number, vectors in enumerate(epochs, 1):
        add_to_average(average, Vectors(*vectors), number)
    np.testing.assert_allclose(average, np.average(epochs, 0, np.arange(1, 6)), atol=1e-6)
