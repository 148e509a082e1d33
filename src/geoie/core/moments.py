"""The moments of some people, in the form that kernels take, in training and in serving alike."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from geoie.core.request import Request
from geoie.data.events import Events
from geoie.data.histories import NOBODY, Histories
from geoie.data.local_time import MINUTE, minute_of_week

# Habits are judged by this many of a person's latest check-ins, which bounds the cost of a query.
MAX_CHECK_INS = 400
NO_MINUTE = -1


class CheckIns(NamedTuple):
    """Timed visits. Each person's are together and in time order."""

    pois: np.ndarray
    times: np.ndarray
    minutes: np.ndarray  # the local `minute_of_week`


class Moments(NamedTuple):
    """All fields but `check_ins` have one row for each moment."""

    histories: Histories  # the person's POIs before the moment
    check_ins: CheckIns
    begins: np.ndarray  # their latest check-ins before it are check_ins[begin:end]
    ends: np.ndarray
    times: np.ndarray
    minutes: np.ndarray  # the local `minute_of_week`, or NO_MINUTE if the time is not known
    positions: np.ndarray  # (moments, 3), with NaN if the position is not known


class Moment(NamedTuple):
    """One person's moment, as `Model.score_moment` gets it."""

    history: Histories  # one row, with all their POIs
    check_ins: CheckIns  # their latest timed visits up to `time`, oldest first; there may be none
    time: int  # microseconds since 1970, on the scale of the log's times
    minute: int  # the local time, in minutes since Monday 00:00


def each_moment(moments: Moments) -> Iterator[Moment]:
    for row, (begin, end) in enumerate(zip(moments.begins, moments.ends, strict=True)):
        history = moments.histories.slice_rows(slice(row, row + 1))
        check_ins = CheckIns(*[column[begin:end] for column in moments.check_ins])
        yield Moment(history, check_ins, int(moments.times[row]), int(moments.minutes[row]))


def moments_of(request: Request, events: Events, event_minutes: np.ndarray) -> Moments:
    """Combine a request with the stored events. Without a time, no check-in counts as recent."""
    histories, people = request.histories, request.histories.size
    positions = np.full((people, 3), request.position if request.standing else np.nan)
    begins, ends = np.zeros((2, people), np.int64)
    check_ins = CheckIns(events.pois, events.times, event_minutes)
    if request.times is None or request.local_minutes is None:
        no_minutes = np.full(people, NO_MINUTE, np.int16)
        return Moments(histories, check_ins, begins, ends, begins, no_minutes, positions)
    for row, user in enumerate(histories.users.tolist()):
        if user != NOBODY:
            start, end = events.starts[user : user + 2].tolist()
            ends[row] = start + events.times[start:end].searchsorted(request.times[row], "right")
            begins[row] = max(start, ends[row] - MAX_CHECK_INS)
    if request.recent_events is not None:
        stored = CheckIns(*[column[begins[0] : ends[0]] for column in check_ins])
        check_ins = _with_recent(stored, request.recent_events, request.times[0])
        ends[0], begins[0] = len(check_ins.pois), max(len(check_ins.pois) - MAX_CHECK_INS, 0)
    return Moments(
        histories, check_ins, begins, ends, request.times, request.local_minutes, positions
    )


def _with_recent(stored: CheckIns, recent: Events, until: int) -> CheckIns:
    """Merge in a query's own visits, except for those that are stored already or come later."""
    minutes = minute_of_week(recent.times + recent.utc_offsets.astype(np.int64) * MINUTE)
    added = recent.pois, recent.times, minutes
    pois, times, minutes = (np.concatenate(pair) for pair in zip(stored, added, strict=True))
    order = times.argsort(kind="stable")
    pois, times = pois[order], times[order]
    keep = times <= until
    keep[1:] &= (times[1:] != times[:-1]) | (pois[1:] != pois[:-1])
    return CheckIns(pois[keep], times[keep], minutes[order[keep]])
