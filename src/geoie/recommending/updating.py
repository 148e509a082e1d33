"""A world after an update: new visits, users and POIs in; forgotten users out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from geoie.data.catalogue import Catalogue
from geoie.data.histories import NO_TIME, Histories, pair_keys
from geoie.data.visits import Visits
from geoie.errors import GeoIEError
from geoie.recommending.world import World, fingerprint


@dataclass(frozen=True)
class Change:
    world: World
    old_users: np.ndarray  # for each user of `world`, their row before, or -1
    old_pois: np.ndarray  # likewise
    first_visits: int  # added

    def keeps_parameters(self, before: World) -> bool:
        """Whether nothing changed that a model learns from."""
        after = self.world
        return (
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


def changed(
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

    old = world.histories
    entries = [user_rows[old.rows], poi_rows[old.pois], *old.entries[1:]]
    entries = [column[entries[0] >= 0] for column in entries]
    old_keys = pair_keys(entries[0], entries[1])
    if visits is not None:
        added = _unseen(world, visits, users, catalogue, old_keys, entries)
        entries = [np.concatenate(pair) for pair in zip(entries, added, strict=True)]
    histories = Histories.from_entries(np.arange(len(users)), *entries)

    closed = np.zeros(len(catalogue), np.bool_)
    closed[poi_rows] = world.closed
    closed[[catalogue.row(poi) for poi in close]] = True
    closed[[catalogue.row(poi) for poi in reopen]] = False
    return Change(
        World(users, catalogue, histories, closed, applied),
        _inverse(user_rows, len(users)),
        _inverse(poi_rows, len(catalogue)),
        first_visits=len(histories.pois) - len(old_keys),
    )


def _unseen(
    world: World,
    visits: Visits,
    users: pl.Series,
    catalogue: Catalogue,
    old_keys: np.ndarray,
    old: list[np.ndarray],
) -> list[np.ndarray]:
    """The visits as entries, without those that an overlapping export repeats."""
    rows = _rows(visits.users, users)[visits.user]
    pois = _rows(visits.catalogue.ids, catalogue.ids)[visits.poi]
    keep, times = rows >= 0, np.full(len(visits), NO_TIME, np.int64)
    if world.histories.timed:
        if visits.time is None:
            raise GeoIEError("The model was trained with times, so new visits need them too.")
        times, entry = visits.time, _find(old_keys, pair_keys(rows, pois))
        if len(old_keys):
            keep &= ~((entry >= 0) & (old[3][entry] <= times) & (times <= old[4][entry]))
    return [column[keep] for column in (rows, pois, visits.count, times, times)]


def _rows(ids: pl.Series, among: pl.Series) -> np.ndarray:
    rows = ids.cast(pl.Enum(among), strict=False).to_physical().cast(pl.Int32)
    return rows.fill_null(-1).to_numpy()


def _find(ordered: np.ndarray, keys: np.ndarray) -> np.ndarray:
    places = np.searchsorted(ordered, keys)
    return np.where(np.append(ordered, np.iinfo(np.int64).max)[places] == keys, places, -1)


def _inverse(rows: np.ndarray, size: int) -> np.ndarray:
    inverse = np.full(size, -1, np.int32)
    inverse[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    return inverse
