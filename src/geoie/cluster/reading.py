"""Reading partitioned Parquet as a Ray data set, so that no process holds all the raw rows.

Rows are regrouped by user, and each group is cleaned as `geoie.read` would clean a file of them.
Only what the model file will hold, the histories and the events, reaches the driver.
"""

import logging
import pickle
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import ray

from geoie.cluster.workers import Workers
from geoie.data.catalogue import Catalogue
from geoie.data.reading import read_pois
from geoie.data.reading.cleaning import clean_visits
from geoie.data.reading.frames import read_parquet
from geoie.data.reading.geometry import add_positions
from geoie.data.reading.ids import EncodedColumn, encode
from geoie.data.reading.options import ReadOptions
from geoie.data.reading.roles import assign_roles
from geoie.data.reading.rows import MAX_EXAMPLES
from geoie.data.reading.sources import SourceTables, data_files
from geoie.data.reading.table import LINE
from geoie.data.report import ReadingReport, Skipped, counted
from geoie.errors import GeoIEError
from geoie.recommending.world import World

log = logging.getLogger("geoie")
STORED_BYTES_A_GROUP = 1 << 27
Row = dict[str, Any]


def parquet_parts(source: str) -> list[Path]:
    """Return the files of a folder that holds only Parquet, or nothing for any other source."""
    folder = Path(source).expanduser()
    files = data_files(folder.resolve()) if "://" not in source and folder.is_dir() else []
    return files if all(file.suffix.lower() in (".parquet", ".pq") for file in files) else []


def read_world(
    workers: Workers, folder: Path, options: ReadOptions, known: Catalogue | None = None
) -> World:
    """Read and clean a folder of Parquet parts on the workers, and merge them into one world.

    Every node must see the folder under the same path. `known` is a table of POIs.
    """
    folder = folder.expanduser().resolve()
    files = [file for file in parquet_parts(str(folder)) if file.stat().st_size]
    stored = sum(file.stat().st_size for file in files)
    groups = max(workers.count, 2, stored // STORED_BYTES_A_GROUP)
    _configure_data_sets()
    table = ray.put(None if known is None else known.table)
    cleaned = (
        ray.data.from_items([{"file": str(file)} for file in files])
        .flat_map(lambda row: _split_by_user(Path(row["file"]), folder, options, groups))
        .groupby("group", num_partitions=groups)
        .map_groups(lambda rows: _clean(rows["table"], ray.get(table), options))
    )
    pieces = [pickle.loads(row["piece"]) for row in cleaned.iter_rows()]
    if not pieces:
        raise GeoIEError(f"{folder} has no rows of data. Check the export.")
    worlds, reports = zip(*pieces, strict=True)
    report = _summed(reports)
    for warning in report.warnings():
        log.warning("%s", warning)
    for sentence in dict.fromkeys(report.feedback):
        log.info("%s", sentence)
    world = _joined(worlds, known)
    visits = counted(world.histories.counts.sum(dtype=np.float64), "visit")
    log.info("Read %s of %s on the cluster.", visits, counted(len(world.users), "user"))
    return world


def _configure_data_sets() -> None:
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    # The other strategies keep actors, whose cores and memory a small cluster cannot spare.
    context.shuffle_strategy = ray.data.context.ShuffleStrategy.SORT_SHUFFLE_PULL_BASED
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)


def _split_by_user(file: Path, folder: Path, options: ReadOptions, groups: int) -> Iterator[Row]:
    """Read one file, and yield its rows as one pickled table for each group of users."""
    if not file.exists():
        raise GeoIEError(f"A worker cannot see {file}. Mount the folder on every node.")
    with file.open("rb") as opened:
        table = read_parquet(opened, file.relative_to(folder).as_posix(), options)
    add_positions(table, options)
    ids = ("user", "poi")
    users = encode(assign_roles(table, ids, ids, options, "")[0]["user"])
    group = np.append((users.labels.hash() % groups).to_numpy(), np.uint64(0))[users.codes]
    rows = table.rows.with_row_index(LINE, offset=1)
    for number in np.unique(group).tolist():
        piece = replace(table, rows=rows.filter(group == number))
        yield {"group": number, "table": pickle.dumps(piece)}


def _clean(pieces: np.ndarray, known: pl.DataFrame | None, options: ReadOptions) -> Row:
    """Clean one group's tables, and return their world and report, pickled."""
    tables = sorted(map(pickle.loads, pieces), key=lambda table: table.label)
    visits = clean_visits(SourceTables(visits=tables), known, options, ReadingReport()).compact()
    return {"piece": np.array([pickle.dumps((World.of(visits), visits.report))], object)}


def _joined(worlds: tuple[World, ...], known: Catalogue | None) -> World:
    """Merge worlds with distinct users. Where they disagree about a POI, each has one vote."""
    # With a column of users the rows are votes, where a table of POIs would pool its categories.
    votes = [each.catalogue.full_table.with_columns(user=pl.lit("")) for each in worlds]
    described = read_pois(pl.concat(votes, how="diagonal"))
    catalogue = Catalogue(described.full_table).revised(known)
    ids = pl.concat([each.users for each in worlds])
    order = ids.arg_sort().to_numpy().astype(np.int64)

    def stacked(tables: list[Any]) -> Any:
        """Concatenate each world's histories or events, with POIs and users in the new order."""
        columns = {name: [getattr(t, name) for t in tables] for name in tables[0]._fields}
        columns["starts"] = [[0], *map(np.diff, columns["starts"])]
        columns["pois"] = [
            EncodedColumn(world.catalogue.ids, pois).indices_in(catalogue.ids)
            for world, pois in zip(worlds, columns["pois"], strict=True)
        ]
        table = type(tables[0])(*map(np.concatenate, columns.values()))
        return table._replace(starts=np.cumsum(table.starts)).take(order)

    histories = stacked([each.histories for each in worlds])
    histories = histories._replace(users=np.arange(len(ids), dtype=np.int32))
    world = World.of_tables(ids.sort(), catalogue, histories, stacked([w.events for w in worlds]))
    dislikes = pl.concat([each.dislikes for each in worlds])
    return replace(world, dislikes=dislikes.sort("user", maintain_order=True))


def _summed(reports: tuple[ReadingReport, ...]) -> ReadingReport:
    """Merge the groups' reading reports into one."""
    whole = ReadingReport()
    for report in reports:
        whole.notes += report.notes
        whole.feedback += report.feedback
        for what, count in report.conflicts.items():  # a POI may be in every group
            whole.conflicts[what] = max(whole.conflicts.get(what, 0), count)
        for reason, skipped in report.skipped.items():
            total = whole.skipped.setdefault(reason, Skipped())
            total.count += skipped.count
            total.visits += skipped.visits
            total.examples = (total.examples + skipped.examples)[:MAX_EXAMPLES]
    return whole
