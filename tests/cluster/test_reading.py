import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import geoie
from geoie.cluster.reading import read_world
from geoie.data.reading.options import ReadOptions
from geoie.recommending.world import World


@pytest.fixture
def parts(city, tmp_path):
    """Each person's visits lie in every file. One file repeats rows of another, and has a flaw."""
    rows = city.to_frame().sample(fraction=1, shuffle=True, seed=0)
    flawed = rows.head(1).with_columns(lat=pl.lit(95.0))
    for day, piece in enumerate([*rows.iter_slices(9000), pl.concat([rows.head(40), flawed])]):
        (folder := tmp_path / "visits" / f"batch={day}").mkdir(parents=True)
        piece.write_parquet(folder / "rows.parquet")
    return tmp_path / "visits"


def test_the_command_reads_parts_as_one_machine_does(cli, address, parts, tmp_path):
    file = tmp_path / "city.geoie"
    done = cli("train", parts, "--model=geoie", "--set=passes=1", "--ray", address, "-o", file)
    visits, world = geoie.read(parts), geoie.load(file).world
    assert "on the cluster" in done.stderr
    assert f"Skipped {visits.report.skipped['duplicate']}: duplicate" in done.stderr
    assert "rows.parquet:41 '95.0'" in done.stderr
    assert world.users.to_list() == visits.users.to_list()
    assert_frame_equal(world.catalogue.table, visits.catalogue.table)
    np.testing.assert_equal(world.histories, visits.histories)
    np.testing.assert_equal(world.events, visits.events)


def test_a_table_of_pois_overrides_the_visits(workers, parts, city):
    known = geoie.read_pois(city.catalogue.table.with_columns(pl.col("lat") + 1))
    world, visits = read_world(workers, parts, ReadOptions(), known), geoie.read(parts, known)
    assert_frame_equal(world.catalogue.table, visits.catalogue.table)
    np.testing.assert_equal(world.histories, visits.histories)


def test_a_refusal_in_a_worker_is_one_line(cli, address, parts, tmp_path):
    done = cli("train", parts, "--strict", "--ray", address, "-o", tmp_path / "m", ok=False)
    assert done.stderr.splitlines()[-1].endswith("Fix the row, or drop --strict to skip it.")
    assert len(done.stderr.splitlines()) <= 2


def test_attributes_and_categories_survive(workers, city, tmp_path):
    point = pl.format("POINT ({} {})", "lon", "lat")
    rows = city.to_frame().with_columns(geom=point, category="Town > " + pl.col("category"))
    for number, piece in enumerate(rows.drop("lat", "lon").iter_slices(9000)):
        piece.write_parquet(tmp_path / f"{number}.parquet")
    some = city.catalogue.table.head(50).with_columns(price=pl.row_index() % 4, is_open=False)
    for known in (None, geoie.read_pois(some)):
        world = read_world(workers, tmp_path, ReadOptions(), known)
        expected = geoie.read(tmp_path, known).catalogue.full_table
        assert "categories" in expected
        assert_frame_equal(world.catalogue.full_table, expected, check_column_order=False)


def test_dislikes_survive(workers, city, tmp_path):
    rows = city.to_frame().with_columns(stars=pl.row_index() % 5 + 1)
    for number, piece in enumerate(rows.iter_slices(9000)):
        piece.write_parquet(tmp_path / f"{number}.parquet")
    world, expected = read_world(workers, tmp_path, ReadOptions()), World.of(geoie.read(tmp_path))
    assert len(expected.dislikes)
    assert_frame_equal(world.dislikes, expected.dislikes)
    np.testing.assert_equal(world.histories, expected.histories)
