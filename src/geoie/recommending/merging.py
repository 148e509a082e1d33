"""Merging a batch of visits into a model's own, so that no visit is counted twice.

Visits are Polars frames here: user, poi and count, and with times also time and utc_offset.
"""

from typing import Literal

import numpy as np
import polars as pl

from geoie.data.events import SUMMARY
from geoie.errors import GeoIEError

Counts = Literal["add", "total"]
_PAIR = ("user", "poi")
# A batch looks cumulative if it repeats this share of its users' stored pairs, and those are either
# this many or that share of all stored pairs.
CUMULATIVE_SHARE, CUMULATIVE_PAIRS = 0.9, 20


def unseen_events(stored: pl.DataFrame, batch: pl.DataFrame) -> pl.DataFrame:
    """Return the timed visits of `batch` that have no stored visit at the same POI and time.

    A visit within the span of a format-1 summary may have been counted there, and is left out too.
    """
    known = stored.join(batch, on=_PAIR, how="semi").select(
        *_PAIR, next_time="time", next_is_summary=pl.col("utc_offset") == SUMMARY
    )
    matched = batch.sort("time").join_asof(
        known.sort("next_time"),
        left_on="time",
        right_on="next_time",
        by=_PAIR,
        strategy="forward",
        check_sortedness=False,
    )
    seen = (pl.col("next_time") == pl.col("time")) | pl.col("next_is_summary")
    return matched.filter(~seen.fill_null(False)).select(batch.columns)


def unseen_counts(
    stored: pl.DataFrame, batch: pl.DataFrame, counts: Counts | None, all_pairs: int
) -> pl.DataFrame:
    """Return the visits that a batch without times adds. Both frames have one row for each pair.

    `stored` needs to hold only the batch's users. The whole model has `all_pairs` pairs.
    """
    if counts == "add":
        return batch
    known = stored.select(*_PAIR, known="count")
    matched = batch.join(known, on=_PAIR, how="left", maintain_order="left")
    if counts == "total":
        added = pl.col("count") - pl.col("known").fill_null(0)
        return matched.with_columns(count=added).filter(pl.col("count") > 0).select(batch.columns)
    repeated = len(matched.filter(pl.col("count") >= pl.col("known")))
    of_these_users = int(np.isin(stored["user"], batch["user"]).sum())
    enough = min(CUMULATIVE_PAIRS, CUMULATIVE_SHARE * all_pairs)
    if repeated and repeated >= max(CUMULATIVE_SHARE * of_these_users, enough):
        raise GeoIEError(
            f"These visits repeat {repeated:,} of the {of_these_users:,} user-POI pairs that the "
            "model has for their users, so they look cumulative. Nothing was changed.\n"
            "Set counts (--counts) to 'total' for running totals, or to 'add' if all are new."
        )
    return batch
