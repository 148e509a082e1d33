import json
import pickle
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import geoie
from geoie.data.catalogue import Catalogue
from geoie.evaluation import Evaluation, Protocol, Task
from geoie.evaluation.runs import Run
from geoie.study import plan
from geoie.study.claims import is_transport, verdicts
from geoie.study.experiment import Study, reproduce
from geoie.study.report import write_report
from geoie.study.report_text import result

CITY = geoie.synthetic_city(200, 100, visits_per_user=25)
MARKUP = "<script>$x^$\x01東"


@pytest.fixture(scope="module")
def study():
    texts = (MARKUP + pl.col("name", "category")).name.keep()
    city = replace(CITY, catalogue=Catalogue(CITY.catalogue.table.with_columns(texts)))
    return reproduce(city, trials=1)


def test_every_baseline_decay_and_ablation_is_fitted_as_labelled(study):
    models = study.evaluation.manifest.models
    assert set(plan.BASELINES) < models.keys()
    for recipe in plan.GEOIE_MODELS:
        whole = models[recipe].settings
        for decay in plan.DECAYS:
            settings = models[f"{recipe}: {decay}"].settings
            assert settings | {"trace": True} == whole | {"decay": decay, "trace": True}
            assert study.facts(f"{recipe}: {decay}")["curve"]
        assert models[f"{recipe}: symmetric"].settings == whole | {"vectors": "symmetric"}
    assert models["geoie-paper: no taste"].settings["taste"] is False


def test_the_report_stands_alone_and_keeps_names_as_text(study, tmp_path):
    folder = write_report(study, tmp_path / "report.html", source=MARKUP)
    page, tags = (tmp_path / "report.html").read_text(encoding="utf-8"), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    assert not {"script", "link", "a"} & {tag for tag, _ in tags}
    assert [each["src"][:5] for _, each in tags if "src" in each] == ["data:"] * 6

    texts = {
        svg.stem: "".join(ElementTree.parse(svg).getroot().itertext())
        for svg in folder.glob("*.svg")
    }
    assert len(texts) == 6
    assert "<script>$x^$ 東" in texts["categories"]
    assert "<script>$x^$ 東" in texts["influence-by-distance"]
    assert not any(f'"{user}"' in page or f">{user}<" in page for user in CITY.users)


def test_figure_one_shows_how_often_visitors_go_on(study):
    visits = study.evaluation.task.training.to_frame().unique(["user", "poi"])
    profiles = study.facts("geoie")["profiles"]
    assert len(profiles) == 10
    profile = next(
        each
        for each in profiles
        if each["km"][0] == 0.25 and visits.filter(name=each["name"])["poi"].n_unique() == 1
    )
    own = visits.filter(name=profile["name"])
    north, east = pl.col("lat") - own["lat"][0], (pl.col("lon") - own["lon"][0]) * np.cos(0.6109)
    near = visits.filter(
        111.195 * (north**2 + east**2).sqrt() < 0.25, pl.col("poi") != own["poi"][0]
    )
    together = near.join(own, on="user", how="semi").height
    assert profile["observed"][0] == pytest.approx(together / own.height / near["poi"].n_unique())


def test_a_study_resumes_without_fitting_again_and_keeps_to_its_budget(tmp_path):
    jobs = []

    def far_away(work, batch):
        jobs.extend(batch)
        return map(*pickle.loads(pickle.dumps((work, batch))), strict=True)

    options = {"models": ["rp3beta", "popular"], "state": tmp_path, "map_jobs": far_away}
    first = reproduce(CITY, trials=3, **options)
    assert len(jobs) == 3 + 2
    assert reproduce(CITY, trials=3, **options).evaluation.table.equals(first.evaluation.table)
    assert len(jobs) == 5
    next(tmp_path.glob("popular-*.npz")).write_bytes(b"PK\x03\x04 cut short")
    reproduce(CITY, trials=3, **options)
    assert len(jobs) == 6
    assert len(reproduce(CITY, trials=2, **options).tunings["rp3beta"].trials) == 2


def staged(shares, facts=None):
    """A study in which each model's first guess is right for this share of the users."""
    task = Task.of(CITY, Protocol())
    right, users = task.truth.pois[task.truth.starts[:-1]], np.linspace(0, 1, task.truth.size)
    empty = {"curve": [], "categories": []}
    runs = {
        label: [
            Run(
                np.where(users < share, right, -1)[:, None],
                facts=empty | (facts or {}).get(label, {}),
            )
        ]
        for label, share in shares.items()
    }
    return Study(Evaluation(task, runs, None), 1, {}, {})


