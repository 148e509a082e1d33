"""Extract from a fitted GeoIE model the values that the study's figures show."""

from typing import Any

import numpy as np

from geoie.geo.sphere import distance_km
from geoie.recommending.model import Model
from geoie.study.plan import GEOIE_MODELS

BAND_ENDS_KM = (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)
PROFILED_POIS = 10
_MIN_VISITORS = 20
_POIS_PER_BAND = 5000


def diagnose(model: Any) -> dict[str, Any]:
    """Return the learning curve, the influence by category and some POIs' distance profiles."""
    if model.name not in GEOIE_MODELS:
        return {}
    categories = []
    if model.world.catalogue.category_names:
        categories = model.influence(by="category").to_dicts()
    return {
        "curve": list(model.facts.get("curve", [])),
        "categories": categories,
        "profiles": [_profile(model, poi) for poi in _sample_pois(model)],
    }


def _sample_pois(model: Model) -> list[int]:
    """Sample POIs at random, as the paper does, from those with enough visitors."""
    visitors = model.world.visitors
    count = max(int((visitors >= _MIN_VISITORS).sum()), PROFILED_POIS)
    busiest = np.argsort(-visitors, kind="stable")[:count]
    return np.random.default_rng(0).permutation(busiest)[:PROFILED_POIS].tolist()


def _profile(model: Any, poi: int) -> dict[str, Any]:
    """Return one POI's observed and learned influence in each band of distance.

    The observed value is the share of its visitors who also visit a POI in the band, and the
    learned value is the model's influence y on such a POI. Both are means over the band.
    """
    catalogue, histories = model.world.catalogue, model.world.histories
    visitors = histories.take(histories.rows[histories.pois == poi])
    co_visited = visitors.visitors(len(catalogue)) / visitors.size
    bands = np.digitize(distance_km(catalogue.points, catalogue.points[poi]), BAND_ENDS_KM)
    bands[poi] = len(BAND_ENDS_KM)
    details = catalogue.table.row(poi, named=True)
    name = details.get("name") or " ".join(filter(None, [details.get("category"), details["poi"]]))
    profile: dict[str, Any] = {"name": name, "km": [], "observed": [], "learned": []}
    for band, end in enumerate(BAND_ENDS_KM):
        if len(others := np.flatnonzero(bands == band)):
            sample = np.random.default_rng(0).permutation(others)[:_POIS_PER_BAND]
            learned = model.pair_influence(np.full(len(sample), poi), sample)
            profile["km"].append(end)
            profile["observed"].append(float(co_visited[others].mean()))
            profile["learned"].append(float(learned.mean()))
    return profile
