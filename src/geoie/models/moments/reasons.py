"""Putting the groups of a moment's features into words."""

from typing import Any

from geoie.core.explaining import (
    Reason,
    area_reason,
    category_reason,
    distance_text,
    similar_people_reason,
)
from geoie.core.moments import Moments
from geoie.core.top_k import NO_POI
from geoie.data.catalogue import Catalogue
from geoie.geo.sphere import distance_km
from geoie.models.moments.index import DAY_START_MINUTE, MomentIndex
from geoie.models.moments.sources import Sources

# A move weighs at most 1, so this much is more than one person's single move.
OFTEN = 1.5
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# Each part of the day, by the hour at which it ends. A day runs until 04:00.
_PARTS_OF_DAY = {12: "mornings", 17: "afternoons", 22: "evenings", 28: "nights"}


def reasons_of(
    catalogue: Catalogue,
    index: MomentIndex,
    moments: Moments,
    sources: Sources,
    poi: int,
    features: Any,
    shares: dict[str, float],
) -> dict[str, Reason]:
    """Describe `poi`, whose FEATURE_ROW is `features`, at the first of the moments.

    A group that has nothing to go on, such as the time in a query without one, is left out.
    """
    reasons = {}
    source = int(sources.pois[0, 0]) if sources.counts[0, 0] else NO_POI
    if features["has_origin"]:
        km = float(distance_km(catalogue.points[poi], sources.origins[0]))
        origin = "where you are" if features["has_position"] else catalogue.label(source)
        reasons["distance"] = Reason(f"it is {distance_text(km)} from {origin}", source != poi)
    if source != NO_POI:
        name = "the places around you" if features["has_position"] else catalogue.label(source)
        immediate = sources.pois[0, : sources.counts[0, 0]].tolist()
        often = any(_move_weight(index, each, poi) >= OFTEN for each in immediate)
        reasons["moves"] = _moves_reason(name, often, shares["moves"])
    if features["has_time"]:
        lift = features["hour_lift"] * features["weekday_lift"]
        busy = "busy" if lift > 1 else "quiet"
        reasons["time"] = Reason(f"it is {busy} on {_time_text(moments.minutes[0])}", lift > 1)
    if features["own_pois"]:
        reasons["similar-people"] = similar_people_reason(shares["similar-people"])
        reasons["area"] = area_reason(features["nearest_anchor_km"])
        reasons["habit"] = _habit_reason(features)
        if index.categories[poi]:
            reasons["category"] = category_reason(
                features["own_category_share"], shares["category"]
            )
    return reasons


def _move_weight(index: MomentIndex, source: int, poi: int) -> float:
    links = slice(*index.moves.starts[source : source + 2])
    return float(index.moves.weights[links][index.moves.pois[links] == poi].sum())


def _moves_reason(source: str, often: bool, share: float) -> Reason:
    if often:
        return Reason(f"people often come here after {source}")
    return Reason(f"it is {'a likely' if share > 0 else 'an unlikely'} next stop after {source}")


def _time_text(minute: int) -> str:
    day, since_start = divmod(int(minute) - DAY_START_MINUTE, 24 * 60)
    hour = (since_start + DAY_START_MINUTE) / 60
    part = next(name for end, name in _PARTS_OF_DAY.items() if hour < end)
    return f"{_WEEKDAYS[day % 7]} {part}"


def _habit_reason(features: Any) -> Reason:
    visits = round(float(features["visits"]))
    if not features["visited"]:
        return Reason("it is new to you", False)
    if visits > 2 and features["habit_these_hours"] > max(features["habit"], 0.1):
        return Reason("you often come here at about this time")
    return Reason(f"you have been here {'once' if visits < 2 else f'{visits:,} times'}")
