"""The first step of answering: resolving a `Query` against a `World` to get a `Request`."""

import numpy as np

from geoie.core.filters import PoiFilter, chords_to_allowed_pois
from geoie.core.query import Query
from geoie.core.request import Request
from geoie.data.events import UTC_ONLY, Events
from geoie.data.histories import NOBODY, Histories
from geoie.errors import UnknownIdError
from geoie.geo.sphere import chord_km, to_points
from geoie.recommending.world import World

# `near` without a radius searches this far, or as far as it takes to find this many POIs.
# Neither depends on k, so that a longer list begins with the shorter one.
DEFAULT_RADIUS_KM = 5.0
MIN_POIS_IN_RADIUS = 200


def build_request(world: World, query: Query) -> Request:
    """Look up the query's users, POIs and categories. Raises `UnknownIdError` for unknown ones."""
    histories, recent = _stored_histories(world, query), None
    if query.visited:
        recent = _query_events(world, query)
        histories = _with_events(histories, recent)
    position = None if query.near is None else to_points(*query.near)
    return Request(histories, _filter_for(world, query, position), position, None, recent)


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


def _query_events(world: World, query: Query) -> Events:
    """Return the query's `visited` as one row of events, dated at the end of the log."""
    catalogue = world.catalogue
    known = [p for p in query.visited or () if query.unknown == "error" or p in catalogue.rows]
    return Events(
        np.array([0, len(known)]),
        np.array([catalogue.row(poi) for poi in known], np.int32),
        np.full(len(known), world.latest_time, np.int64),
        np.full(len(known), UTC_ONLY, np.int16),
        np.ones(len(known), np.float32),
    )


def _with_events(history: Histories, events: Events) -> Histories:
    """Add events to a single person's history."""
    added = events.pois, events.counts, events.times, events.times
    entries = [np.concatenate(pair) for pair in zip(history.entries, added, strict=True)]
    return Histories.from_entries(history.users, np.zeros(len(entries[0]), np.int32), *entries)


def _filter_for(world: World, query: Query, position: np.ndarray | None) -> PoiFilter:
    poi_filter, catalogue = world.default_filter, world.catalogue
    if query.include_visited:
        poi_filter = poi_filter._replace(include_visited=True)
    if query.category:
        poi_filter = poi_filter._replace(categories=catalogue.category_mask(query.category))
    if query.exclude:
        rows = [catalogue.rows[poi] for poi in query.exclude if poi in catalogue.rows]
        poi_filter = poi_filter._replace(excluded=np.array(sorted(rows), np.int32))
    if position is not None:
        poi_filter = poi_filter._replace(centre=position)
        radius = chord_km(query.within_km) if query.within_km else _default_radius(poi_filter)
        poi_filter = poi_filter._replace(radius=float(radius) + 1e-9)
    return poi_filter


def _default_radius(poi_filter: PoiFilter) -> float:
    chords = chords_to_allowed_pois(poi_filter)
    last = min(MIN_POIS_IN_RADIUS, len(chords)) - 1
    needed = np.partition(chords, last)[last] if last >= 0 else 0.0
    return float(max(chord_km(DEFAULT_RADIUS_KM), needed))
