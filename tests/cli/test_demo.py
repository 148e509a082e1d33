import re

import pytest

import geoie
from geoie import service
from geoie.cli.demo import demo


def test_the_demo_beats_popular_explains_its_list_and_saves(cli, tmp_path):
    model, visits = tmp_path / "demo.geoie", tmp_path / "visits.csv"
    shown = cli("demo", "-o", model, "--save-visits", visits).stdout
    assert "synthetic" in shown
    ndcg = {
        name: float(re.search(rf"(?m)^{name} +(\S+)", shown)[1]) for name in ("ranker", "popular")
    }
    assert ndcg["ranker"] > 2 * ndcg["popular"]

    explanations = re.findall(r"Its score of (\S+) is the sum of:\n.*\n((?:.+\n)+)", shown)
    assert len(explanations) == 2
    assert "Friday evenings" in explanations[1][1]
    for score, reasons in explanations:
        shares = [float(line.split()[-1]) for line in reasons.splitlines()]
        assert sum(shares) == pytest.approx(float(score), abs=1e-3)

    user = re.search(r"Where (\w+),", shown)[1]
    assert geoie.load(model).recommend(users=[user])["poi"][0] in shown
    assert len(geoie.read(visits).users) == 1000


def test_the_demo_hands_its_model_to_the_service(monkeypatch):
    served = []
    monkeypatch.setattr(
        service, "serve", lambda path, **where: served.append((geoie.load(path).name, where))
    )
    demo(users=20, pois=50, serve=True, port=8123)
    assert served == [("ranker", {"host": "127.0.0.1", "port": 8123, "threads": None})]
