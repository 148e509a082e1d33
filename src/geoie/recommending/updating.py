"""Computing the world after an update, which adds visits and POIs and removes forgotten users."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from geoie.data.catalogue import Catalogue
from geoie.data.events import Events
from geoie.data.histories import Histories
from geoie.data.visits import Visits
from geoie.errors import GeoIEError
from geoie.recommending.world import World, fingerprint


@dataclass(frozen=True)
class Change:
    """The world after an update, and how its row numbers relate to those before."""

    world: World
    old_users: np.ndarray  # for each user of `world`, their row before the update, or -1
    old_pois: np.ndarray  # the same for each POI
    first_visits: int  # the number of new (user, POI) pairs

    def affects_learning(self, before: World) -> bool:
        """Return whether anything changed that a model's arrays depend on."""
        after = self.world
        return not (
            after.users.equals(before.users)
            and after.catalogue.table.equals(before.catalogue.table)
            and all(map(np.array_equal, after.histories, before.histories))
        )

    def summary(self, before: World) -> dict[str, int]:
        return {
            "new_users": int((self.old_users < 0).sum()),
            "new_pois": int((self.old_pois < 0).sum()),
            "first_visits": self.first_visits,
            "forgotten_users": len(before.users) - int((self.old_users >= 0).sum()),
            "closed_pois": int(self.world.closed.sum()),
        }


def apply_update(
    world: World,
    visits: Visits | None,
    pois: Catalogue | None,
    close: Sequence[str],
    reopen: Sequence[str],
    forget: Sequence[str],
) -> Change:
    users, catalogue, applied = world.users, world.catalogue, world.applied
    if visits is not None:
        catalogue = visits.catalogue.revised(catalogue)
        if (mark := fingerprint(visits.users, visits.catalogue, visits.histories)) in applied:
            visits = None
        else:
            users = pl.concat([users, visits.users.rename(users.name)]).unique().sort()
            applied = np.append(applied, mark)
    users = users.filter(~users.is_in(list(forget)))
    catalogue = catalogue.revised(pois)
    user_rows, poi_rows = _rows(world.users, users), _rows(world.catalogue.ids, catalogue.ids)

    timed = world.histories.timed
    entries = _renumbered(world.events if timed else world.histories, user_rows, poi_rows)
    if visits is not None:
        if timed and visits.time is None:
            raise GeoIEError("The model was trained with times, so new visits need them too.")
        table = visits.events if timed else visits.histories
        new_rows = _rows(visits.users, users), _rows(visits.catalogue.ids, catalogue.ids)
        added = _renumbered(table, *new_rows)
        if timed:
            seen = pl.DataFrame(entries[:3]).to_struct().implode()
            fresh = ~pl.DataFrame(added[:3]).to_struct().is_in(seen).to_numpy()
            added = [column[fresh] for column in added]
        else:
            added[3][:] = added[4][:] = 0
        entries = [np.concatenate(pair) for pair in zip(entries, added, strict=True)]
    if timed:
        events = Events.from_entries(len(users), *entries)
        histories = events.to_histories()
    else:
        events = Events.empty(len(users))
        histories = Histories.from_entries(np.arange(len(users)), *entries)

    closed = np.zeros(len(catalogue), np.bool_)
    closed[poi_rows] = world.closed
    closed[[catalogue.row(poi) for poi in close]] = True
    closed[[catalogue.row(poi) for poi in reopen]] = False
    return Change(
        World(users, catalogue, histories, events, closed, applied),
        _inverse(user_rows, len(users)),
        _inverse(poi_rows, len(catalogue)),
        first_visits=len(histories.pois) - int(world.histories.lengths[user_rows >= 0].sum()),
    )


def _renumbered(
    table: Events | Histories, user_rows: np.ndarray, poi_rows: np.ndarray
) -> list[np.ndarray]:
    """Return the table's entries as columns, with new row numbers and without removed users."""
    rest = table[2:] if isinstance(table, Events) else table.entries[1:]
    columns = [user_rows[table.rows], poi_rows[table.pois], *rest]
    return [column[columns[0] >= 0] for column in columns]


def _rows(ids: pl.Series, among: pl.Series) -> np.ndarray:
    """Return the index of each id in `among`, or -1."""
    rows = ids.cast(pl.Enum(among), strict=False).to_physical().cast(pl.Int32)
    return rows.fill_null(-1).to_numpy()


def _inverse(rows: np.ndarray, size: int) -> np.ndarray:
    inverse = np.full(size, -1, np.int32)
    inverse[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    return inverse
