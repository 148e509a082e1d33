"""The first step of answering: resolving a `Query` against a `World` to get a `Request`."""

from collections.abc import Iterable
from datetime import datetime
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from geoie.core.filters import PoiFilter, chords_to_allowed_pois
from geoie.core.query import Query
from geoie.core.request import REACH_KM, Request
from geoie.data import csr
from geoie.data.events import Events
from geoie.data.histories import NOBODY, Histories, pair_keys
from geoie.data.local_time import MINUTE, minute_of_week, read_time
from geoie.errors import UnknownIdError
from geoie.geo.sphere import chord_km, to_points
from geoie.geo.tree import SpatialTree
from geoie.geo.zones import zone_at
from geoie.recommending.world import World
from geoie.storage.imports import read_pairs

# For a model that cannot weigh nearness, `near` without a radius searches this far, or as far as it
# takes to find this many POIs. Neither depends on k, so a longer list begins with the shorter one.
DEFAULT_RADIUS_KM = 5.0
MIN_POIS_IN_RADIUS = 200
# With `at`, visits without a time are taken to be this far apart, and to lead up to it.
UNDATED_GAP = 30 * MINUTE


def parse_query(keywords: dict[str, Any]) -> Query:
    """Build a query whose `skip` may name a file. `Query` opens none, as HTTP builds it too."""
    if isinstance(keywords.get("skip"), str | PathLike | pl.LazyFrame):
        keywords = keywords | {"skip": read_pairs(keywords["skip"])}
    return Query.parse(**keywords)


def build_request(
    world: World,
    query: Query,
    weighs_nearness: bool = False,
    rows: slice | None = None,
    uses_time: bool = True,
) -> Request:
    """Look up the query's users, POIs and categories. Raises `UnknownIdError` for unknown ones.

    Args:
        weighs_nearness: Whether the model can take `near` as the place where a person stands.
        rows: Only these of the query's people.
        uses_time: Whether the model scores by `at`. If not, it serves opening hours alone.
    """
    histories = _stored_histories(world, query)
    histories = histories if rows is None else histories.slice_rows(rows)
    position = None if query.near is None else to_points(*query.near)
    standing = weighs_nearness and position is not None and query.within_km is None
    poi_filter = _filter_for(world, query, position, standing)
    if query.skip or len(world.dislikes):
        starts, barred = _barred(world, query, histories.users, people_of(world, query, rows))
        poi_filter = poi_filter._replace(barred_starts=starts, barred=barred)
    request = Request(histories, poi_filter, position, standing)
    visited = [
        (world.catalogue.row(visit.poi), visit.time)
        for visit in query.visited or ()
        if query.unknown == "error" or visit.poi in world.catalogue.rows
    ]
    offset = 0
    if query.at is not None and uses_time:
        times, offsets = _read_at(world, query, query.at, histories, visited)
        request = request._replace(
            times=times, local_minutes=minute_of_week(times + offsets * MINUTE)
        )
        offset = int(offsets[0]) if len(offsets) else 0
    if query.visited and histories.size:
        events = _query_events(world, visited, request.times, offset)
        request = request._replace(histories=_with_events(histories, events), recent_events=events)
    return request


def people_of(world: World, query: Query, rows: slice | None = None) -> Any:
    """Return the id of each person in the query, or None for one who has no id."""
    users: Any = query.users
    if users is None:
        users = world.users if query.visited is None else [None]
    return users if rows is None else users[rows]


def candidate_rows(world: World, query: Query) -> np.ndarray:
    known = world.catalogue.rows
    pois = [poi for poi in query.candidates or () if query.unknown == "error" or poi in known]
    return np.array(sorted({world.catalogue.row(poi) for poi in pois}), np.int32)


def _barred(
    world: World, query: Query, user_rows: np.ndarray, users: Iterable[str | None]
) -> tuple[np.ndarray, np.ndarray]:
    """Return a CSR table of the POIs that each person has disliked or has been sent."""
    keys, known = [], world.catalogue.rows
    sent = (poi for pois in (query.skip or {}).values() for poi in pois)
    if query.skip and query.unknown == "error" and not any(poi in known for poi in sent):
        raise UnknownIdError(
            "The model knows none of the POIs in skip. Check how they are spelled."
        )
    for row, user in enumerate(users if query.skip else ()):
        keys += [row << 32 | known[poi] for poi in (query.skip or {}).get(user, ()) if poi in known]
    pairs = np.array(keys, np.int64)
    if len(world.dislikes):
        starts, entries = csr.take_rows(world.disliked.starts, user_rows)
        disliked = pair_keys(csr.row_of_each_entry(starts), world.disliked.pois[entries])
        pairs = np.append(pairs, disliked)
    pairs.sort()
    return csr.starts_of_rows(pairs >> 32, len(user_rows)), pairs.astype(np.int32)


