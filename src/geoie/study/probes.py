"""What the figures need from inside a fitted GeoIE model, as JSON values."""

from typing import Any

import numpy as np

from geoie.geo.sphere import distance_km
from geoie.recommending.model import Model
from geoie.study.plan import RECIPES

BAND_ENDS_KM = (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)
PROFILED_POIS = 10
_ENOUGH_VISITORS = 20
_POIS_A_BAND = 5000


def probe(model: Any) -> dict[str, Any]:
    if model.name not in RECIPES:
        return {}
    categories = []
    if model.world.catalogue.category_names:
        categories = model.influence(by="category").drop_nulls("category").to_dicts()
    return {
        "curve": list(model.facts.get("curve", [])),
        "categories": categories,
        "profiles": [_profile(model, poi) for poi in _profiled(model)],
    }


def _profiled(model: Model) -> list[int]:
    """Drawn by chance, as in the paper, from POIs with enough visitors to show a pattern."""
    visitors = model.world.visitors
    count = max(int((visitors >= _ENOUGH_VISITORS).sum()), PROFILED_POIS)
    busiest = np.argsort(-visitors, kind="stable")[:count]
    return np.random.default_rng(0).permutation(busiest)[:PROFILED_POIS].tolist()


def _profile(model: Any, poi: int) -> dict[str, Any]:
    """By band of distance: how often this POI's visitors visit a POI there, and the mean y_ij."""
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
            sample = np.random.default_rng(0).permutation(others)[:_POIS_A_BAND]
            learned = model.pair_influence(np.full(len(sample), poi), sample)
            profile["km"].append(end)
            profile["observed"].append(float(co_visited[others].mean()))
            profile["learned"].append(float(learned.mean()))
    return profile