def judged(shares, facts=None):
    return dict(verdicts(staged(shares, facts)).select("claim", "verdict").rows())


def test_the_headline_names_the_best_model_and_never_a_variant():
    clear = result(staged({"geoie: hb": 1.0, "geoie": 0.8, "geomf": 0.4}))
    assert clear[0] == "geoie wins"
    assert "for geomf" in clear[1]
    assert "more than noise" in clear[1]
    close = result(staged({"geoie": 0.6, "geomf": 0.62, "popular": 0.1}))
    assert close[0] == "geomf leads, but within noise"
    assert "within noise" in close[1]


def test_a_claim_fails_only_on_a_pair_that_the_saved_tests_call_significant():
    others = {f"geoie: {name}": 0.6 for name in (*plan.DECAYS, "no taste", "no geography")}
    verdict_by_significance, differs_by_family = set(), False
    for share in np.arange(0.61, 0.8, 0.02):
        study = staged({"geoie": 0.6, "geoie: symmetric": share} | others)
        saved = study.evaluation.tests().filter(model="geoie: symmetric", against="geoie")
        alone = study.evaluation.tests(among=["geoie", "geoie: symmetric"])
        differs_by_family |= saved["significant"].item() != alone["significant"].item()
        verdict = verdicts(study).filter(claim="Asymmetry helps")["verdict"].item()
        verdict_by_significance.add((saved["significant"].item(), verdict))
    assert differs_by_family
    assert verdict_by_significance == {(True, "failed"), (False, "not shown")}


@pytest.mark.parametrize(
    ("share", "verdict"),
    [(0.95, "held"), (0.62, "not shown"), (0.58, "not shown"), (0.3, "failed")],
)
def test_beating_the_baselines_needs_significance_either_way(share, verdict):
    found = judged({"geoie": share, "geomf": 0.6, "ucf-g": 0.1})
    assert found["GeoIE beats all five"] == verdict
    assert found["The order of the five"] == "held"
    assert found["EXP is the best decay"] == "not tested"


def test_convergence_and_transport_verdicts():
    categories = [
        ("Zoo", 1, 0.9, 9, True),
        ("Bus Station", 5, 0.2, 1, True),
        ("Bar", 50, 0.1, 2, True),
    ]
    columns = ("category", "pois", "influence", "influence_norm", "directed")
    facts = {
        "geoie": {"categories": [dict(zip(columns, row, strict=True)) for row in categories]},
        "geoie: pl": {"curve": [0.1, 0.2, 0.3, 0.5]},
        "geoie: pl-pre": {"curve": [0.1, 0.49, 0.3]},
    }
    found = judged(dict.fromkeys(facts, 0.5), facts)
    assert found["Joint learning converges faster than PL-PRE"] == "failed"
    assert found["Transport hubs have the most influence"] == "held"
    assert found["Transport hubs have the longest g"] == "failed"
    facts["geoie"]["categories"] = [
        row | {"directed": False} for row in facts["geoie"]["categories"]
    ]
    facts["geoie: pl-pre"] = {"curve": [0.1, 0.1]}
    found = judged(dict.fromkeys(facts, 0.5), facts)
    assert found["Joint learning converges faster than PL-PRE"] == "not shown"
    assert found["Transport hubs have the most influence"] == "not tested"
    assert not any(map(is_transport, ["Gas Station / Garage", "Business Centre", "Trail"]))


def test_the_command_leaves_out_what_the_visits_cannot_support(cli, tmp_path):
    CITY.to_frame().select("user", "poi", "lat", "lon").write_csv(tmp_path / "visits.csv")
    models = [word for name in ("geoie", "geo-teaser", "popular") for word in ("--model", name)]
    done = cli("reproduce", "visits.csv", *models, "--trials", 1, "--no-decays", cwd=tmp_path)
    assert "Leaving out geo-teaser" in done.stderr
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "there are no categories" in page
    assert page.index("<h1>geoie") < page.index("visits.csv") < page.index("<table")
    results = json.loads((tmp_path / "report-files" / "results.json").read_text())
    assert results["manifest"]["models"].keys() == {"geoie", "popular"} | {
        f"geoie: {name}" for name in ("no geography", "with taste", "f alone", "symmetric")
    }
