"""Each feature through Python, the command line and HTTP, on more and more copies of one city."""

import copy
import itertools
import tempfile
import time
from datetime import timedelta
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import polars as pl

import geoie
from timing.common import command, copies_of, seconds, service

PEOPLE, SECONDS_A_CALL = 100, 0.25
SECONDS_A_JOB = 8  # a job in Python gets no further round once it has taken this long
PROMOTION = {"promote": {"share": 0.1, "new": True}}
FLAGS = {"within_km": "within", "users": "user"}


def rows(given):
    """A cell has milliseconds in Python / over HTTP / on the command line, start-up included."""
    columns = {}
    for count in given.copies:
        with tempfile.TemporaryDirectory() as folder:
            visits, pois = copies_of(given.visits[0], count)
            heading = f"{len(visits):,} visits, {len(pois):,} POIs"
            columns[heading] = dict(_cells(given, visits, pois, Path(folder)))
    yield "Python / HTTP / command, ms", *columns
    for name in columns[heading]:
        yield name, *(column[name] for column in columns.values())


def _cells(given, visits, pois, folder):
    files = {name: folder / f"{name}.csv" for name in ("visits", "pois", "day", "lists")}
    last_day = pl.col("time") > pl.col("time").quantile(0.999) - timedelta(days=1)
    in_first_copy = ~pl.col("user").str.contains("/")
    visits.filter(last_day, in_first_copy).write_csv(files["day"])
    visits.filter(~(last_day & in_first_copy)).write_csv(files["visits"])
    pois.write_csv(files["pois"])
    source, file = (files["visits"], "--pois", files["pois"]), folder / "model.geoie"

    def job(name, work, *arguments):
        times = [seconds(work)]
        while len(times) < given.rounds and sum(times) < SECONDS_A_JOB:
            times.append(seconds(work))
        in_python = np.median(times)
        taken, peak = command(*arguments) if arguments else (None, None)
        return name, _cell(in_python, None, taken) + (f" ({peak:.2f} GB)" if peak else "")

    read = partial(geoie.read, files["visits"], files["pois"])
    yield job("Read", read, "inspect", *source)
    data, named = read(), ("--model", given.model)
    yield job(
        "Fit", partial(geoie.create(given.model).fit, data), "train", *source, *named, "-o", file
    )
    yield job("Evaluate `geoie`", partial(geoie.evaluate, data, ["geoie"]))
    yield job("Load", partial(geoie.load, file))
    model = geoie.load(file)
    yield job("All users", model.recommend, "recommend", file, "--all", "-o", files["lists"])
    yield from _queries(model, file, visits.filter(in_first_copy), given.rounds)
    user, poi = visits["user", "poi"].row(0)
    updates = {
        "Close a POI": ({"close": poi}, "--close", poi),
        "Add a day of one city": ({"visits": files["day"]}, files["day"]),
        "Forget a user": ({"forget": user}, "--forget", user),
    }

    def update_a_copy(**keywords):
        copy.copy(model).update(**keywords)

    update_a_copy(close=poi)
    for name, (keywords, *flags) in updates.items():
        update = partial(update_a_copy, **keywords)
        yield job(name, update, "update", file, *flags, "-o", folder / f"{name}.geoie")


def _queries(model, file, visits, rounds):
    world, end = model.world, visits["time"].max().isoformat()
    public = world.catalogue.table.filter(~world.private).drop("category")
    latest = visits.join(public, on="poi", maintain_order="left").unique("user", keep="last")
    people = latest.sort("user").sample(PEOPLE, seed=0).to_dicts()
    by_size = world.catalogue.table["category"].value_counts(sort=True)["category"]
    some = latest["poi"].sort().sample(50, seed=0).to_list()

    def kinds(person):
        user, poi, near = {"users": [person["user"]]}, person["poi"], [person["lat"], person["lon"]]
        lists = {
            "One user": {},
            "`near`": {"near": near},
            "`near`, `at`": {"near": near, "at": end},
            "`visited`, `at`": {"visited": [poi], "at": end},
            "`near`, `within_km`": {"near": near, "within_km": 2},
            "A rare category": {"category": [by_size[-20]]},
            "`exclude_category`": {"exclude_category": ["*station"]},
            "`where`": {"where": {"price": 2}},
            "50 `candidates`": {"candidates": some},
            "`offset` of 30": {"offset": 30},
            "`max_per_category`": {"max_per_category": 1},
            "`novelty`": {"novelty": 0.3},
        }
        return {name: ("recommend", user | options) for name, options in lists.items()} | {
            "`explain`": ("explain", {"poi": some[0], "user": person["user"]}),
            **{f"`{call}`": (call, {"poi": poi}) for call in ("similar", "audience", "flows")},
        }

    asked = [kinds(person) for person in people]
    with service(file) as url, httpx.Client(base_url=url, trust_env=False, timeout=120) as client:

        def over_http(call, body):
            if call == "flows":
                return client.get("/influence", params=body).raise_for_status()
            if "users" in body:  # the service batches requests of this form
                body = {"user": body["users"][0]} | {k: v for k, v in body.items() if k != "users"}
            return client.post(f"/{call}", json=body).raise_for_status()

        for name in asked[0]:
            calls = [each[name] for each in asked]
            in_python = _mean(lambda call, body: getattr(model, call)(**body), calls, rounds)
            call, body = calls[0]
            taken, _ = command("influence" if call == "flows" else call, file, *_flags(body))
            yield name, _cell(in_python, _mean(over_http, calls, rounds), taken)
    promoting = copy.copy(model)
    promoting.update(rules=PROMOTION)
    users = [(person["user"],) for person in people]
    yield "A promotion", _cell(_mean(promoting.recommend, users, rounds), None, None)


def _mean(work, calls, rounds):
    """Return the median over rounds of a call's mean time, after a round that warms up."""
    means = []
    for _ in range(1 + rounds):
        start = time.perf_counter()
        for done, call in enumerate(itertools.cycle(calls), 1):
            work(*call)
            if (spent := time.perf_counter() - start) > SECONDS_A_CALL:
                means.append(spent / done)
                break
    return np.median(means[1:])


def _flags(body):
    for name, value in body.items():
        values = value if isinstance(value, list) else [value]
        if name == "near":
            values = ["{},{}".format(*value)]
        elif name == "where":
            values = [f"{column}={wanted}" for column, wanted in value.items()]
        yield from (f"--{FLAGS.get(name, name).replace('_', '-')}={each}" for each in values)


def _cell(*times):
    return " / ".join(
        "–" if time is None else f"{1000 * time:,.{2 if time < 0.01 else 0}f}" for time in times
    )
