"""Estimate how much each POI sends visitors on, and how much it receives them from elsewhere."""

import numpy as np
import polars as pl

from geoie.core.filters import LISTED
from geoie.errors import GeoIEError
from geoie.models.geoie.evidence import Evidence
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.recommending.world import World
from geoie.runtime.threads import slices

# These were chosen on validation visits. The model's prediction weighs as much as PRIOR_VISITS of
# a POI's own visits. In fitting it, a POI with SATURATION visits has half of the largest weight.
PRIOR_VISITS, SATURATION = 20, 100
# The ridge penalties of the standardised features: two counts, and the coordinates of a vector.
COUNT_PENALTY, VECTOR_PENALTY = 10.0, 1000.0
_COUNTS = ("visitors", "visits", "onward_visits", "arrivals")
_NORMS = ("influence_norm", "susceptibility_norm")


def influence_by_poi(world: World, fitted: FittedGeoIE, evidence: Evidence) -> pl.DataFrame:
    """Return the table of `InfluenceModel.influence` for each listed POI of a public world."""
    g, h = fitted.parameters.influence, fitted.parameters.susceptibility
    influence = _shrunk(evidence.recent_onward_visits, evidence.recent_visits, evidence, g)
    susceptibility = influence
    if evidence.directed:
        susceptibility = _shrunk(evidence.arrivals, evidence.visitors, evidence, h)
    details = world.catalogue.table
    table = details.select(
        "poi",
        influence=pl.Series(influence, nan_to_null=True),
        susceptibility=pl.Series(susceptibility, nan_to_null=True),
        **{name: getattr(evidence, name) for name in _COUNTS},
        directed=evidence.directed,
        influence_norm=np.linalg.norm(g, axis=1),
        susceptibility_norm=np.linalg.norm(h, axis=1),
    ).hstack(details.drop("poi"))
    return _strongest_first(table.filter(world.default_filter.status == LISTED), "poi")


def influence_by_category(by_poi: pl.DataFrame) -> pl.DataFrame:
    """Average the rates and the norms over each category's visited POIs, and sum their counts."""
    if "category" not in by_poi or (len(by_poi) and by_poi["category"].is_null().all()):
        raise GeoIEError("The model's POIs have no categories. Train with that column.")
    groups = by_poi.drop_nulls(["category", "influence"]).group_by("category")
    table = groups.agg(
        pl.len().alias("pois"),
        pl.mean("influence", "susceptibility"),
        pl.sum(*_COUNTS),
        pl.first("directed"),
        pl.mean(*_NORMS),
    )
    return _strongest_first(table, "category")


def vectors_table(world: World, fitted: FittedGeoIE, dimensions: int) -> pl.DataFrame:
    """Return the table of `InfluenceModel.vectors`, without the padding that kernels need."""
    model, listed = fitted.parameters, world.default_filter.status == LISTED
    return pl.DataFrame(
        [
            world.catalogue.ids.filter(listed),
            pl.Series("influence", model.influence[listed, :dimensions]),
            pl.Series("susceptibility", model.susceptibility[listed, :dimensions]),
        ]
    )


def _strongest_first(table: pl.DataFrame, key: str) -> pl.DataFrame:
    return table.sort("influence", key, descending=[True, False], nulls_last=True)


def _shrunk(
    successes: np.ndarray, trials: np.ndarray, evidence: Evidence, vectors: np.ndarray
) -> np.ndarray:
    """Return each POI's share of successes, shrunk to the model's prediction. NaN without trials.

    The prediction comes from the POI's vector, its visitors and its share of first visits.
    """
    shares, seen = np.full(len(trials), np.nan), np.flatnonzero(trials)
    if len(seen):
        visitors, successes, trials = evidence.visitors[seen], successes[seen], trials[seen]
        counts = np.log1p(visitors), visitors / (evidence.visits[seen] + 1)
        features = np.concatenate([np.transpose(counts), vectors[seen]], axis=1, dtype=np.float32)
        penalties = np.repeat([COUNT_PENALTY, VECTOR_PENALTY], [len(counts), vectors.shape[1]])
        predicted = _ridge(features, successes / trials, trials / (trials + SATURATION), penalties)
        shares[seen] = (successes + PRIOR_VISITS * predicted.clip(0, 1)) / (trials + PRIOR_VISITS)
    return shares


def _ridge(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """Return the fitted values of a weighted ridge regression on standardised features."""
    total, width, chunks = weights.sum(), features.shape[1], slices(len(features), 1 << 15)
    means = sum(weights[rows] @ features[rows] for rows in chunks) / total
    mean = weights @ targets / total
    gram, moments = np.zeros((width, width)), np.zeros(width)
    for rows in chunks:
        centred = features[rows] - means
        weighted = centred.T * weights[rows]
        gram += weighted @ centred
        moments += weighted @ (targets[rows] - mean)
    variances = np.diag(gram) / total + 1e-9  # padding and constant columns have none
    coefficients = np.linalg.solve(gram + np.diag(penalties * variances), moments)
    return mean + np.concatenate([(features[rows] - means) @ coefficients for rows in chunks])
