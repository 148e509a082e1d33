import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "recipes.md"


def test_the_recipes_run_and_do_what_the_page_says(city, places, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    city.to_frame()["user", "poi", "time"].write_csv("visits.csv")
    places.write_csv("pois.csv")
    made = {}
    exec("\n".join(re.findall(r"(?s)```python\n(.*?)```", PAGE.read_text("utf-8"))), made)
    assert len({*made["feed"]["poi"], *made["second_page"]["poi"]}) == 20
    assert "Station" not in made["sent"]["category"]
    assert len(made["captions"]) == len(made["nearby"]) == 10
    assert made["nearby"]["price"].max() <= 2
    assert made["sent"].n_unique(["user", "poi"]) == 10 * len(city.users)
    assert made["venue"]["category"] in made["more_like_this"]["category"]
    assert len(made["afterwards"]) == 5
    assert set(made["reached"]["poi"]) == {"new-1"}
    assert len(made["reached"]) > len(made["invited"]) == 100
