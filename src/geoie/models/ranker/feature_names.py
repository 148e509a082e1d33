"""The name and the meaning of each of the ranker's features.

To add a feature, name it here and compute it: a POI statistic in `visitor_index.py`, a similarity
(at most 16) in `neighbours.py` and `features.py`, and anything else in `features.py`. A network is
stored with its features' names, so older files keep working as long as no name changes meaning.

In these definitions, the *anchors* are the person's most heavily weighted POIs, and means over them
are weighted. A *neighbour* is another user who has visited an anchor. An *arrival* is somebody's
first visit to a POI. Windows in time and space are soft: a gap x counts 1 / (1 + (x / width)²).
"""

import numpy as np

from geoie.runtime.simd import padded

# Facts about a POI alone, which `visitor_index.py` computes in advance.
POI_STATISTICS = {
    "visitors": "distinct visitors",
    "poi_repeats": "mean log count of visits by one visitor",
    "visitor_history_length": "mean log number of POIs that its visitors know",
    "local_popularity": "visitors, relative to the mean of its leaf in the spatial tree",
    "local_spacing": "km between the POIs of that leaf",
    "visitor_density_1km": "mean share of a visitor's POIs that lie within about 1 km",
    "visitor_density_20km": "the same within about 20 km",
    "susceptibility_first": "size of the first coordinate of h",
    "susceptibility_rest": "norm of the other coordinates of h",
    "category_share": "its category's share of all arrivals",
    "mean_arrival": "mean time of its arrivals, as a quantile of all arrivals",
    "trend": "mean sixth power of that quantile, which only recent arrivals raise",
    "trend_short": "the same with the 24th power",
    "trend_of_returns": "mean sixth power of that quantile for each visitor's last visit",
    "age": "the share of all arrivals that came after its first",
}

# How similar a neighbour is to the person. As a feature, each is the sum over the POI's visitors
# divided by the sum over all neighbours. `neighbours.py` defines them.
SIMILARITIES = {
    "cosine": "cosine between the two sets of POIs",
    "cosine_2": "its square",
    "cosine_4": "its fourth power",
    "idf_cosine_2": "squared overlap in which popular POIs count less, over the neighbour's length",
    "idf_cosine_4": "its square",
    "random_walk": "probability of a damped walk from the person to the neighbour",
    "weighted_cosine_2": "like idf_cosine_2, with the anchors' weights",
    "containment_2": "squared share of the neighbour's POIs that are anchors",
    "any_overlap": "1 for every neighbour",
}

DEFINITIONS = {
    "one": "always 1, for the network's biases",
    "geoie_margin": "GeoIE's score less the mean of the person's ten best",
    "history_length": "the person's distinct POIs",
    "mean_log_repeats": "mean log count of the person's visits to one POI",
    "mean_log_visitors": "mean log popularity of the person's POIs",
    **POI_STATISTICS,
    **SIMILARITIES,
    "max_cosine": "highest cosine of any of its visitors",
    "cosine_2_per_visitor": "cosine_2 / (visitors + 3)",
    "idf_cosine_2_per_visitor": "idf_cosine_2 / √(visitors + 3)",
    "item_cosine": "mean cosine between its visitors and an anchor's",
    "item_cosine_3": "mean cube of that cosine",
    "item_cosine_max": "highest such cosine",
    "item_forward_max": "highest share of an anchor's visitors who also visit it",
    "item_backward_max": "highest share of its visitors who also visit one anchor",
    "item_forward_near": "mean of the forward share over the root of the distance",
    "density_50m": "share of the anchors within about 50 m",
    "density_300m": "the same within about 300 m",
    "density_1km": "the same within about 1 km",
    "density_5km": "the same within about 5 km",
    "density_30km": "the same within about 30 km",
    "nearest_km": "distance to the nearest anchor",
    "main_poi_km": "distance to the heaviest anchor",
    "mean_log_km": "mean log distance to the anchors",
    "density_lift_1km": "density_1km over visitor_density_1km",
    "density_lift_20km": "density_30km, the nearest radius there is, over visitor_density_20km",
    "same_category": "share of the anchors that have its category",
    "category_lift": "same_category over category_share",
    "affinity": "mean g · h from the anchors, without the first coordinate",
    "vector_cosine": "mean cosine between those vectors",
    "vector_cosine_4": "mean fourth power of that cosine, where it is positive",
    "vector_cosine_max": "highest such cosine",
    "vector_cosine_near": "mean square of that cosine over the distance",
}

# The network takes the log of every other feature, as they span orders of magnitude.
NOT_LOGGED = (
    *("one", "geoie_margin", "mean_log_repeats", "mean_log_visitors", "poi_repeats"),
    *("visitor_history_length", "mean_arrival", "mean_log_km", "affinity", "vector_cosine"),
)

# Only the trees of format-1 files use these. Their *today* is the day of the person's last visit,
# "days" are 3 days, and a month is 30.
TREE_STATISTICS = {
    "first_arrival": "days from the person's today to its first arrival",
    "last_arrival": "days from the person's today to its latest arrival",
}
TREE_SIMILARITIES = {
    "same_day": "overlap, counting arrivals within hours of the person's own",
    "same_month": "overlap, counting arrivals within weeks of the person's own",
}
TREE_DEFINITIONS = {
    "idle_days": "days from the person's today to the end of the log",
    "span_days": "days from the person's first visit to their last",
    "later_activity": "how many 256ths of all arrivals come after the person's today",
    **TREE_STATISTICS,
    **TREE_SIMILARITIES,
    "arrivals_days_after": "its share of the arrivals in the days after the person's today",
    "arrivals_month_after": "the same for the month after",
    "arrivals_days_before": "the same for the days before",
    "arrivals_month_before": "the same for the month before",
    "similar_arrivals": "idf_cosine_2, counting only arrivals within a month of today",
    "companion_arrivals": "same_day, summed over arrivals in the month after today",
    "next_discovery": "weighted arrivals within a day before or after an arrival at an anchor",
}

NETWORK_FEATURES = tuple(DEFINITIONS)
# The raw score is no input: its level changes as GeoIE trains on, and its margin does not.
FEATURES = (*NETWORK_FEATURES, "geoie_score", *TREE_DEFINITIONS)
# A row of features is padded to whole SIMD vectors. Kernels view it as a record with named fields.
ROW_WIDTH = padded(len(FEATURES))
FEATURE_ROW = np.dtype(
    {"names": list(FEATURES), "formats": ["f4"] * len(FEATURES), "itemsize": 4 * ROW_WIDTH}
)
GEOIE_SCORE, GEOIE_MARGIN = FEATURES.index("geoie_score"), FEATURES.index("geoie_margin")
