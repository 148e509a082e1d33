"""Training GeoIE on moves: each POI is the history, and the places that follow it are targets."""

import numpy as np

from geoie.data import csr
from geoie.data.histories import Histories
from geoie.geo.decay import Decay
from geoie.models.geoie.cold_start import impute_vectors
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.history_weights import HistoryWeights
from geoie.models.geoie.settings import GeoIESettings
from geoie.models.geoie.training.descent import Descent
from geoie.models.geoie.training.epoch import Hyperparameters, TrainingProblem
from geoie.models.geoie.training.layout import TrainingSet
from geoie.models.geoie.training.sampling import NegativeSampler
from geoie.models.moments.index import MomentIndex
from geoie.recommending.world import World

# These were chosen on validation check-ins. Moves are sparse, so the rate is low and the penalty
# high. The network learns how much distance really counts, so the decay only has to retrieve well.
SETTINGS = GeoIESettings.model_validate({"dimensions": 32, "negatives": 96, "learning_rate": 0.08})
TUNED = Hyperparameters(Decay(scale=12.0, power=-0.18, shift=0.06), penalty=30.0)
FIRST_EPOCHS, LATER_EPOCHS = 3, 1
OUTING_WEIGHT = 0.5


def train_on_moves(descent: Descent, world: World, index: MomentIndex) -> FittedGeoIE:
    """Go on training on a public world's moves. `descent` must have this module's SETTINGS."""
    data, catalogue = _training_set(index), world.catalogue
    tree, visited = catalogue.tree, world.visitors > 0
    problem = TrainingProblem(
        SETTINGS,
        data,
        None,
        NegativeSampler.of(tree, world.visitors),
        tree.order[data.targets.lengths[tree.order] > 0],
        world.visitors,
        catalogue.split_points,
    )
    descent.warm_restart()
    for _ in range(LATER_EPOCHS if descent.averaged else FIRST_EPOCHS):
        descent.run_epoch(problem, TUNED)
    fitted = descent.fitted(problem, TUNED.decay, tree)
    impute_vectors(fitted.parameters, catalogue, visited, ~visited)
    return fitted


def _training_set(index: MomentIndex) -> TrainingSet:
    """Make one row for each POI, whose targets are its moves and its outings."""
    pois = np.arange(len(index.categories))
    tables = index.moves, index.outings._replace(weights=index.outings.weights * OUTING_WEIGHT)
    rows = np.concatenate([csr.row_of_each_entry(links.starts) for links in tables])
    linked, weights = (np.concatenate(column) for column in list(zip(*tables, strict=True))[1:])
    targets = Histories.from_entries(
        pois, rows, linked, weights, *np.zeros((2, len(rows)), np.int64)
    )
    ones, no_times = np.ones(len(pois), np.float32), np.zeros((2, len(pois)), np.int64)
    sources = Histories.from_entries(pois, pois, pois, ones, *no_times)
    scale = np.float32(len(targets.counts) / max(targets.counts.sum(), 1e-9))
    return TrainingSet.of(sources, HistoryWeights(), targets, targets.counts * scale)
