"""A deletion is for good, and no writer undoes another's work or replaces what is not a model."""

import multiprocessing
import shutil
import sys
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import geoie
from geoie import GeoIEError

CITY = geoie.synthetic_city(users=120, pois=100, seed=1).to_frame()
OWN_PLACE = CITY.head(5).with_columns(user=pl.lit("leaver"), poi=pl.lit("leavers-flat"))
ROWS = pl.concat([CITY, CITY.head(40).with_columns(user=pl.lit("leaver")), OWN_PLACE])


@pytest.fixture
def folder(tmp_path):
    """Holds visits.csv, and a model of it that has forgotten a user and closed a POI."""
    ROWS.write_csv(tmp_path / "visits.csv")
    model = geoie.GeoIE(passes=2).fit(geoie.read(ROWS))
    assert model.update(forget="leaver", close="p07")["removed_pois"] == 1
    model.save(tmp_path / "model")
    return tmp_path


def assert_still_decided(path, closed=True):
    model = geoie.load(path)
    assert b"leaver" not in path.read_bytes()
    assert ("p07" not in model.recommend(visited=[], k=999)["poi"]) == closed


def test_places_known_only_through_a_user_go_with_them(folder):
    assert_still_decided(folder / "model")


def test_a_declared_place_stays_unless_it_is_a_home():
    rows = pl.concat([ROWS, OWN_PLACE.with_columns(poi=pl.lit("den"), category=pl.lit("Home"))])
    model = geoie.create("popular").fit(geoie.read(rows, rows.drop("user", "time", "count")))
    model.update(forget="leaver")
    assert {"leavers-flat", "den"} & set(model.world.catalogue.ids) == {"leavers-flat"}


@pytest.mark.parametrize("timed", [True, False])
def test_an_overlapping_export_does_not_bring_them_back(timed, tmp_path):
    rows = ROWS if timed else ROWS.drop("time")
    model = geoie.create("popular").fit(geoie.read(rows))
    model.update(forget="leaver", close="p07")
    summary = model.update(geoie.read(rows.tail(50)), counts="total")
    assert summary["ignored_deleted_visits"] == 45
    model.save(tmp_path / "model")
    assert_still_decided(tmp_path / "model")


def test_visits_after_the_deletion_start_a_new_history(folder):
    model = geoie.load(folder / "model")
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    fresh = CITY.head(1).with_columns(user=pl.lit("leaver"), time=tomorrow)
    model.update(geoie.read(pl.concat([ROWS.tail(45), fresh])))
    assert model.world.histories.lengths[model.world.user_rows["leaver"]] == 1
    assert model.update(forget="leaver")["forgotten_users"] == 1


def test_train_carries_decisions_over_unless_told_not_to(cli, folder):
    def train(*options):
        return cli("train", "visits.csv", "--model", "popular", *options, cwd=folder).stderr

    assert "deletions 1, closed POIs 1" in train("-o", "model")
    assert_still_decided(folder / "model")
    train("-o", "other", "--carry-from", "model")
    assert_still_decided(folder / "other")
    train("-o", "model", "--fresh")
    assert "leaver" in geoie.load(folder / "model").world.users


def test_python_carries_them_over_too(folder):
    visits = geoie.read(ROWS)
    geoie.GeoIE(passes=2).fit(visits).save(folder / "model")
    assert_still_decided(folder / "model")
    geoie.load(folder / "model").fit(visits).save(folder / "refitted")
    assert_still_decided(folder / "refitted")
    with pytest.raises(GeoIEError, match="carry_from"):
        geoie.create("ease").fit(visits).save(folder / "model")
    geoie.create("ease").fit(visits, carry_from=folder / "model").save(folder / "model")
    assert_still_decided(folder / "model")


def test_a_closure_outlasts_a_training_without_that_poi(folder):
    for rows in (ROWS.filter(pl.col("poi") != "p07"), ROWS):
        geoie.create("popular").fit(rows, carry_from=folder / "model").save(folder / "model")
    assert_still_decided(folder / "model")
    model = geoie.load(folder / "model")
    model.update(reopen="p07")
    model.save(folder / "model")
    assert_still_decided(folder / "model", closed=False)


def test_a_deletion_during_training_is_kept(folder):
    training = geoie.GeoIE(passes=2).fit(ROWS, carry_from=folder / "model")
    served = geoie.load(folder / "model")
    served.update(forget="u003")
    served.save(folder / "model")
    training.save(folder / "model")
    assert "u003" not in geoie.load(folder / "model").world.users


