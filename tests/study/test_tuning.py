import pickle
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest

import geoie
from geoie.data.visits import TEST
from geoie.evaluation import Protocol
from geoie.evaluation.splits import split_visits
from geoie.study.tuning import Tuning

CITY = geoie.synthetic_city(150, 200)


class NoisySettings(geoie.Settings):
    noise: float = 500.0
    sign: int = -1
    search_space: ClassVar = {"noise": geoie.Range(0.1, 100.0, log=True), "sign": (-1, 0, 1)}


class Noisy(geoie.Model):
    """Popularity at its best, with a sign of 1 and little noise. A sign of 0 diverges."""

    name = "noisy-for-tuning"
    settings_type = NoisySettings

    def learn(self, visits):
        noise = np.random.default_rng(0).normal(0, self.settings.noise, len(visits.catalogue))
        return {"scores": (self.settings.sign or np.nan) * self.world.visitors + noise}

    def score(self, histories):
        return np.tile(self.arrays["scores"], (histories.size, 1))


def test_the_search_starts_from_the_defaults_survives_failures_and_finds_better():
    tuning = geoie.tune(CITY, Noisy(), trials=12)
    assert len(tuning.trials) == 12
    assert tuning.trials[0].changes == {}
    assert any("diverged" in (trial.error or "") for trial in tuning.trials)
    assert tuning.settings["sign"] == 1
    assert tuning.best.score > 1.5 * tuning.trials[0].score


def test_test_visits_have_no_say():
    marked = split_visits(CITY, Protocol())
    altered = replace(marked, poi=np.where(marked.part == TEST, 0, marked.poi).astype(np.int32))
    first, second = (geoie.tune(each, Noisy(), trials=4).trials for each in (marked, altered))
    assert first == second


def test_an_interrupted_search_resumes_and_ends_as_an_unbroken_one(tmp_path):
    path, done = tmp_path / "tuning.json", []

    def interrupted(work, jobs):
        for job in jobs:
            done.append(job)
            if len(done) == 4:
                raise KeyboardInterrupt
            yield work(job)

    with pytest.raises(KeyboardInterrupt):
        geoie.tune(CITY, Noisy(), trials=8, path=path, map_jobs=interrupted)
    assert len(Tuning.load(path).trials) == 3
    resumed = geoie.tune(CITY, Noisy(), trials=8, path=path, map_jobs=interrupted)
    assert len(done) == 9
    assert resumed == geoie.tune(CITY, Noisy(), trials=8) == Tuning.load(path)


def test_a_file_from_another_search_is_left_alone(tmp_path):
    path = tmp_path / "tuning.json"
    geoie.tune(CITY, Noisy(), trials=1, path=path)
    saved = path.read_bytes()
    with pytest.raises(geoie.GeoIEError, match="ask for the split date"):
        geoie.tune(CITY, Noisy(), path=path, split="time")
    assert path.read_bytes() == saved
    path.write_text("my notes")
    with pytest.raises(geoie.GeoIEError, match="not a JSON file from `geoie tune`"):
        geoie.tune(CITY, Noisy(), path=path)
    assert path.read_text() == "my notes"


def test_fixed_settings_stay_and_a_small_space_ends_early():
    tuning = geoie.tune(CITY, Noisy(), fixed={"noise": "2"}, trials=10)
    assert sorted(trial.changes.get("sign", -1) for trial in tuning.trials) == [-1, 0, 1]
    assert tuning.create().settings == NoisySettings(noise=2, sign=1)


def test_a_spent_time_budget_still_allows_one_trial():
    assert len(geoie.tune(CITY, Noisy(), seconds=1e-9).trials) == 1


def test_batches_can_be_sent_elsewhere():
    sizes = []

    def far_away(work, jobs):
        sizes.append(len(jobs))
        return map(*pickle.loads(pickle.dumps((work, jobs))), strict=True)

    trials = geoie.tune(CITY, "rp3beta", trials=7, batch=3, map_jobs=far_away).trials
    assert sizes == [3, 3, 1]
    assert len({str(trial.changes) for trial in trials}) == 7


def test_a_search_that_cannot_succeed_says_why():
    with pytest.raises(geoie.GeoIEError, match="no settings left"):
        geoie.tune(CITY, "popular")
    with pytest.raises(geoie.GeoIEError, match="no setting 'threads'"):
        geoie.tune(CITY, Noisy(), fixed={"threads": "3"})
    with pytest.raises(geoie.GeoIEError, match="diverged"):
        geoie.tune(CITY, Noisy(), fixed={"sign": 0}, trials=2)


def test_train_takes_the_result_and_set_overrides_it(cli, tmp_path):
    visits, result, model = (tmp_path / name for name in ("v.csv", "best.json", "m.geoie"))
    CITY.to_frame().write_csv(visits)
    done = cli(
        "tune", visits, "--model", "rp3beta", "--set", "beta=0.33", "--trials", 3, "-o", result
    )
    assert "best of 3 trials" in done.stdout
    cli("train", visits, "--tuned", result, "--set", "alpha=0.11", "-o", model)
    trained = geoie.load(model).settings.model_dump()
    assert trained == Tuning.load(result).settings | {"alpha": 0.11, "beta": 0.33}
    refused = cli("train", visits, "--tuned", result, "--model", "ease", "-o", model, ok=False)
    assert "tunes rp3beta" in refused.stderr
