"""One against two one-core Ray nodes on this machine, for GeoIE's training and for batch lists.

Each cluster first does a small job, so its start, imports and compiling are not counted.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"  # before it is imported, here and in the workers

import geoie
from geoie.cluster import connect
from geoie.cluster.lists import ListJob
from geoie.cluster.local import one_core_nodes
from geoie.cluster.training import Trainer
from geoie.cluster.workers import Workers
from geoie.recommending.world import World

STORE_BYTES = 4 << 30


def train_and_list(
    workers: Workers, world: World, passes: int, folder: Path
) -> tuple[float, float, dict[str, int]]:
    folder.mkdir()
    start = time.perf_counter()
    model = Trainer(workers).fit(geoie.GeoIE(passes=passes), world)
    training = time.perf_counter() - start
    model.save(folder / "model.geoie")
    start = time.perf_counter()
    ListJob(folder / "model.geoie", geoie.Query(), folder / "lists.parquet").write(workers)
    return training, time.perf_counter() - start, model.facts["cluster"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("visits")
    parser.add_argument("--passes", type=int, default=6)
    given = parser.parse_args()
    world, small = World.of(geoie.read(given.visits)), World.of(geoie.synthetic_city())
    rows = []
    for nodes in (1, 2):
        with (
            tempfile.TemporaryDirectory() as scratch,
            one_core_nodes(nodes, STORE_BYTES) as address,
            connect(address) as workers,
        ):
            train_and_list(workers, small, 2, Path(scratch) / "small")
            rows.append(train_and_list(workers, world, given.passes, Path(scratch) / "whole"))

    print(
        f"{len(world.histories.pois):,} visited pairs, {len(world.users):,} users, "
        f"{len(world.catalogue):,} POIs, {given.passes} passes\n"
    )
    print("| Workers | Training (s) | Speed-up | Lists (s) | Speed-up | Rounds | Bytes a pass |")
    print("|---:" * 7 + "|")
    for nodes, (training, lists, traffic) in enumerate(rows, 1):
        print(
            f"| {nodes} | {training:.1f} | {rows[0][0] / training:.2f} "
            f"| {lists:.1f} | {rows[0][1] / lists:.2f} "
            f"| {traffic['rounds_a_pass']} | {traffic['bytes_a_pass']:,} |"
        )


if __name__ == "__main__":
    main()
