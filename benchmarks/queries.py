"""Time each kind of query against the plain one, on one city and on many copies of it.

    python benchmarks/queries.py DATA --copies 1 100 [--model NAME] [--keep FOLDER]

DATA needs times and categories. The POIs get synthetic prices and opening hours.
"""

import argparse
import copy
import logging
import time
from pathlib import Path

import numpy as np
import polars as pl

import geoie
from geoie.evaluation.formats import text_table

USERS, ROUNDS = 200, 7


def copies_of(visits, count):
    """Repeat a city along its latitude, with new ids for all copies but the first."""
    rows, pois = visits.to_frame()["user", "poi", "time"], visits.catalogue.table
    rng, tables = np.random.default_rng(0), []
    for number in range(count):
        suffix = f"/{number}" if number else ""
        opens, closes = rng.integers(5, 19, len(pois)), rng.integers(0, 24, len(pois))
        moved = pois.with_columns(
            pl.col("poi") + suffix,
            (pl.col("lon") + 180 + 360 * number / count) % 360 - 180,
            price=rng.integers(1, 5, len(pois)),
            opening_hours=pl.Series(
                [f"{a:02}:00-{b:02}:30" for a, b in zip(opens, closes, strict=True)]
            ),
        )
        tables.append((rows.with_columns(pl.col("user", "poi") + suffix), moved))
    return geoie.read(*map(pl.concat, zip(*tables, strict=True)))


def calls_of(model, visits):
    """Return the calls to time, by name. Each takes a user and one of their POIs."""
    table, end = visits.catalogue.table, visits.to_frame()["time"].max()
    by_size = table["category"].value_counts(sort=True)["category"]
    common, rare, some = by_size[0], by_size[-20], table["poi"].sample(50, seed=0).to_list()
    where = dict(zip(table["poi"], table["lat", "lon"].rows(), strict=True))
    ruled, promoting = copy.copy(model), copy.copy(model)
    ruled.update(rules={"exclude_category": "*station", "max_per_category": 2, "novelty": 0.3})
    promoting.update(rules={"promote": {"share": 0.1, "new": True}})
    ask = model.recommend
    return {
        "plain": lambda user, poi: ask(user),
        "near": lambda user, poi: ask(user, near=where[poi]),
        "at": lambda user, poi: ask(user, at=end),
        "near, at": lambda user, poi: ask(user, near=where[poi], at=end),
        "visited, at": lambda user, poi: ask(user, visited=[{"poi": poi, "time": end}], at=end),
        "at, include_visited": lambda user, poi: ask(user, at=end, include_visited=True),
        "near, within_km": lambda user, poi: ask(user, near=where[poi], within_km=2),
        "a common category": lambda user, poi: ask(user, category=common),
        "a rare category": lambda user, poi: ask(user, category=rare),
        "exclude_category": lambda user, poi: ask(user, exclude_category=["*station", common]),
        "where": lambda user, poi: ask(user, where={"price": {"max": 2}}),
        "skip 50": lambda user, poi: ask(user, skip={"user": [user] * 50, "poi": some}),
        "50 candidates": lambda user, poi: ask(user, candidates=some),
        "offset 30": lambda user, poi: ask(user, offset=30),
        "max_per_category": lambda user, poi: ask(user, max_per_category=1),
        "novelty": lambda user, poi: ask(user, novelty=0.3),
        "standing filter, cap and novelty": lambda user, poi: ruled.recommend(user),
        "promotion": lambda user, poi: promoting.recommend(user),
        "promotion, near, at": lambda user, poi: promoting.recommend(user, near=where[poi], at=end),
        "similar": lambda user, poi: model.similar(poi),
        "audience": lambda user, poi: model.audience(poi),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 100])
    parser.add_argument("--model", default="ranker")
    parser.add_argument("--keep", type=Path, help="keep the fitted models here, and reuse them")
    arguments, columns = parser.parse_args(), {}
    logging.disable(logging.WARNING)
    visits = geoie.read(arguments.data)
    for count in arguments.copies:
        path = arguments.keep and arguments.keep / f"{arguments.model}-{count}.geoie"
        if path and path.exists():
            model = geoie.load(path)
        else:
            model = geoie.create(arguments.model).fit(copies_of(visits, count))
            if path:
                model.save(path)
        public = model.world.catalogue.ids.filter(~model.world.private).implode()
        rows = visits.to_frame().filter(pl.col("poi").is_in(public))
        people = rows.unique("user", keep="last", maintain_order=True).sample(USERS, seed=0)
        calls, rounds = calls_of(model, visits), []
        for _ in range(1 + ROUNDS):  # the first round warms up
            rounds.append(
                [seconds_of(call, people["user", "poi"].rows()) for call in calls.values()]
            )
        times = np.array(rounds[1:])
        ratios = np.median(times / times[:, :1], axis=0)
        cells = [
            f"{1000 * t:.2f} ({r:.2f})" for t, r in zip(np.median(times, 0), ratios, strict=True)
        ]
        columns |= {"query": list(calls), f"{len(model.world.catalogue):,} POIs": cells}
    print("Milliseconds, and in brackets the ratio to the plain query")
    print(text_table(pl.DataFrame(columns)))


def seconds_of(call, people):
    """Return the mean time of a call. A slow one is timed on fewer people."""
    start = time.perf_counter()
    for done, person in enumerate(people, 1):
        call(*person)
        if (spent := time.perf_counter() - start) > 0.5 or done == len(people):
            return spent / done


if __name__ == "__main__":
    main()
