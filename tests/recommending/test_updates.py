import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import geoie
from geoie.data import csr
from geoie.data.local_time import local_minutes

NAMES = {"ranker": {}, "geoie": {"taste": True}, "geoie-paper": {"passes": 3}, "popular": {}}


@pytest.fixture(scope="module")
def parts():
    """Earlier rows, and later ones with a user and a POI that the earlier ones lack."""
    rows = geoie.synthetic_city(users=500, pois=500).to_frame()
    rows = rows.with_columns(pl.col("user").replace("u003", "secretive-person"))
    late = (pl.col("time") > pl.col("time").quantile(0.9)) | (pl.col("user") == "u001")
    late |= pl.col("poi") == rows["poi"].mode().min()
    return rows.filter(~late), rows.filter(late)


@pytest.fixture(scope="module")
def files(parts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, settings in NAMES.items():
        geoie.create(name, **settings).fit(geoie.read(parts[0])).save(folder / name)
    return folder


@pytest.fixture(params=NAMES)
def model(request, files):
    return geoie.load(files / request.param)


def saved(model, folder):
    model.save(folder / "model.geoie")
    return (folder / "model.geoie").read_bytes()


def test_the_world_is_that_of_a_refit(model, parts):
    counts, everything = model.update(geoie.read(parts[1])), geoie.read(pl.concat(parts))
    np.testing.assert_equal(model.world.histories, everything.histories)
    assert model.world.catalogue.table.equals(everything.catalogue.table)
    assert counts["new_users"] >= 1
    assert counts["new_pois"] >= 1
    assert model.recommend("u001")["path"].to_list() == ["known-user"] * 10
    assert model.recommend().join(parts[1], on=["user", "poi"]).is_empty()


def test_the_same_or_overlapping_visits_change_nothing(model, parts, tmp_path):
    model.update(geoie.read(parts[1]))
    once, lists = saved(model, tmp_path), model.recommend()
    model.update(geoie.read(parts[1].reverse()))
    assert saved(model, tmp_path) == once
    model.update(geoie.read(pl.concat([parts[0].tail(900), parts[1].head(900)])))
    assert model.recommend().equals(lists)


def test_without_times_a_file_still_counts_once(parts):
    earlier, later = (geoie.read(part.drop("time")) for part in parts)
    model = geoie.GeoIE(passes=2).fit(earlier)
    for visits in (later, later, earlier):
        model.update(visits)
    assert model.world.histories.counts.sum() == len(parts[0]) + len(parts[1])


def test_a_model_with_times_asks_for_them(model, parts):
    with pytest.raises(geoie.GeoIEError, match="need them too"):
        model.update(geoie.read(parts[1].drop("time")))


def test_forgetting(model, tmp_path):
    assert b"secretive-person" in saved(model, tmp_path)
    world, taste = model.world, model.arrays.get("taste", ())
    row = world.user_rows["secretive-person"]
    assert model.update(forget="secretive-person")["forgotten_users"] == 1
    content = saved(model, tmp_path)
    assert b"secretive-person" not in content
    assert not len(taste) or taste[row].tobytes() not in content
    others = np.delete(np.arange(len(world.users)), row)
    np.testing.assert_equal(model.world.histories[1:], world.histories.take(others)[1:])
    with pytest.raises(geoie.UnknownIdError):
        model.recommend("secretive-person")


def test_closing_and_reopening(model):
    before = model.recommend()
    busiest = before["poi"].mode().min()
    model.update(close=[busiest])
    assert busiest not in model.recommend()["poi"]
    assert busiest not in model.recommend(visited=[], k=999)["poi"]
    model.update(reopen=[busiest])
    assert model.recommend().equals(before)


def test_a_model_that_cannot_fold_in_says_so_and_stays_whole(parts):
    model = geoie.create("mgm-pfm").fit(geoie.read(parts[0]))
    before = model.recommend()
    with pytest.raises(geoie.GeoIEError, match="train it again"):
        model.update(forget="u002")
    assert model.recommend().equals(before)


def test_on_the_command_line(cli, files, tmp_path):
    (tmp_path / "visits.csv").write_text(
        "user,poi,time\nnew,p010,2025-03-01T10:00Z\nnew,cart,2025-03-01T11:00Z\n"
    )
    (tmp_path / "pois.csv").write_text("poi,lat,lon,name\ncart,35,-40,Cart\nkiosk,35,-40,Kiosk\n")
    cli("update", files / "ranker", "--pois", "pois.csv", "-o", "model", cwd=tmp_path)
    cli("update", "model", "visits.csv", "--close", "p011", "--forget", "u002", cwd=tmp_path)
    model = geoie.load(tmp_path / "model")
    assert set(model.explain("kiosk", "new")["poi"].drop_nulls()) == {"p010", "cart"}
    assert "u002" not in model.world.users
    assert "Say what to change" in cli("update", "model", cwd=tmp_path, ok=False).stderr


def test_a_crash_while_writing_leaves_the_old_model(files, tmp_path):
    path = tmp_path / "model"
    path.write_bytes(old := (files / "popular").read_bytes())
    crashing = "import os; os.fsync = lambda _: os._exit(9); import geoie.__main__"
    done = subprocess.run([sys.executable, "-c", crashing, "update", path, "--forget", "u002"])
    assert done.returncode == 9
    assert path.read_bytes() == old


def test_local_times_after_an_update_are_those_of_a_fresh_count(parts):
    model = geoie.Ranker(passes=1).fit(parts[0])
    far = model.world.catalogue.table.head(3).with_columns(lon=pl.col("lon") + 60)
    for change in ({"visits": parts[1], "forget": "u002"}, {"pois": far}):
        model.update(**change)
        expected = local_minutes(model.world.events, model.world.catalogue)
        np.testing.assert_equal(model.arrays["moments.event_minutes"], expected)
    np.testing.assert_equal(model.world.histories, model.world.events.to_histories())


@pytest.mark.parametrize("seed", range(20))
def test_a_splice_equals_joining_the_rows_one_by_one(seed):
    rng = np.random.default_rng(seed)
    old = [rng.random(rng.integers(4)) for _ in range(8)]
    kept = np.flatnonzero(rng.random(8) < 0.6)
    rows = np.insert(kept, rng.integers(len(kept) + 1, size=3), -1)
    patch = [rng.random(rng.integers(4) * (row < 0)) for row in rows]
    expected = [new if row < 0 else old[row] for row, new in zip(rows, patch, strict=True)]
    starts = [np.cumsum([0, *map(len, table)]) for table in (old, patch, expected)]
    splice = csr.Splice.of(starts[0], rows, starts[1])
    np.testing.assert_equal(splice.starts, starts[2])
    np.testing.assert_equal(splice.column(np.hstack(old), np.hstack(patch)), np.hstack(expected))
