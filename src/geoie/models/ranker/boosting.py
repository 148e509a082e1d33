"""Training the trees with LightGBM, and measuring whether they help."""

from types import ModuleType

import numpy as np

from geoie.models.ranker.examples import Examples
from geoie.models.ranker.feature_names import FEATURES, GEOIE_MARGIN, GEOIE_SCORE
from geoie.models.ranker.forest import Forest
from geoie.models.ranker.scorer import final_scores
from geoie.models.ranker.settings import GEOIE_SHARE, RankerSettings
from geoie.runtime.openmp import import_with_openmp
from geoie.runtime.threads import thread_count

DEPTH = 6


def require_lightgbm() -> ModuleType:
    """Import LightGBM. Call this before long work, so that a missing OpenMP is reported at once."""
    return import_with_openmp("lightgbm", "ranker")


def train_forest(examples: Examples, settings: RankerSettings, seed: int) -> Forest:
    """Train trees that correct GeoIE's score, under a softmax loss over each list."""
    lightgbm = require_lightgbm()
    starts = np.cumsum(examples.sizes) - examples.sizes
    positives = np.add.reduceat(examples.labels, starts, dtype=np.float64)
    # A list weighs the root of its positives: between one vote a visit and one vote a person.
    observed = np.repeat(positives**-0.5, examples.sizes) * examples.labels

    def gradients_and_hessians(scores: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
        odds = np.exp(np.clip(scores, -50, 50))
        expected = odds * np.repeat(positives**0.5 / np.add.reduceat(odds, starts), examples.sizes)
        return expected - observed, expected

    # The raw score's level differs between a fold's GeoIE and the final one. Its margin does not.
    columns = np.delete(np.arange(len(FEATURES)), GEOIE_SCORE)
    parameters = {
        "objective": gradients_and_hessians,
        "learning_rate": settings.tree_rate,
        "num_leaves": settings.leaves,
        "max_depth": DEPTH,
        "min_data_in_leaf": 200,
        "feature_fraction": 0.3,
        "lambda_l2": 10,
        "max_bin": 63,
        "bin_construct_sample_cnt": 20_000,
        "use_missing": False,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": thread_count(),
        "seed": seed % 2**31,
        "verbose": -1,
    }
    initial = GEOIE_SHARE * examples.features[:, GEOIE_MARGIN]
    data = lightgbm.Dataset(examples.features[:, columns], examples.labels, init_score=initial)
    trees = settings.trees or int(np.clip(np.sqrt(positives.sum()), 30, 200))
    return Forest.of(lightgbm.train(parameters, data, trees), DEPTH, columns)


def rank_gain(forest: Forest, examples: Examples) -> float:
    """Return how many times higher the positives rank than under GeoIE, as a geometric mean.

    On a few hundred people this is far less noisy than nDCG, which a few first places decide.
    """
    lists = np.repeat(np.arange(len(examples.sizes)), examples.sizes)
    ranks = 1 + np.arange(len(lists)) - (np.cumsum(examples.sizes) - examples.sizes)[lists]

    def mean_log_rank(scores: np.ndarray) -> float:
        return np.log(2 + ranks[examples.labels[np.lexsort((-scores, lists))]]).mean()

    with_trees, without = final_scores(forest, examples.features), examples.features[:, GEOIE_SCORE]
    return float(np.exp(mean_log_rank(without) - mean_log_rank(with_trees)))
