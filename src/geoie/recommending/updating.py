"""Computing the world after an update, which adds visits and POIs and removes forgotten users."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from geoie.data import csr
from geoie.data.catalogue import Catalogue
from geoie.data.events import WALL_CLOCK, Events
from geoie.data.histories import NO_TIME, Histories
from geoie.data.visits import Visits
from geoie.errors import GeoIEError, UnknownIdError, allowing_empty_source
from geoie.recommending import privacy
from geoie.recommending.decisions import NEVER_DELETED, Decisions
from geoie.recommending.merging import Counts, unseen_counts, unseen_events
from geoie.recommending.world import World
from geoie.runtime.threads import parallel_map

# A local time without a zone can be this far ahead of UTC, in microseconds.
_LARGEST_OFFSET = 14 * 3600 * 10**6


@dataclass(frozen=True)
class Change:
    """A world before and after an update."""

    before: World
    world: World
    ignored: dict[str, int] = field(default_factory=dict)  # the given visits left out, by reason
    # For each user of `world`: their earlier row if the update left their visits alone, or else -1.
    untouched_users: np.ndarray | None = None

    @cached_property
    def old_users(self) -> np.ndarray:
        """For each user of `world`, their row before the update, or -1."""
        return _rows(self.world.users, self.before.users)

    @cached_property
    def old_pois(self) -> np.ndarray:
        """For each POI of `world`, its row before the update, or -1."""
        return _rows(self.world.catalogue.ids, self.before.catalogue.ids)

    @property
    def moves_pois(self) -> bool:
        """Whether a POI that was there before has another position now."""
        kept, before = self.old_pois >= 0, self.before.catalogue.points
        return not np.array_equal(self.world.catalogue.points[kept], before[self.old_pois[kept]])

    @property
    def keeps_the_data(self) -> bool:
        """Whether the worlds share their visits and POIs, as when only decisions change."""
        before, after = self.before, self.world
        return after.histories is before.histories and after.catalogue is before.catalogue

    @property
    def affects_learning(self) -> bool:
        """Whether anything changed that a model's arrays depend on."""
        before, after = self.before, self.world
        return not self.keeps_the_data and not (
            after.users.equals(before.users)
            and after.catalogue.table.equals(before.catalogue.table)
            and all(map(np.array_equal, after.histories, before.histories, strict=True))
        )

    @property
    def affects_privacy(self) -> bool:
        """Whether other POIs are private, in a world whose POIs are the same."""
        return not np.array_equal(self.before.private, self.world.private)

    def summary(self) -> dict[str, int]:
        before, after = self.before, self.world
        users, pois, pairs = len(before.users), len(before.catalogue), len(before.histories.pois)
        if not self.keeps_the_data:  # count what is kept of each
            kept = self.old_users[self.old_users >= 0]
            users, pois = len(kept), int(np.count_nonzero(self.old_pois >= 0))
            pairs = int(before.histories.lengths[kept].sum())
        return {
            "new_users": len(after.users) - users,
            "new_pois": len(after.catalogue) - pois,
            "first_visits": len(after.histories.pois) - pairs,
            "forgotten_users": len(before.users) - users,
            "removed_pois": len(before.catalogue) - pois,
            "closed_pois": int(np.count_nonzero(after.closed)),
            "ignored_known_visits": self.ignored.get("known", 0),
            "ignored_deleted_visits": self.ignored.get("deleted", 0),
        }


def read_update(world: World, visits: Any, pois: Any) -> tuple[Visits | None, Catalogue | None]:
    """Read whichever of the two arguments is still a file or a frame. An empty one becomes None."""
    from geoie.data.reading import read, read_pois

    if not isinstance(pois, Catalogue | None):
        source, pois = pois, None
        with allowing_empty_source():
            pois = read_pois(source)
    if not isinstance(visits, Visits | None):
        source, visits = visits, None
        with allowing_empty_source():
            visits = read(source, world.catalogue.revised(pois))
    return visits, pois