def _stored_histories(world: World, query: Query) -> Histories:
    """Return one row for each person in the query. A new person's row is empty."""
    if query.users is None and query.visited is None:
        return world.histories
    rows = [NOBODY] if query.users is None else [_user_row(world, query, u) for u in query.users]
    if len(rows) == 1 and rows[0] != NOBODY:
        return world.histories.slice_rows(slice(rows[0], rows[0] + 1))
    return world.histories.take(np.array(rows, np.int32))


def _user_row(world: World, query: Query, user: str) -> int:
    row = world.user_rows.get(user, NOBODY)
    if row == NOBODY and query.unknown == "error" and query.visited is None:
        raise UnknownIdError(
            f"Unknown user {user!r}: not in the training visits, or removed by a filter. "
            "Give their visited POIs, or set unknown to 'ignore' for a list of popular ones."
        )
    return row


def _read_at(
    world: World,
    query: Query,
    at: datetime,
    histories: Histories,
    visited: list[tuple[int, datetime | None]],
) -> tuple[np.ndarray, np.ndarray]:
    """Return each person's time and UTC offset. Their time zone is that of `near`, or else that of
    their latest visit, or else that of the most visited POI."""
    catalogue, events = world.catalogue, world.events
    if query.near is not None:
        places = [query.near] * histories.size
    else:
        pois = []
        for user, length in zip(histories.users.tolist(), histories.lengths.tolist(), strict=True):
            latest = events.pois[events.starts[user + 1] - 1] if length else world.busiest_poi
            pois.append(visited[-1][0] if visited else latest)
        places = [(catalogue.lat[poi], catalogue.lon[poi]) for poi in pois]
    read = [read_time(at, zone_at(*place), world.clock) for place in places]
    times, offsets = np.array(read, np.int64).reshape(-1, 2).T.copy()
    return times, offsets


def _query_events(
    world: World, visited: list[tuple[int, datetime | None]], at: np.ndarray | None, offset: int
) -> Events:
    """Return the query's visits as one row of events, in the order given.

    Without `at`, a visit without a time is dated at the end of the log.
    """
    catalogue, timed, entries = world.catalogue, len(world.events.times) > 0, []
    following = world.latest_time if at is None else int(at[0])
    for poi, time in reversed(visited):
        if time is not None and timed:
            zone = zone_at(catalogue.lat[poi], catalogue.lon[poi])
            following, offset = read_time(time, zone, world.clock)
        elif at is not None:
            following -= UNDATED_GAP
        entries.append((poi, following, offset))
    pois, times, offsets = np.array(entries[::-1], np.int64).reshape(-1, 3).T.copy()
    columns = pois.astype(np.int32), times, offsets.astype(np.int16), np.ones(len(pois), np.float32)
    return Events(np.array([0, len(pois)]), *columns)


def _with_events(history: Histories, events: Events) -> Histories:
    """Add events to a single person's history."""
    added = events.pois, events.counts, events.times, events.times
    entries = [np.concatenate(pair) for pair in zip(history.entries, added, strict=True)]
    return Histories.from_entries(history.users, np.zeros(len(entries[0]), np.int32), *entries)


def _filter_for(
    world: World, query: Query, position: np.ndarray | None, standing: bool
) -> PoiFilter:
    poi_filter, catalogue = world.default_filter, world.catalogue
    if query.include_visited:
        poi_filter = poi_filter._replace(include_visited=True)
    if len(selected := world.selector.select(query, query.unknown == "error").pois):
        poi_filter = poi_filter._replace(selected=selected)
    if query.at is not None and catalogue.has_opening_hours:
        codes, closed = catalogue.schedules.codes, catalogue.schedules.closed_at(query.at)
        poi_filter = poi_filter._replace(schedules=codes, closed_now=closed)
    if query.exclude:
        rows = [catalogue.rows[poi] for poi in query.exclude if poi in catalogue.rows]
        poi_filter = poi_filter._replace(excluded=np.array(sorted(rows), np.int32))
    if position is not None:
        radius = float(chord_km(query.within_km or REACH_KM)) + 1e-9
        poi_filter = poi_filter._replace(centre=position, radius=radius)
        if query.within_km is None and not standing and query.candidates is None:
            poi_filter = poi_filter._replace(radius=_default_radius(poi_filter, catalogue.tree))
    return poi_filter


def _default_radius(poi_filter: PoiFilter, tree: SpatialTree) -> float:
    in_reach = tree.within(poi_filter.points, poi_filter.centre, poi_filter.radius)
    chords = chords_to_allowed_pois(poi_filter, in_reach)
    last = min(MIN_POIS_IN_RADIUS, len(chords)) - 1
    needed = np.partition(chords, last)[last] if last >= 0 else 0.0
    return float(max(chord_km(DEFAULT_RADIUS_KM), needed)) + 1e-9
