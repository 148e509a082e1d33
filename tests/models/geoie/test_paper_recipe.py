"""How `geoie-paper` learns its decay and uses its visits, and the decay of PL-PRE."""

import numpy as np
import pytest
from models.literal import visits_of

import geoie
from geoie.models.geoie.training import paper
from geoie.models.geoie.training.decay import initial_decay
from geoie.recommending.world import World

KM_A_DEGREE = 111.19


def road(km, chance, users, length):
    """Return visits to POIs at these km along a road, and each user's POIs.

    A user's first POI is paired with `length` others. A pair's odds are `chance` of its distance.
    """
    rng, chosen = np.random.default_rng(0), []
    odds = chance(np.maximum(np.abs(km - km[:, None]), 0.01)) * (1 - np.eye(len(km)))
    totals = odds.sum(axis=1)
    for first in rng.choice(len(km), users, p=totals / totals.sum()):
        others = rng.choice(len(km), length, replace=False, p=odds[first] / totals[first])
        chosen.append([first, *others])
    pairs = [(f"u{user}", f"p{poi}") for user, pois in enumerate(chosen) for poi in pois]
    places = {f"p{poi}": (0, at / KM_A_DEGREE) for poi, at in enumerate(km)}
    return visits_of(pairs, places), np.array(chosen)


@pytest.mark.parametrize("power", [0.0, -0.3, -0.8])
@pytest.mark.parametrize("bunching", [1, 2])
def test_pl_pre_recovers_a_planted_power_at_the_usual_scale(power, bunching):
    km = 40 * np.linspace(0, 1, 300) ** bunching
    visits, chosen = road(km, lambda x: x**power, users=4000, length=1)
    decay = initial_decay("pl-pre", 6.0, -0.2, World.of(visits), seed=0)
    assert decay.power == pytest.approx(power, abs=0.12)
    apart = np.maximum(np.abs(np.diff(km[chosen])), 0.01)
    assert decay(apart).mean() == pytest.approx((6 * apart**-0.2).mean(), rel=0.03)


def test_exp_learns_its_rate_from_the_visits():
    """The rate steepens where visits stop at a short range, and flattens where they do not."""
    km = np.linspace(0, 400, 300)
    short, anywhere = (
        geoie.PaperGeoIE(passes=30, min_visitors=0).fit(road(km, chance, 100, 8)[0]).geoie.decay
        for chance in (lambda x: np.exp(-x / 10), np.ones_like)
    )
    assert short.rate < 1.2 * paper.INITIAL_RATE
    assert short.rate < 1.2 * anywhere.rate


def test_exp_and_pl_give_different_lists_within_one_city():
    city = geoie.synthetic_city(users=200, pois=200)
    exp, pl = (geoie.PaperGeoIE(decay=decay, passes=30).fit(city) for decay in ("exp", "pl"))
    assert pl.geoie.decay.rate == 0
    assert not exp.recommend()["poi"].equals(pl.recommend()["poi"])


def test_the_last_epochs_learn_from_the_validation_visits_too(monkeypatch):
    pairs, run_epoch = [], paper._PaperTrainer.run_epoch

    def counting(trainer):
        pairs.append(len(trainer.data.targets.pois))
        run_epoch(trainer)

    monkeypatch.setattr(paper._PaperTrainer, "run_epoch", counting)
    city = geoie.synthetic_city(users=400, pois=300)
    model = geoie.PaperGeoIE(passes=25, min_visitors=0).fit(city)
    assert len(model.facts["curve"]) == 15
    assert max(pairs[:15]) < len(city.histories.pois)
    assert pairs[15:] == [len(city.histories.pois)] * 10