def decide(
    world: World,
    visits: Visits | None,
    pois: Catalogue | None,
    close: Sequence[str],
    reopen: Sequence[str],
    forget: Sequence[str],
    strict: bool,
) -> Decisions:
    """Return the world's decisions plus these. With `strict`, an id must be known somewhere."""
    decisions = world.decisions
    if strict:
        catalogues = [each for each in (world.catalogue, pois, visits and visits.catalogue) if each]
        for poi in {*close, *reopen} - decisions.closed:
            if not any(poi in catalogue.rows for catalogue in catalogues):
                world.catalogue.row(poi)
    until: dict[str, int] = {}
    now = time.time_ns() // 1000
    for user, deleted in zip(forget, decisions.deleted_until(forget), strict=True):
        last_visits = _last_visits(user, world.users, world.histories)
        last_visits += world.dislikes.filter(user=user)["time"].to_list()
        if visits is not None:
            last_visits += _last_visits(user, visits.users, visits.histories)
        if last_visits and max(last_visits) > deleted:
            until[user] = max(now, *last_visits)
        elif deleted == NEVER_DELETED and not strict:
            until[user] = now
        elif deleted == NEVER_DELETED:
            raise UnknownIdError(
                f"Cannot forget the unknown user {user!r}, so nothing was changed. Check the id, "
                "or set unknown to 'ignore' to record the deletion all the same."
            )
    decisions = decisions.deleting(until)
    return decisions._replace(closed=decisions.closed.union(close).difference(reopen))


def reopened(world: World, pois: Catalogue | None, reopen: Sequence[str]) -> Catalogue | None:
    """Add to `pois` the rows that undo a POI table's mark `closed` for the POIs in `reopen`."""
    if not reopen or "closed" not in (known := world.catalogue.revised(pois)).full_table:
        return pois
    rows = known.full_table.filter(pl.col("poi").is_in(reopen), "closed").with_columns(closed=False)
    return (pois.revised(Catalogue(rows)) if pois else Catalogue(rows)) if len(rows) else pois


def _last_visits(user: str, users: pl.Series, histories: Histories) -> list[int]:
    """Return the time of the user's last visit as a list, which is empty for an unknown user."""
    row = users.search_sorted(user)
    if row == len(users) or users[row] != user:
        return []
    return [int(histories.slice_rows(slice(row, row + 1)).last_times.max(initial=NO_TIME))]


def apply_update(
    world: World,
    decisions: Decisions,
    visits: Visits | None = None,
    pois: Catalogue | None = None,
    counts: Counts | None = None,
) -> Change:
    """Add any visits and POIs, and remove every visit, old or new, that `decisions` deletes."""
    after = world.with_decisions(decisions)
    no_new_deletions = decisions.deletions == world.decisions.deletions
    if visits is None and pois is None and no_new_deletions:
        return Change(world, after)
    timed, ignored = world.histories.timed, {}
    users, catalogue = world.users, world.catalogue
    if visits is not None:
        if timed and visits.time is None and len(visits):
            raise GeoIEError("The model was trained with times, so new visits need them too.")
        users = pl.concat([users, visits.users.rename(users.name)]).unique().sort()
        catalogue = visits.catalogue.revised(catalogue)
    catalogue = catalogue.revised(pois)
    # Stored users need hashing only for new deletions, which keeps a daily update quick.
    suspects = visits.users if visits is not None and no_new_deletions else users
    until = np.full(len(users), NEVER_DELETED)
    if decisions.deletions:
        until[_rows(suspects, users)] = decisions.deleted_until(suspects)

    # Only the rows of the users whom the update touches are taken apart and built again.
    touched, old_users = until != NEVER_DELETED, _rows(users, world.users)
    if visits is not None:
        touched[_rows(visits.users, users)] = True
    rebuilt = old_users[touched & (old_users >= 0)]
    table, deleted = _without_deleted(_table(world, rebuilt, users, catalogue, timed), until)
    dislikes = world.dislikes
    if visits is not None:
        source = World.of(visits)
        batch = _table(source, np.arange(len(source.users)), users, catalogue, timed)
        batch, refused = _without_deleted(batch, until)
        mark, dislikes = source.applied[0], pl.concat([dislikes, source.dislikes])
        if mark in world.applied or batch.is_empty():
            added = batch.clear()
        else:
            if timed:
                added = unseen_events(table, batch)
            else:
                added = unseen_counts(table, batch, counts, len(world.histories.pois))
            after = replace(after, applied=np.append(world.applied, mark))
        ignored = {"deleted": _total(refused), "known": _total(batch) - _total(added)}
        table, deleted = pl.concat([table, added]), pl.concat([deleted, refused])

    numbered = dislikes.unique().sort(pl.all())
    numbered = numbered.with_columns(
        user=_rows(numbered["user"], users), poi=_rows(numbered["poi"], catalogue.ids)
    )
    numbered, deleted_dislikes = _without_deleted(numbered, until)
    if len(numbered):
        table = table.join(numbered, ["user", "poi"], "anti", maintain_order="left")
    dislikes = numbered.with_columns(
        user=users.gather(numbered["user"]), poi=catalogue.ids.gather(numbered["poi"])
    )
    kept = pl.concat([table["user", "poi"], numbered["user", "poi"]])
    gone = pl.concat([deleted["poi"], deleted_dislikes["poi"]])

    # A deleted user leaves unless they have later visits. So does a POI known only through them,
    # which includes a home even if a table declared it.
    keep_users = (until == NEVER_DELETED) | _occurs(kept["user"], len(users))
    keep_pois = ~_occurs(gone, len(catalogue)) | _occurs(kept["poi"], len(catalogue))
    new_pois = _rows(world.catalogue.ids, catalogue.ids)
    keep_pois[new_pois] |= world.visitors > world.histories.take(rebuilt).visitors(len(new_pois))
    keep_pois |= catalogue.declared & ~privacy.homes(catalogue)
    if not keep_pois.any():
        raise GeoIEError("That would delete every visit and every POI. Delete the model instead.")
    untouched = np.where(touched, -1, old_users)[keep_users]
    new_pois = (np.cumsum(keep_pois, dtype=np.int32) - 1)[new_pois]
    patches = _from_table(table, keep_users, keep_pois)
    histories, events = _spliced(world, untouched, new_pois, *patches)
    users, catalogue = users.filter(keep_users), catalogue.take(np.flatnonzero(keep_pois))
    after = replace(after, users=users, catalogue=catalogue, histories=histories, events=events)
    return Change(world, replace(after, dislikes=dislikes), ignored, untouched)


