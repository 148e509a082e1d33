import pytest
import ray

import geoie


def test_a_frame_is_read_and_the_model_itself_is_fitted(workers, city, tmp_path):
    model = geoie.GeoIE(passes=1)
    assert (
        geoie.fit_on_cluster(model, city.to_frame(), workers, checkpoints=tmp_path / "c") is model
    )
    assert model.facts["cluster"]["regions"] == 2
    assert len(model.recommend(k=1)) == len(city.users)
    assert not list(tmp_path.iterdir())


def test_deletions_are_carried_over(workers, city, tmp_path):
    earlier, deleted = geoie.GeoIE(passes=1).fit(city), city.users[0]
    earlier.update(forget=[deleted])
    earlier.save(file := tmp_path / "earlier.geoie")
    model = geoie.fit_on_cluster(geoie.GeoIE(passes=1), city, workers, carry_from=file)
    assert deleted not in model.world.users


def test_mistakes_are_refused_before_reading(workers, tmp_path):
    with pytest.raises(geoie.GeoIEError, match="Train ease without it"):
        geoie.fit_on_cluster(geoie.create("ease"), "absent.csv", workers)
    with pytest.raises(geoie.GeoIEError, match="is not a folder"):
        geoie.fit_on_cluster(geoie.GeoIE(), "absent.csv", workers, checkpoints=tmp_path / "a" / "b")


def test_an_open_connection_is_left_open(workers, address, city):
    with pytest.raises(geoie.GeoIEError, match="already connected"):
        geoie.fit_on_cluster(geoie.GeoIE(), city, address)
    assert ray.is_initialized()
