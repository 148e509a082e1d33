"""Dislikes: the pairs of a user and a POI with a low rating or an event such as "hide".

One dislike outweighs all of that user's visits to the POI, so none of those is learned from.
"""

import numpy as np
import polars as pl

from geoie.data.histories import NO_TIME, pair_keys
from geoie.data.visits import Visits


def no_dislikes() -> pl.DataFrame:
    """Return an empty table. Its times, which deletions need, are like those of `Events`."""
    return pl.DataFrame(schema={"user": str, "poi": str, "time": pl.Int64, "utc_offset": pl.Int16})


def is_of_disliked_pair(visits: Visits) -> np.ndarray:
    """Flag each visit by a user to a POI that they have disliked at any time."""
    if visits.disliked is None:
        return np.zeros(len(visits), np.bool_)
    pairs = pair_keys(visits.user, visits.poi)
    return np.isin(pairs, pairs[visits.disliked])


def split_off_dislikes(visits: Visits) -> tuple[Visits, pl.DataFrame]:
    """Return the visits to learn from, and the table of dislikes."""
    if visits.disliked is None:
        return visits, no_dislikes()
    rows = visits.where(visits.disliked)
    times = np.full(len(rows), NO_TIME) if rows.time is None else rows.time
    offsets = np.zeros(len(rows), np.int16) if rows.utc_offset is None else rows.utc_offset
    columns = [
        visits.users.gather(rows.user),
        visits.catalogue.ids.gather(rows.poi),
        times,
        offsets,
    ]
    table = pl.DataFrame(dict(zip(no_dislikes().columns, columns, strict=True)))
    return visits.where(~is_of_disliked_pair(visits)), table
