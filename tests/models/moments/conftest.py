import pytest

import geoie


@pytest.fixture(scope="session")
def city():
    return geoie.synthetic_city(users=600, pois=600)


@pytest.fixture(scope="session")
def model(city):
    model = geoie.create().fit(city)
    assert model.facts["moment_lists"] > 1000
    return model
