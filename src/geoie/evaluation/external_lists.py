"""Read recommendation lists that another tool made: a table of user, poi, and rank or score."""

import logging
from os import PathLike

import numpy as np
import polars as pl

from geoie.core.metrics import hits
from geoie.core.top_k import NO_POI
from geoie.errors import GeoIEError
from geoie.evaluation.runs import Run
from geoie.evaluation.task import Task
from geoie.storage.imports import as_lists

log = logging.getLogger("geoie")
ListSource = str | PathLike[str] | pl.DataFrame


def read_lists(source: ListSource, task: Task, label: str) -> Run:
    """Convert another tool's lists to a `Run` over the task's scored users.

    A user without a list scores 0. An unknown or already visited POI keeps its position in the list
    and counts as a miss.
    """
    length = task.cutoffs.list_length
    table = _with_positions(as_lists(source), label).filter(pl.col("position") < length)
    table = table.join(task.users.to_frame("user").with_row_index("row"), on="user")
    table = table.join(task.catalogue.ids.to_frame().with_row_index("number"), "poi", how="left")
    if table["number"].null_count() == table.height:
        raise GeoIEError(
            f"The lists {label!r} name no scored user with a known POI. Use the ids of the visits."
        )
    lists = np.full((len(task.users), length), NO_POI, np.int32)
    pois = table["number"].cast(pl.Int32).fill_null(NO_POI)
    lists[table["row"].to_numpy(), table["position"].to_numpy()] = pois.to_numpy()
    problems = {
        "scored users have no list": len(task.users) - table["row"].n_unique(),
        "entries are unknown POIs": table["number"].null_count(),
        "entries were already visited": int(hits(lists, task.history).sum()),
    }
    if notes := [f"{count:,} {what}" for what, count in problems.items() if count]:
        log.warning("In the lists %r, %s. They count as misses.", label, "; ".join(notes))
    return Run(lists)


def _with_positions(table: pl.DataFrame, label: str) -> pl.DataFrame:
    """Add each entry's position in its list, from 0: by rank, else by score, else by row."""
    if not {"user", "poi"} <= set(table.columns):
        raise GeoIEError(f"The lists {label!r} need the columns user, poi and rank (or score).")
    if "rank" in table:
        order = pl.col("rank").cast(pl.Float64, strict=False)
    elif "score" in table:
        order = -pl.col("score").cast(pl.Float64, strict=False)
    else:
        order = pl.int_range(pl.len()).cast(pl.Float64)
    entries = table.select(pl.col("user", "poi").cast(pl.String), order=order.fill_nan(None))
    if entries["order"].has_nulls():
        raise GeoIEError(f"The lists {label!r} hold a rank or score that is not a number.")
    for column in ("poi", "order") if "rank" in table else ("poi",):
        if entries.select("user", column).is_duplicated().any():
            raise GeoIEError(f"In {label!r} a user's list repeats a POI or a rank. Give each once.")
    # Ties are broken at random, because the file's own order may leak the answers.
    shuffled = entries.sort("user", "poi").sample(fraction=1, shuffle=True, seed=0)
    return shuffled.with_columns(position=pl.col("order").rank("ordinal").over("user") - 1)
