import numpy as np
import pytest
from models.literal import counts, scores, town, visits_of

import geoie
from geoie.models.baselines.common.factors import EpochModel, EpochSettings


class Clairvoyant(EpochModel):
    """Knows the held-out visits in its third epoch, and shuns them in all others."""

    name = "clairvoyant"
    settings_type = EpochSettings

    def train(self, visits):
        truth = self.world.histories.matrix(len(visits.catalogue)).toarray()
        self.facts.setdefault("runs", []).append({"pairs": (counts(visits) > 0).sum(), "epochs": 0})
        while True:
            run = self.facts["runs"][-1]
            run["epochs"] += 1
            users = truth if run["epochs"] == 3 else -truth
            yield {"users": users, "pois": np.eye(truth.shape[1])}


def test_a_trial_without_the_held_out_visits_picks_the_epochs_for_all_visits():
    visits = town()
    model = Clairvoyant(epochs=50, patience=4).fit(visits)
    trial, final = model.facts["runs"]
    assert (trial["epochs"], final["epochs"], model.facts["epochs"]) == (7, 3, 3)
    assert trial["pairs"] < final["pairs"] == (counts(visits) > 0).sum()


def test_all_epochs_run_if_nothing_can_be_held_out():
    visits = visits_of([("u", "a")], {"a": (1, 1), "b": (1, 2)})
    assert Clairvoyant(epochs=6, patience=1).fit(visits).facts["epochs"] == 6


@pytest.mark.parametrize("name", ["rank-geofm", "geo-teaser"])
def test_the_chosen_epochs_give_the_same_model_again(name):
    stopped = geoie.create(name, epochs=40, patience=2).fit(town())
    again = geoie.create(name, epochs=stopped.facts["epochs"]).fit(town())
    assert stopped.facts["epochs"] < 40
    assert (scores(stopped) == scores(again)).all()
