"""Private places stay private: homes, and places with too few visitors to hide among."""

import functools
import logging
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import geoie
from geoie.models import BUILT_IN
from geoie.recommending.privacy import is_home

ROWS = geoie.synthetic_city(users=450, pois=300, seed=1, visits_per_user=30).to_frame()
PLACES = ROWS.unique("poi", maintain_order=True).drop("user", "time", "count")


def visits_to(poi, users, category="Cafe", times=20):
    """A place beside the busiest POI, which these users visit often."""
    beside = ROWS.filter(poi=ROWS["poi"].mode().min()).head(times)
    rows = [
        beside.with_columns(user=pl.lit(user), poi=pl.lit(poi), category=pl.lit(category))
        for user in users
    ]
    return pl.concat(rows)


def log_with(single="u007", pair=("u008", "u009")):
    return pl.concat(
        [
            ROWS,
            visits_to("single", [single]),
            visits_to("pair", pair),
            visits_to("declared", [single]),
            visits_to("home", [f"u{n:03}" for n in range(100)], "Home (private)"),
        ]
    )


def read(rows):
    return geoie.read(rows, rows.filter(poi="declared").head(1).select(PLACES.columns))


@functools.cache
def fitted(name):
    return geoie.create(name).fit(read(log_with()))


@pytest.mark.parametrize("name", BUILT_IN)
def test_private_places_are_listed_only_to_their_own_visitors(name):
    model, everything = fitted(name), {"k": 1000, "include_visited": True}
    listed = model.recommend(**everything)
    assert listed.filter(poi="single")["user"].to_list() == ["u007"]
    assert listed.filter(poi="pair")["user"].to_list() == ["u008", "u009"]
    assert len(listed.filter(poi="home")) == 100
    assert len(listed.filter(poi="declared")) == 450
    for strangers in (model.recommend(k=1000), model.recommend(visited=[], **everything)):
        assert not {"single", "pair", "home"} & set(strangers["poi"])


@pytest.mark.parametrize("name", [name for name in BUILT_IN if name != "ranker"])
def test_no_list_depends_on_who_visited_a_private_place(name):
    """This is the strongest form of the rule: swap the visitors, and nothing changes for others."""
    one, other = fitted(name), geoie.create(name).fit(read(log_with("u100", ("u101", "u102"))))
    queries = [{"users": ["u200", "u201"], "k": 400}]
    if one.serves_new_users:
        queries += [{"visited": [poi, "p001"], "k": 400} for poi in ("single", "pair", "declared")]
    for query in queries:
        assert_frame_equal(one.recommend(**query), other.recommend(**query))


def test_the_rankers_vectors_and_visitors_do_not_depend_on_it_either():
    """Its networks do learn from whole histories, but they hold no POI or user."""
    one, other = fitted("ranker"), geoie.create().fit(read(log_with("u100", ("u101", "u102"))))
    assert one.facts["second_stage"] == "used"
    for name, array in one.arrays.items():
        if not name.startswith(("network", "moments.network", "moments.event_minutes")):
            np.testing.assert_array_equal(array, other.arrays[name], name)
    assert_frame_equal(one.flows("single"), other.flows("single"))


def test_reports_leave_withheld_places_out():
    model = fitted("ranker")
    shown = {*model.influence()["poi"], *model.flows("declared", k=1000)["poi"]}
    assert "declared" in shown
    assert not {"single", "pair", "home"} & shown


@pytest.mark.parametrize("name", ["ranker", "geoie"])
def test_a_place_that_falls_below_the_floor_loses_its_vectors(name):
    rows = pl.concat([ROWS, visits_to("trio", ["u001", "u002", "u003"])])
    model = geoie.create(name).fit(geoie.read(rows))
    learned = model.arrays["influence"][model.world.catalogue.row("trio")].copy()
    assert "trio" in model.recommend("u100", k=1000)["poi"]
    model.update(forget="u001")
    assert "trio" not in model.recommend("u100", k=1000)["poi"]
    assert learned.tobytes() not in model.arrays["influence"].tobytes()


