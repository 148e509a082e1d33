"""Growing the trees, and checking that they help."""

import numpy as np

from geoie.models.ranker.candidates import second_stage
from geoie.models.ranker.examples import Examples
from geoie.models.ranker.features import FEATURES, GEOIE, GEOIE_LEAD
from geoie.models.ranker.forest import Forest
from geoie.models.ranker.settings import GEOIE_SHARE, RankerSettings
from geoie.runtime.threads import thread_count

DEPTH = 6


def grow(examples: Examples, settings: RankerSettings, seed: int) -> Forest:
    """Trees that correct GeoIE's score, under a softmax over each list."""
    import lightgbm

    starts = np.cumsum(examples.sizes) - examples.sizes
    hits = np.add.reduceat(examples.hit, starts, dtype=np.float64)
    # Between a weight for each hit and one for each person.
    weights = np.repeat(hits**-0.5, examples.sizes)
    wanted = weights * examples.hit

    def slopes(scores: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
        odds = np.exp(np.clip(scores, -50, 50))
        expected = odds * np.repeat(hits**0.5 / np.add.reduceat(odds, starts), examples.sizes)
        return expected - wanted, expected

    columns = np.delete(np.arange(len(FEATURES)), GEOIE)
    parameters = {
        "objective": slopes,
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
    start = GEOIE_SHARE * examples.features[:, GEOIE_LEAD]
    data = lightgbm.Dataset(examples.features[:, columns], examples.hit, init_score=start)
    trees = settings.trees or int(np.clip(np.sqrt(hits.sum()), 30, 200))
    return Forest.of(lightgbm.train(parameters, data, trees), DEPTH, columns)


def gain(forest: Forest, examples: Examples) -> float:
    """How many times higher the hidden POIs rank than under GeoIE, as a geometric mean.

    On a few hundred people this is far steadier than nDCG, which a few first places decide.
    """
    lists = np.repeat(np.arange(len(examples.sizes)), examples.sizes)
    ranks = 1 + np.arange(len(lists)) - (np.cumsum(examples.sizes) - examples.sizes)[lists]

    def depth(scores: np.ndarray) -> float:
        return np.log(2 + ranks[examples.hit[np.lexsort((-scores, lists))]]).mean()

    ours, plain = second_stage(forest, examples.features), examples.features[:, GEOIE]
    return float(np.exp(depth(plain) - depth(ours)))
