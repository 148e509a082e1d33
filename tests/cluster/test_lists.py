import polars as pl
import pytest
from polars.testing import assert_frame_equal

import geoie
from cluster.mishaps import Interrupted, Watched, interrupt, worker_dies
from geoie.cluster.lists import ListJob

EVERYBODY = geoie.Query()


@pytest.fixture(scope="module")
def file(city, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "city.geoie"
    geoie.Ranker(passes=3, folds=2).fit(city).save(path)
    return path


def assert_same_lists(folder, file, **keywords):
    expected = geoie.load(file).recommend(**keywords)
    assert_frame_equal(pl.read_parquet(folder), expected, check_exact=True)


def test_the_command_gives_the_lists_of_one_machine(cli, address, city, file, tmp_path):
    category, folder = city.catalogue.category_names[0], tmp_path / "lists.parquet"
    cli("recommend", file, "--all", "-k", 5, "--category", category, "--ray", address, "-o", folder)
    assert_same_lists(folder, file, k=5, category=category)
    assert list(tmp_path.iterdir()) == [folder]
    assert len(list(folder.iterdir())) > 1


def test_rules_and_moments_give_the_lists_of_one_machine(workers, file, tmp_path):
    model, ruled = geoie.load(file), tmp_path / "ruled.geoie"
    model.update(rules={"exclude_category": "Bar", "promote": {"share": 0.2, "pois": "p007"}})
    model.save(ruled)
    query = {"skip": model.recommend(), "max_per_category": 2, "at": "2025-01-03T20:00"}
    ListJob(ruled, geoie.Query(**query), tmp_path / "lists.parquet").write(workers)
    assert_same_lists(tmp_path / "lists.parquet", ruled, **query)


def test_a_killed_worker_loses_and_duplicates_nothing(workers, file, tmp_path):
    killed, folder = tmp_path / "killed", tmp_path / "lists.parquet"
    ListJob(file, EVERYBODY, folder).write(Watched(workers, "_apply", 15, worker_dies(killed)))
    assert killed.exists()
    assert_same_lists(folder, file)


@pytest.mark.parametrize("k", [10, 7])
def test_a_rerun_keeps_only_the_finished_parts_of_the_same_job(workers, file, tmp_path, k):
    folder, rerun = tmp_path / "lists.parquet", Watched(workers)
    with pytest.raises(Interrupted):
        ListJob(file, EVERYBODY, folder).write(Watched(workers, "_apply", 28, interrupt))
    finished = len(list(tmp_path.rglob("part-*")))
    assert finished
    assert not folder.exists()
    ListJob(file, geoie.Query(k=k), folder).write(rerun)
    assert len(rerun.names) == len(list(folder.iterdir())) - (finished if k == 10 else 0)
    assert_same_lists(folder, file, k=k)


def test_mistakes_show_before_anything_is_written(file, tmp_path):
    (tmp_path / "old.parquet").mkdir()
    for name, query, cause in [
        ("lists.csv", EVERYBODY, "folder of Parquet"),
        ("old.parquet", EVERYBODY, "exists"),
        ("new.parquet", geoie.Query(category=["none such"]), "Unknown category"),
    ]:
        with pytest.raises(geoie.GeoIEError, match=cause):
            ListJob(file, query, tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["old.parquet"]
