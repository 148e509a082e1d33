"""The features that compare the times of single visits, which only format 1's trees use."""

from typing import Any, NamedTuple

import numpy as np

from geoie.data.histories import Histories
from geoie.models.ranker.neighbours import Neighbours
from geoie.models.ranker.visitor_index import DAY, FIRST_ARRIVAL, LAST_ARRIVAL, VisitorIndex
from geoie.runtime.compiling import inline, subroutine

f32 = np.float32


class Today(NamedTuple):
    """The day of a person's last visit, counted from the end of the log."""

    user: int
    day: np.float32
    span_days: float
    later_activity: int
    # How busy the whole log is in the four windows around that day.
    days_after: np.float32
    month_after: np.float32
    days_before: np.float32
    month_before: np.float32


@inline
def _time_kernels(days: np.float32) -> tuple[np.float32, np.float32]:
    """Return two weights for a gap in days: one that fades over 3 days, and one over 30."""
    square = days * days
    return f32(9) / (square + f32(9)), f32(900) / (square + f32(900))


@subroutine
def today_of(index: VisitorIndex, histories: Histories, row: int) -> Today:
    start, end = histories.starts[row], histories.starts[row + 1]
    first, last = histories.first_times[start], histories.last_times[start]
    for entry in range(start, end):
        first = min(first, histories.first_times[entry])
        last = max(last, histories.last_times[entry])
    today, later = f32(min(last - index.end_time[0], 0) / DAY), 0
    days_after = month_after = days_before = month_before = f32(0.5)
    for day in index.day_quantiles:
        days, month = _time_kernels(day - today)
        if day > today:
            days_after, month_after, later = days_after + days, month_after + month, later + 1
        else:
            days_before, month_before = days_before + days, month_before + month
    user, span = histories.users[row], (last - first) / DAY
    return Today(user, today, span, later, days_after, month_after, days_before, month_before)


@subroutine
def time_features(
    index: VisitorIndex, neighbours: Neighbours, today: Today, poi: int, scale: float, out: Any
) -> None:
    """Describe who first came to the POI around the time of the person's last visit.

    `scale` is the number of visitors that each one in the index's sample stands for.
    """
    out.idle_days, out.span_days = -today.day, today.span_days
    out.later_activity = today.later_activity
    out.first_arrival = index.statistics[poi, FIRST_ARRIVAL] - today.day
    out.last_arrival = index.statistics[poi, LAST_ARRIVAL] - today.day
    out.same_day = neighbours.visitor_shares[0].same_day
    out.same_month = neighbours.visitor_shares[0].same_month
    days_after = month_after = days_before = month_before = similar = companions = f32(0)
    for entry in range(index.starts[poi], index.starts[poi + 1]):
        user, gap = index.users[entry], index.days[entry] - today.day
        days, month = _time_kernels(gap)
        later, earlier = f32(gap > 0 and user != today.user), f32(gap <= 0)
        days_after, month_after = days_after + days * later, month_after + month * later
        days_before, month_before = days_before + days * earlier, month_before + month * earlier
        similarity = neighbours.similarities[neighbours.slots[user]]
        similar += similarity.idf_cosine_2 * month
        companions += similarity.same_day * month * later
    out.arrivals_days_after = days_after * scale / today.days_after
    out.arrivals_month_after = month_after * scale / today.month_after
    out.arrivals_days_before = days_before * scale / today.days_before
    out.arrivals_month_before = month_before * scale / today.month_before
    out.similar_arrivals = similar * scale / (neighbours.totals[0].idf_cosine_2 + 1e-12)
    out.companion_arrivals = companions * scale
    out.next_discovery = neighbours.next_discoveries[poi]
