"""Write the format-1 files in this folder, and their lists. Run it only at commit 7ad9cf0.

All of the data is synthetic.
"""

from pathlib import Path

import numpy as np
import polars as pl

import geoie
from geoie.models import BUILT_IN

HERE = Path(__file__).parent
SMALL_SETTINGS = {
    "ranker": {"dimensions": 8},
    "geoie": {"dimensions": 8, "taste": True},
    "geoie-paper": {"dimensions": 8, "passes": 10},
    "geomf": {"factors": 4},
    "rank-geofm": {"factors": 8},
    "geo-teaser": {"factors": 8},
    "rp3beta": {"neighbours": 20},
    "ials": {"factors": 8},
}


def save(label, model):
    model.save(HERE / f"{label}.geoie")
    users, pois = model.world.users.head(30), model.world.catalogue.ids
    lists = [model.recommend(users.to_list())]
    if model.serves_new_users:
        lists.append(model.recommend(visited=pois.gather([1, 5, 9]).to_list()))
    return pl.concat(lists).select(pl.lit(label).alias("file"), "user", "poi", "score")


def rankers_with_trees():
    rows = geoie.synthetic_city(users=320, pois=240, seed=3, visits_per_user=45).to_frame()
    late = rows["time"].rank().to_numpy() > 0.95 * len(rows)
    timed = geoie.create(dimensions=16, trees=25).fit(geoie.read(rows.filter(~late)))
    opening = rows.head(1).select("lat", "lon", "category", poi=pl.lit("opening"))
    busiest = timed.world.catalogue.ids[int(np.argmax(timed.world.visitors))]
    timed.update(
        geoie.read(rows.filter(late)), pois=geoie.read_pois(opening), close=busiest, forget="u300"
    )
    untimed = geoie.create(dimensions=16, trees=25).fit(geoie.read(rows.drop("time")))
    for label, model in (("ranker-updated", timed), ("ranker-untimed", untimed)):
        assert model.facts["second_stage"] == "used"
        yield save(label, model)


if __name__ == "__main__":
    town = geoie.synthetic_city(users=60, pois=70, seed=2, visits_per_user=14)
    tables = [
        save(name, geoie.create(name, **SMALL_SETTINGS.get(name, {})).fit(town))
        for name in BUILT_IN
    ]
    pl.concat([*tables, *rankers_with_trees()]).write_parquet(HERE / "lists.parquet")
