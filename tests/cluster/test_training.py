import numpy as np
import polars as pl
import pytest

import geoie
from cluster.mishaps import Interrupted, Watched, interrupt, worker_dies
from geoie.cluster.regions import partition_users
from geoie.cluster.training import Trainer
from geoie.core.metrics import mean_ndcg
from geoie.data.visits import Visits
from geoie.evaluation import Protocol, Task
from geoie.evaluation.next_poi.task import NextTask
from geoie.geo.tree import SpatialTree
from geoie.recommending.world import World


def fit(workers, visits, model=None, **options):
    model = model or geoie.GeoIE(taste=True, trace=True)
    return Trainer(workers, **options).fit(model, World.of(visits))


@pytest.fixture(scope="module")
def undisturbed(workers, city):
    return fit(workers, city)


def assert_same_model(model, expected):
    assert model.facts == expected.facts
    np.testing.assert_equal(model.arrays, expected.arrays)


def share_of_one_machine(workers, visits, name):
    task = Task.of(visits, Protocol.parse(split="time"))
    alone = geoie.create(name).fit(task.training)
    spread = fit(workers, task.training, geoie.create(name))
    assert spread.arrays.keys() == alone.arrays.keys()
    assert spread.facts["cluster"]["regions"] == 2
    query = geoie.Query(users=task.users.to_list())
    lists = [task.training_pois[model.answer(query).top.pois] for model in (spread, alone)]
    return mean_ndcg(lists[0], task.truth) / mean_ndcg(lists[1], task.truth)


@pytest.mark.parametrize("name", ["geoie", "ranker"])
def test_a_synthetic_city_is_learned_about_as_well(workers, city, name):
    # With so few people, seeds alone differ by several percent.
    assert share_of_one_machine(workers, city, name) > 0.93


def test_moments_are_learned_about_as_well(workers, city):
    task = NextTask.of(city, Protocol.parse())
    models = fit(workers, task.training, geoie.Ranker()), geoie.Ranker().fit(task.training)
    hits = np.zeros(2)
    for case in task.cases[::5].tolist():
        query = task.keywords(case) | {"unknown": "ignore", "include_visited": True}
        target = task.visits.catalogue.ids[int(task.visits.poi[case])]
        hits += [target in model.recommend(**query)["poi"] for model in models]
    assert hits[0] > 0.95 * hits[1] > 100


def test_one_real_city_keeps_its_quality(workers, real_data):
    assert share_of_one_machine(workers, geoie.read(real_data / "singapore"), "geoie") >= 0.98


def test_a_killed_worker_changes_nothing(workers, city, undisturbed, tmp_path):
    killed = tmp_path / "killed"
    model = fit(Watched(workers, "run_round", 11, worker_dies(killed)), city)
    assert killed.exists()
    assert_same_model(model, undisturbed)


def test_a_run_resumes_from_its_private_checkpoint(workers, city, undisturbed, tmp_path):
    options, rerun = {"checkpoints": tmp_path / "saved", "seconds_apart": 0}, Watched(workers)
    with pytest.raises(Interrupted):
        fit(Watched(workers, "finish_epoch", 2 * 5 + 1, interrupt), city, **options)
    assert [path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")] == [0, 0]
    rerun.count = 3  # the cluster has grown meanwhile
    assert_same_model(fit(rerun, city, **options), undisturbed)
    assert rerun.names.count("finish_epoch") == 2 * (undisturbed.facts["passes"] - 5)

    other = Watched(workers)
    fit(other, city, geoie.GeoIE(seed=1, passes=2), **options)
    assert other.names.count("finish_epoch") == 2 * 2
    Trainer(workers, **options).clear()
    assert not list(tmp_path.iterdir())


def test_distant_cities_exchange_little(workers, city, undisturbed):
    here = city.to_frame()
    there = here.with_columns(pl.col("user", "poi") + " afar", pl.col("lat") - 20)
    both = pl.concat([here, there])
    visits = Visits.from_clean(both, both.select("poi", "lat", "lon").unique("poi"))
    tree = SpatialTree.of(visits.catalogue.points)
    afar = visits.users.str.ends_with("afar").to_numpy()
    shares = sorted(afar[people].mean() for people in partition_users(visits.histories, tree, 2))
    assert shares == pytest.approx([0, 1], abs=0.01)
    traffic = fit(workers, visits, geoie.GeoIE(passes=1)).facts["cluster"]
    assert traffic["bytes_a_pass"] < undisturbed.facts["cluster"]["bytes_a_pass"] / 2


def test_fewer_people_than_workers(workers):
    model = fit(workers, geoie.synthetic_city(1, 50), geoie.Ranker())
    assert len(model.recommend(k=3)) == 3


def test_other_models_are_refused(workers, city):
    with pytest.raises(geoie.GeoIEError, match="Train geoie-paper without it"):
        fit(workers, city, geoie.PaperGeoIE())