def test_a_stale_update_does_not_replace_a_newer_training(folder):
    stale = geoie.load(folder / "model")
    stale.update(close="p08")
    geoie.create("popular").fit(ROWS).save(folder / "model")
    with pytest.raises(GeoIEError, match="has changed since"):
        stale.save(folder / "model")
    assert geoie.load(folder / "model").name == "popular"


def test_a_mistyped_id_is_an_error_but_a_repeated_one_is_not(cli, folder):
    before = (folder / "model").read_bytes()
    done = cli("update", "model", "--forget", "u003", "--forget", "u03", cwd=folder, ok=False)
    assert "unknown user 'u03'" in done.stderr
    model = geoie.load(folder / "model")
    with pytest.raises(geoie.UnknownIdError):
        model.update(forget="u03")
    model.update(forget="leaver")
    model.save(folder / "model")
    assert (folder / "model").read_bytes() == before
    model.update(forget="signed-up-today", unknown="ignore")
    assert model.update(CITY.head(3).with_columns(user=pl.lit("signed-up-today")))["new_users"] == 0


@pytest.mark.parametrize("content", ["", "user,poi,time\n"])
def test_a_day_without_visits_still_deletes(cli, folder, content):
    (folder / "today.csv").write_text(content)
    cli("update", "model", "today.csv", "--forget", "u003", cwd=folder)
    model = geoie.load(folder / "model")
    assert "u003" not in model.world.users
    assert model.update(folder / "today.csv", forget="u004")["forgotten_users"] == 1


@pytest.mark.parametrize(
    "command",
    [
        "train visits.csv --model popular -o visits.csv",
        "train visits.csv --model popular --fresh -o copy.csv",
        "update model visits.csv -o link.csv",
        "update model --close p01 -o copy.csv",
        "recommend model --all -o copy.csv",
        "influence model -o copy.csv",
        "evaluate visits.csv --model popular -o link.csv",
        "evaluate visits.csv --model popular -o copy.csv",
        "evaluate visits.csv --export-training visits.csv",
        "evaluate visits.csv --model popular -o copy.json",
        "evaluate visits.csv --model popular -o copy.tex",
        "reproduce visits.csv --model popular -o copy.html",
        "demo --users 20 -o copy.csv",
    ],
)
def test_no_output_replaces_an_input_or_another_kind_of_file(cli, folder, command):
    (folder / "link.csv").symlink_to("visits.csv")
    for suffix in ("csv", "json", "tex", "html"):
        shutil.copy(folder / "visits.csv", folder / f"copy.{suffix}")
    before = (folder / "visits.csv").read_bytes()
    done = cli(*command.split(), cwd=folder, ok=False)
    assert "Name another" in done.stderr
    assert (folder / command.split()[-1]).read_bytes() == before


def test_writing_over_a_loaded_models_file_changes_nothing(folder):
    model = geoie.load(folder / "model")
    before = model.recommend()
    with (folder / "model").open("r+b") as file:
        file.write(bytes((folder / "model").stat().st_size))
    assert model.recommend().equals(before)


def outcomes_after_fork(model, path, pipe):
    calls = {
        "recommend": lambda: model.recommend(
            "u001", category="Cafe", near=(35, -40), visited="p01"
        ),
        "all": model.recommend,
        "explain": lambda: model.explain("p01", "u001"),
        "flows": lambda: model.flows("p01"),
        "update": lambda: model.update(forget="u001"),
        "fit": lambda: geoie.create().fit(ROWS),
        "load": lambda: geoie.load(path),
    }
    outcomes = {}
    for name, call in calls.items():
        try:
            outcomes[name] = len(call()) > 0
        except GeoIEError as error:
            outcomes[name] = "spawn" if "spawn" in str(error) else str(error)
    pipe.send(outcomes)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_after_a_fork_each_call_works_or_names_spawn(folder):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    arguments = geoie.load(folder / "model"), folder / "model", theirs
    child = context.Process(target=outcomes_after_fork, args=arguments)
    child.start()
    try:
        assert ours.poll(120)
        working = dict.fromkeys(("recommend", "all", "explain"), True)
        assert ours.recv() == working | dict.fromkeys(("flows", "update", "fit", "load"), "spawn")
    finally:
        child.kill()
