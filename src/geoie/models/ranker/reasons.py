"""The reasons into which the second stage's correction is split, and how each is put into words."""

from collections.abc import Callable

import numpy as np

from geoie.core.explaining import (
    Explanation,
    Reason,
    area_reason,
    category_reason,
    shapley_values,
    similar_people_reason,
)
from geoie.models.ranker.feature_names import FEATURE_ROW, FEATURES, SIMILARITIES, TREE_SIMILARITIES

# A feature belongs to the first reason that has a prefix of its name. Those that belong to none
# describe the person, and so are the same for all candidates.
_PREFIXES = {
    "popularity": ("visitors", "poi_", "visitor_", "local_", "susceptibility_"),
    "trend": ("trend", "age", "mean_arrival", "first_arrival", "last_arrival", "arrivals_"),
    "similar-people": (
        *SIMILARITIES,
        *TREE_SIMILARITIES,
        "max_cosine",
        "similar_arrivals",
        "companion_arrivals",
    ),
    "similar-places": ("geoie_", "item_", "affinity", "vector_", "next_discovery"),
    "area": ("density_", "nearest_km", "main_poi_km", "mean_log_km"),
    "category": ("category_", "same_category"),
}
GROUPS = {
    reason: [column for column, name in enumerate(FEATURES) if name.startswith(prefixes)]
    for reason, prefixes in _PREFIXES.items()
}
# The feature `trend` of a POI whose arrivals are spread like everybody's.
USUAL_TREND = 1 / 7


def split_correction(
    correction: Callable[[np.ndarray], np.ndarray],
    row: np.ndarray,
    background: np.ndarray,
    has_category: bool,
) -> Explanation:
    """Compare one POI's features with those of the person's other candidates."""
    shares = shapley_values(correction, row, background, GROUPS)
    values, alike = row.view(FEATURE_ROW)[0], shares["similar-places"] > 0
    rising = values["trend"] > USUAL_TREND
    reasons = {
        "trend": Reason(f"it has had {'many' if rising else 'few'} new visitors lately", rising),
        "similar-people": similar_people_reason(shares["similar-people"]),
        "similar-places": Reason(
            f"its visitors are {'' if alike else 'un'}like those of your places"
        ),
        "area": area_reason(values["nearest_km"]),
        "category": category_reason(values["same_category"], shares["category"]),
    }
    if not has_category:
        del shares["category"]
    return Explanation(np.zeros(0), {name: x for name, x in shares.items() if x}, reasons)