def test_reading_with_the_models_catalogue_declares_nothing():
    model = geoie.create("popular").fit(read(log_with()))
    later = log_with().tail(3).select("user", "poi", pl.col("time").dt.offset_by("1d"))
    model.update(geoie.read(later, pois=model.world.catalogue))
    assert "single" not in model.recommend("u100", k=1000)["poi"]
    model.update(
        pois=log_with().filter(pl.col("poi").is_in(["single", "home"])).select(PLACES.columns)
    )
    assert {"single", "home"} & set(model.recommend("u100", k=1000)["poi"]) == {"single"}


def test_a_small_log_has_no_floor_but_still_has_homes(caplog):
    with caplog.at_level(logging.INFO, "geoie"):
        model = geoie.create("popular").fit(read(log_with().filter(pl.col("user") < "u049")))
    assert "floor is off" in caplog.text
    assert "single" in model.recommend(visited=[], k=1000)["poi"]
    assert "home" not in model.recommend(visited=[], k=1000)["poi"]
    model.update(geoie.read(ROWS.filter(user="u049")))
    assert "single" not in model.recommend(visited=[], k=1000)["poi"]
    model.update(forget=["u001", "u002"])  # deletions do not switch the floor off again
    assert "single" not in model.recommend(visited=[], k=1000)["poi"]


def test_train_says_what_it_withholds_and_the_floor_can_be_changed(cli, tmp_path):
    log_with().write_csv(tmp_path / "visits.csv")
    done = cli("train", "visits.csv", "--model", "popular", "-o", "m", cwd=tmp_path)
    assert "from other people's lists: 1 as homes" in done.stderr
    cli("update", "m", "--min-visitors", 2, cwd=tmp_path)
    listed = geoie.load(tmp_path / "m").recommend("u100", k=1000)["poi"]
    assert {"single", "pair", "home"} & set(listed) == {"pair"}


@pytest.mark.parametrize("label", ["ranker-updated", "geoie", "ials", "ease", "rp3beta", "geomf"])
def test_a_format_1_file_gets_the_rule(label):
    model = geoie.load(Path(__file__).parents[1] / f"storage/format1/{label}.geoie")
    world = model.world
    rare = world.catalogue.ids.filter((world.visitors > 0) & (world.visitors < 3))
    assert len(rare)
    assert not set(rare) & set(model.recommend(k=1000)["poi"])
    if label in ("ials", "ease", "rp3beta"):
        assert_frame_equal(
            model.recommend(visited=rare[0]).select("poi"),
            model.recommend(visited=[]).select("poi"),
        )
    elif label != "geomf":
        stored = geoie.load(
            Path(__file__).parents[1] / f"storage/format1/{label}.geoie", min_visitors=0
        )
        changed = (stored.arrays["influence"] != model.arrays["influence"]).any(axis=1)
        assert world.catalogue.ids.filter(changed).equals(rare)


def test_evaluate_scores_what_would_be_served():
    visits = geoie.read(log_with())
    results = geoie.evaluate(visits, "popular")
    assert visits.catalogue.row("home") not in results.runs["popular"][0].lists


@pytest.mark.parametrize(
    "category",
    ["Home (private)", "HOME", "Residential Building (Apartment / Condo)", "Apartment or Condo",
     "Community > Housing Development", "building=apartments", "private_residence", "Casa"],
)  # fmt: skip
def test_categories_of_homes(category):
    assert is_home(category)


@pytest.mark.parametrize(
    "category",
    ["Funeral Home", "Furniture / Home Store", "Steakhouse", "Ramen /  Noodle House",
     "Home & Garden", "Opera House", "Home Services", "Guest House"],
)  # fmt: skip
def test_categories_that_only_sound_like_homes(category):
    assert not is_home(category)
