import doctest
import runpy
from pathlib import Path

import pytest

import geoie

DOCS = Path(__file__).parents[1] / "docs"
GENERATOR = runpy.run_path(DOCS / "make_api.py")


def test_the_page_matches_the_docstrings():
    assert (DOCS / "api.md").read_text(encoding="utf-8") == GENERATOR["page"]()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, city = tmp_path_factory.mktemp("examples"), geoie.synthetic_city()
    city.to_frame().write_csv(folder / "visits.csv")
    city.catalogue.table.write_csv(folder / "pois.csv")
    geoie.create().fit(city).save(folder / "fitted.geoie")
    return folder


@pytest.mark.parametrize("name", GENERATOR["PUBLIC"])
def test_the_example_runs(name, folder, monkeypatch):
    """An example that shows its output must give that output."""
    monkeypatch.chdir(folder)
    model = geoie.load("fitted.geoie")
    names = {"geoie": geoie, "model": model, "ranker": model, "Query": geoie.Query}
    names["visits"] = geoie.read("visits.csv")
    examples = doctest.DocTestParser().get_examples(GENERATOR["PUBLIC"][name].__doc__)
    assert examples
    for example in examples:
        if example.want:
            assert repr(eval(example.source, names)) == example.want.strip()
        elif not example.options.get(doctest.SKIP):
            exec(example.source, names)
