"""The name and the meaning of each feature of a moment and a candidate.

Features are grouped by the reason that they stand for in an explanation. A network is stored with
the names of its features, so older files keep working as long as no name changes its meaning.

The *origin* is where the person stands, or else their last check-in. The *immediate sources* are
the POIs at the origin. *Anchors* are the person's most visited and most recent POIs. A *habit
share* is the candidate's share of the person's latest check-ins, under some weighting.
"""

from typing import NamedTuple

import numpy as np


class Feature(NamedTuple):
    meaning: str
    log_offset: float = 0.0  # if not 0, the network takes ln(1 + value / log_offset)


# These are the same for all of a person's candidates.
CONTEXT = {
    "one": Feature("always 1, for the network's biases"),
    "has_time": Feature("whether the time is known"),
    "has_position": Feature("whether the person's position is known"),
    "has_origin": Feature("whether there is an origin"),
    "hour_sin": Feature("sine of the local time of day"),
    "hour_cos": Feature("its cosine"),
    "weekend": Feature("whether it is Saturday or Sunday"),
    "gap_hours": Feature("hours since the last check-in, at most two weeks", 0.05),
    "just_checked_in": Feature("1 / (1 + gap_hours)"),
    "last_was_new": Feature("whether the last check-in was a first visit"),
    "km_since_check_in": Feature("from the last check-in to the position", 0.05),
    "own_visits": Feature("the person's visits", 1),
    "own_pois": Feature("the person's distinct POIs", 1),
    "own_days": Feature("days from their first visit to their last", 1),
    "own_log_visitors": Feature("mean log popularity of their anchors"),
    "exploration": Feature("their recent first visits over their recent returns", 0.02),
    "usual_log_km": Feature("mean log length of their recent moves"),
    "local_density": Feature("sum over POIs of visitors / (km from the origin + 0.1)²", 1),
    "source_onward_rate": Feature("how often visitors go on from the immediate sources", 0.02),
    "source_log_km": Feature("mean log length of those moves"),
}
# `index.py` computes these in advance.
POI_STATISTICS = {
    "visitors": Feature("distinct visitors", 1),
    "visits_per_visitor": Feature("mean visits by one visitor", 0.1),
    "visitor_history_length": Feature("mean log number of POIs that its visitors know"),
    "new_visitors_week": Feature("lift of first visits in about the last week", 0.05),
    "new_visitors_month": Feature("the same for about the last 40 days", 0.05),
    "recent_visits": Feature("lift of all visits in about the last 25 days", 0.05),
    "days_open": Feature("days since its first visit, at most 150", 1),
    "days_idle": Feature("days since its last visit", 1),
    "arrival_rate": Feature("share of its visits that end a move", 0.02),
    "arrival_log_km": Feature("mean log length of those moves"),
    "quick_arrival_rate": Feature("share of its visits within 15 minutes of another", 0.02),
}
GROUPS = {
    "popularity": POI_STATISTICS,
    "distance": {
        "km": Feature("from the origin", 0.02),
        "km_coarse": Feature("the same, on a scale that ignores short distances", 0.5),
        "within_20m": Feature("1 / (1 + (km / 0.02)²)"),
        "within_100m": Feature("1 / (1 + (km / 0.1)²)"),
        "km_from_last": Feature("from the last check-in", 0.1),
        "km_from_previous": Feature("from the check-in before that", 0.1),
        "speed": Feature("km/h needed to come from the last check-in", 10),
        "gravity_share": Feature("its share of local_density", 1e-4),
        "unusual_for_person": Feature("how far the log distance is from usual_log_km"),
        "unusual_for_poi": Feature("how far it is from arrival_log_km"),
        "geoie_nearness": Feature("the part of GeoIE's score that distance alone gives"),
    },
    "moves": {
        "geoie_influence": Feature("the rest of GeoIE's score, without its popularity bias"),
        "geoie_affinity": Feature("mean g · h from the immediate sources, but for the first term"),
        "move_share": Feature("its share of the moves from the immediate sources", 0.003),
        "outing_share": Feature("its share of the POIs on outings with them", 0.003),
        "earlier_outing_share": Feature("the same for the check-ins before the origin", 0.003),
        "arrivals_150m": Feature("moves to it from within about 150 m of the origin", 0.2),
        "arrivals_600m": Feature("the same within about 600 m", 0.2),
        "category_lift": Feature("lift of its category after the immediate sources'", 0.02),
        "same_category": Feature("whether it has the category of the last check-in"),
        "source_affinity": Feature("geoie_affinity under the vectors of the plain list"),
    },
    "time": {
        "hour_lift": Feature("lift of its visits at this local hour", 0.02),
        "weekday_lift": Feature("the same on this day of the week", 0.02),
        "category_hour_lift": Feature("hour_lift of its category", 0.02),
        "category_weekday_lift": Feature("weekday_lift of its category", 0.02),
    },
    "similar-people": {
        "taste_affinity": Feature("mean g · h from the anchors, under the plain list's vectors"),
        "anchor_outing_share": Feature("its share of the POIs on outings with the anchors", 0.001),
    },
    "category": {
        "own_category_share": Feature("its category's share of the person's POIs", 0.003),
        "own_category_hour_share": Feature("that of their check-ins around this hour", 0.003),
        "own_category_move_share": Feature("that of their moves from the last category", 0.003),
    },
    "area": {
        "density_300m": Feature("share of the other anchors within about 300 m", 0.003),
        "density_2km": Feature("the same within about 2 km", 0.01),
        "density_this_hour": Feature(
            "the same within 700 m, weighted by visits at this hour", 0.005
        ),
        "nearest_anchor_km": Feature("to the nearest other anchor", 0.03),
    },
    "habit": {
        "visited": Feature("whether the person has been there; if not, the rest here are 0"),
        "is_last": Feature("whether it is the last check-in"),
        "visits": Feature("the person's visits to it", 1),
        "visit_share": Feature("its share of all their visits", 0.01),
        "days_since_visit": Feature("since the last of them", 0.02),
        "days_since_first": Feature("since the first of them", 1),
        "check_ins_since": Feature("the person's check-ins since the last of them", 1),
        "visits_today": Feature("in the last 14 hours", 1),
        "habit_3_days": Feature("habit share, fading over 3 days", 0.02),
        "habit_20_days": Feature("fading over 20 days", 0.02),
        "habit": Feature("fading slowly, as do the next eight", 0.02),
        "habit_this_hour": Feature("within about an hour of this time of day", 0.02),
        "habit_these_hours": Feature("within about three hours", 0.02),
        "habit_this_weekday": Feature("within about six hours of this time of the week", 0.02),
        "habit_this_kind_of_day": Feature(
            "habit_these_hours on weekdays or weekends, as now", 0.02
        ),
        "habit_from_origin": Feature("of their moves from the origin", 0.02),
        "habit_from_last_two": Feature("of their moves after the last two places", 0.02),
        "habit_from_area": Feature("of their moves from within about 500 m of the origin", 0.02),
        "habit_after_gap": Feature("habit_from_origin, for moves with a gap like this one", 0.02),
        "latest_moves": Feature("moves from the origin to it, where each later move fades them"),
        "routine": Feature("visits at these hours on the last few days", 0.3),
    },
}

DEFINITIONS = CONTEXT | {name: each for group in GROUPS.values() for name, each in group.items()}
FEATURES = tuple(DEFINITIONS)
GROUP_COLUMNS = {reason: [*map(FEATURES.index, group)] for reason, group in GROUPS.items()}
# A row of features is padded to whole SIMD vectors. Kernels view it as a record with named fields.
ROW_WIDTH = -(-len(FEATURES) // 16) * 16
FEATURE_ROW = np.dtype(
    {"names": list(FEATURES), "formats": ["f4"] * len(FEATURES), "itemsize": 4 * ROW_WIDTH}
)
# The score before any training, as weights on the logged features: GeoIE's score, plus habit.
PRIOR = {
    "visitors": 0.8,
    "geoie_nearness": 1.0,
    "geoie_influence": 1.0,
    "hour_lift": 0.5,
    "visited": 1.0,
    "visit_share": 1.0,
    "habit_these_hours": 0.5,
    "is_last": -2.0,
}
LOG_OFFSETS = {name: feature.log_offset for name, feature in DEFINITIONS.items()}
