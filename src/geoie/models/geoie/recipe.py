"""The default recipe."""

from typing import Any

import numpy as np

from geoie.geo.tree import Tree
from geoie.models.geoie.blocks import Lesson
from geoie.models.geoie.decay_learning import starting_decay
from geoie.models.geoie.fitted import Fitted
from geoie.models.geoie.passes import Shape, Workshop
from geoie.models.geoie.sampling import Urn
from geoie.models.geoie.settings import GeoIESettings
from geoie.models.geoie.starting import prior_mean, starting_parameters
from geoie.models.geoie.steps import PENALTY, Stepper
from geoie.models.geoie.weights import Emphasis
from geoie.recommending.world import World


def train(world: World, settings: GeoIESettings, seed: int) -> tuple[Fitted, dict[str, Any]]:
    histories, rng = world.histories, np.random.default_rng(seed)
    tree, prior = Tree.of(world.catalogue.points), prior_mean(settings, 1)
    tie = 1.0 if settings.vectors == "symmetric" else 0.5
    model = starting_parameters(world, settings, prior, 0.03, tie, rng)
    decay = starting_decay(settings.decay, 4, -0.2)
    model.curve[:] = decay.curve()
    model.popularity[:] = 0.5 * np.log1p(world.visitors)
    rows = np.ones((len(world.catalogue), 4), np.float32)
    rows[:, PENALTY] = 4 / np.maximum(world.visitors, 1)
    squares, moving = np.ones(histories.size, np.float32), float(settings.vectors != "fixed")
    stepper = Stepper(rows, squares, prior, settings.learning_rate, True, tie, moving, 10.0, 40.0)
    lesson = Lesson.of(histories, Emphasis(), histories, np.ones_like(histories.counts))
    urn, workshop = Urn.of(tree, world.visitors), Workshop()
    for _ in range(settings.passes or 8):
        plan = Shape(128, 128, 128).plan(lesson, rng.permutation(histories.size), rng)
        workshop.run(model, lesson, urn, plan, stepper)
    return Fitted(model, decay, Emphasis(), tree), {"curve": []}