def _table(
    world: World, rows: np.ndarray, users: pl.Series, catalogue: Catalogue, timed: bool
) -> pl.DataFrame:
    """Return the events, or else the pairs, in these rows, numbered by `users` and `catalogue`."""
    events = world.events.take(rows)
    source = events if timed else world.histories.take(rows)
    columns = {
        "user": _rows(world.users.gather(rows), users)[source.rows],
        "poi": _rows(world.catalogue.ids, catalogue.ids)[source.pois],
        "count": source.counts,
    }
    if timed:
        columns |= {"time": events.times, "utc_offset": events.utc_offsets}
    return pl.DataFrame(columns)


def _without_deleted(table: pl.DataFrame, until: np.ndarray) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split visits into those to keep and those that are deleted. An undated one may be old."""
    limits = until[table["user"].to_numpy()]
    deleted = limits != NEVER_DELETED
    if "time" in table:
        margins = np.where(table["utc_offset"].to_numpy() == WALL_CLOCK, _LARGEST_OFFSET, 0)
        deleted &= table["time"].to_numpy() - margins <= limits
    return table.filter(~deleted), table.filter(deleted)


def _from_table(
    table: pl.DataFrame, keep_users: np.ndarray, keep_pois: np.ndarray
) -> tuple[Histories, Events]:
    """Invert `_table`, and renumber the users and POIs so that only the flagged ones remain."""
    rows = (np.cumsum(keep_users, dtype=np.int32) - 1)[table["user"].to_numpy()]
    pois = (np.cumsum(keep_pois, dtype=np.int32) - 1)[table["poi"].to_numpy()]
    users, counts = int(keep_users.sum()), table["count"].to_numpy()
    if "time" in table:
        times, offsets = table["time"].to_numpy(), table["utc_offset"].to_numpy()
        events = Events.from_entries(users, rows, pois, times, offsets, counts)
        return events.to_histories(), events
    no_times = np.full(len(table), NO_TIME)
    histories = Histories.from_entries(np.arange(users), rows, pois, counts, no_times, no_times)
    return histories, Events.empty(users)


def _spliced(
    world: World, untouched: np.ndarray, new_pois: np.ndarray, histories: Histories, events: Events
) -> tuple[Histories, Events]:
    """Fill the `untouched` users' rows from the old world, whose POIs now have the rows given."""

    def columns(old: Sequence[np.ndarray], patch: Sequence[np.ndarray]) -> list[np.ndarray]:
        starts, pois, *rest = old
        splice = csr.Splice.of(starts, untouched, patch[0])
        pairs = list(zip((new_pois[pois], *rest), patch[1:], strict=True))
        return [splice.starts, *parallel_map(lambda pair: splice.column(*pair), pairs)]

    return (
        Histories(histories.users, *columns(world.histories[1:], histories[1:])),
        Events(*columns(world.events, events)),
    )


def _total(table: pl.DataFrame) -> int:
    return round(table["count"].cast(pl.Float64).sum())


def _occurs(rows: pl.Series, size: int) -> np.ndarray:
    return np.bincount(rows.to_numpy(), minlength=size) > 0


def _rows(ids: pl.Series, among: pl.Series) -> np.ndarray:
    """Return the index of each id in `among`, or -1."""
    if ids.equals(among):
        return np.arange(len(ids), dtype=np.int32)
    rows = ids.cast(pl.Enum(among), strict=False).to_physical().cast(pl.Int32)
    return rows.fill_null(-1).to_numpy()
