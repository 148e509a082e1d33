"""Standing rules, opening hours, attributes and feedback, as their owner meets them."""

import logging

import polars as pl
import pytest

import geoie
from geoie.data.synthetic import CENTRE

RULES = """
exclude_category = ["Station", "Office"]
max_per_category = 2

[promote]
share = 0.2
new = true
"""


@pytest.fixture
def rules_file(tmp_path):
    (tmp_path / "rules.toml").write_text(RULES, encoding="utf-8-sig", newline="\r\n")
    return tmp_path / "rules.toml"


def test_rules_shape_every_list_and_give_a_new_place_its_ranks(copy_of, rules_file):
    model = copy_of("ranker")
    assert "opening" not in model.recommend()["poi"]
    model.update(rules=rules_file)
    lists = model.recommend()
    assert len(lists) == 10 * len(model.world.users)
    assert not {"Station", "Office"} & set(lists["category"])
    assert lists.group_by("user", "category").len()["len"].max() == 2
    assert set(lists.filter(path="promoted")["rank"]) == {5, 10}
    assert model.recommend("u001", category="Station").is_empty()
    assert len(model.recommend("u001", category="Cafe", max_per_category=0)) == 10
    model.update(rules={"promote": {"share": 0.1, "pois": ["opening"]}})
    assert model.recommend().filter(poi="opening")["user"].n_unique() == len(model.world.users)
    promoted = model.recommend("u001").row(-1, named=True)
    assert model.explain("opening", "u001")["share"].sum() == pytest.approx(promoted["score"], 1e-4)


def test_a_promoted_place_is_offered_only_to_people_near_it(copy_of, places):
    model, far = copy_of("popular"), places.head(1).with_columns(poi=pl.lit("far"), lat=36.0)
    model.update(pois=far, rules={"promote": {"share": 0.5, "pois": "far"}})
    assert "far" not in model.recommend()["poi"]
    assert model.recommend("u001", near=(35.9, -40), within_km=500)["poi"][1] == "far"


def test_rules_outlive_saving_and_training_again(cli, visits, rules_file, tmp_path):
    visits.to_frame().write_csv(log := tmp_path / "visits.csv")
    train = ["train", log, "--model", "popular", "-o", path := tmp_path / "city.geoie"]
    cli(*train, "--rules", rules_file)
    ruled = geoie.load(path).recommend()
    assert "Station" not in ruled["category"]
    assert "standing rules" in cli(*train).stderr
    assert geoie.load(path).recommend().equals(ruled)
    geoie.create("popular").fit(visits).save(path)
    assert "Station" not in geoie.load(path).recommend()["category"]
    rules_file.write_text("")
    cli("update", path, "--rules", rules_file)
    assert "Station" in geoie.load(path).recommend()["category"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('exclude_category = ["Staton"]', "Did you mean 'Station'"),
        ("max_per_categroy = 2", "The keys are"),
        ("where = {prize = 1}", "Did you mean 'price'"),
        ('[promote]\nshare = 0.1\npois = ["nowhere"]', "Unknown POI 'nowhere'"),
        ("novelty: 0.3", "must be TOML"),
    ],
)
def test_bad_rules_name_their_cause_and_change_nothing(copy_of, rules_file, text, cause):
    model = copy_of("popular")
    rules_file.write_text(text)
    with pytest.raises(geoie.GeoIEError, match=cause):
        model.update(rules=rules_file, close="p001")
    assert not any(model.world.decisions)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"category": ["Cafe", "Caff"]}, "Unknown category 'Caff'"),
        ({"where": {"price": "cheap"}}, "holds numbers"),
        ({"where": {"owner": {"max": 2}}}, "holds text"),
        ({"where": {"price": {"below": 2}}}, "map each column"),
        ({"where": {"__import__('os')": 1}}, "no column"),
        ({"columns": "prize"}, "Did you mean 'price'"),
        ({"candidates": ["nowhere"]}, "Unknown POI"),
        ({"skip": pl.DataFrame({"user": ["u001"]})}, "columns user and poi"),
        ({"skip": [{"user": "u001", "poi": "7.0"}]}, "none of the POIs"),
    ],
)
def test_a_bad_option_names_its_cause(fitted, query, cause):
    with pytest.raises(geoie.GeoIEError, match=cause):
        fitted("popular").recommend("u001", **query)


def test_a_file_to_skip_may_come_from_a_spreadsheet_or_be_empty(fitted, tmp_path):
    model, sent = fitted("popular"), tmp_path / "sent.csv"
    first, second = model.recommend("u001", 2)["poi"]
    sent.write_text(f"Sent\r\nUser ID; Venue\r\nu001; {first}\r\n;\r\n", encoding="utf-16")
    assert model.recommend("u001", 1, skip=sent)["poi"].item() == second
    sent.write_text("")
    assert model.recommend("u001", 1, skip=sent)["poi"].item() == first


def test_columns_come_on_request_and_follow_updates(copy_of, places):
    model = copy_of("geoie")
    assert "price" not in model.recommend("u001")
    model.update(pois=places["poi", "lat", "lon"].filter(poi="p007").with_columns(price=9, rank=1))
    row = model.recommend("u001", where={"price": 9}, columns=["owner", "rank"]).row(0, named=True)
    assert (row["poi"], row["rank"], row["poi_rank"]) == ("p007", 1, 1)
    assert row["owner"] == places.filter(poi="p007")["owner"].item()


def test_a_place_that_its_table_marks_as_closed_is_not_listed_until_it_reopens(city, places):
    marked = places.with_columns(is_open=(pl.col("poi") != "p007").cast(int))
    model = geoie.create("popular").fit(geoie.read(city.to_frame()["user", "poi"], marked))
    assert "p007" not in model.recommend(visited=[], k=999)["poi"]
    model.update(reopen="p007")
    assert "p007" in model.recommend(visited=[], k=999)["poi"]


def test_opening_hours_follow_each_pois_own_clock_and_holidays(caplog):
    hours = "Mo-Su 09:00-17:00; PH off"
    rows = [("nyc", 40.7, -74.0, hours), ("paris", 48.85, 2.35, hours), ("vague", 1, 1, "daytime")]
    places = pl.DataFrame(rows, ["poi", "lat", "lon", "opening_hours"], orient="row")
    with caplog.at_level(logging.WARNING, "geoie"):
        model = geoie.create("popular").fit(geoie.read(places.select("poi", user=1), places))
    assert "opening_hours of 1 POIs" in caplog.text
    expected = {
        "2024-03-08T13:30Z": {"paris"},  # 08:30 in New York
        "2024-03-11T13:30Z": {"paris", "nyc"},  # 09:30 there, as summer time has begun
        "2024-03-11T16:59": {"paris", "nyc"},
        "2024-03-11T17:00": set(),
        "2024-07-04T14:00Z": {"paris"},
        "2024-07-14T14:00Z": {"nyc"},
    }
    for at, open_ones in expected.items():
        assert set(model.recommend(visited=[], at=at)["poi"]) == {*open_ones, "vague"}, at


@pytest.mark.parametrize("name", ["ranker", "rp3beta"])
def test_a_disliked_place_is_never_listed_and_pulls_nothing_up(city, name, tmp_path):
    rows = city.to_frame().with_columns(rating=5)
    without = geoie.create(name).fit(rows)
    best = without.recommend("u001", 1)["poi"].item()
    reviews = (
        rows.filter(poi=best).head(3).with_columns(user=pl.lit("u001"), rating=pl.Series([5, 1, 4]))
    )
    geoie.create(name).fit(pl.concat([rows, reviews], how="vertical_relaxed")).save(tmp_path / "m")
    model = geoie.load(tmp_path / "m")
    for query in ({"k": 30}, {"k": 999, "include_visited": True}, {"candidates": [best, "p001"]}):
        ours, theirs = (
            model.recommend("u001", **query),
            without.recommend("u001", exclude=best, **query),
        )
        assert ours.equals(theirs)
    assert model.recommend(["u002", "u003"]).equals(without.recommend(["u002", "u003"]))
    assert "u001" in without.audience(best, 999)["user"]
    assert "u001" not in model.audience(best, 999)["user"]


def test_an_update_adds_dislikes_and_forgetting_removes_them(copy_of, tmp_path):
    model = copy_of("geoie")
    liked = model.recommend("u001", 1, include_visited=True)["poi"].item()
    rows = [("u001", liked), ("critic", liked), ("critic", "flat")]
    hidden = pl.DataFrame(rows, ["user", "poi"], orient="row").with_columns(
        time=pl.lit("2025-01-01T12:00Z"), event=pl.lit("hide"), lat=CENTRE[0], lon=CENTRE[1]
    )
    model.update(hidden)
    everything = model.recommend(["u001", "critic", "u002"], 999, include_visited=True)
    assert everything.filter(poi=liked)["user"].to_list() == ["u002"]
    assert "flat" not in everything["poi"]
    model.update(forget="critic")
    model.update(hidden)
    model.save(tmp_path / "model")
    assert not any(word in (tmp_path / "model").read_bytes() for word in (b"critic", b"flat"))
    assert liked not in model.recommend("u001", 999, include_visited=True)["poi"]


def test_evaluate_takes_the_rules_and_reports_categories(visits, rules_file, tmp_path):
    plain = geoie.evaluate(visits, "popular", split="date")
    ruled = geoie.evaluate(visits, "popular", split="date", rules=rules_file, novelty=0.5)
    before, after = (each.categories.filter(category="Station").row(0) for each in (plain, ruled))
    assert before[1] == after[1] > 0.05
    assert before[2] > after[2] == 0
    assert ruled.counts["targets"] + ruled.counts["ruled_out_targets"] == plain.counts["targets"]
    ruled.save(tmp_path / "run.json")
    again = geoie.evaluation.repeat(visits, tmp_path / "run.json")
    assert again.categories.equals(ruled.categories)


def test_evaluate_scores_a_pandas_frame_of_lists(visits):
    lists = geoie.create("popular").fit(visits).recommend(k=20, include_visited=True)
    results = geoie.evaluate(visits, [], lists={"polars": lists, "pandas": lists.to_pandas()})
    assert results.table["ndcg@10"].n_unique() == 1


def test_the_command_line_takes_every_option(cli, fitted, tmp_path):
    model = fitted("geoie")
    model.save(path := tmp_path / "model")
    cli("recommend", path, "--all", "-o", sent := tmp_path / "sent.csv")
    options = [
        "--where",
        "price<=3",
        "--where",
        "price>=2",
        "--where",
        "outdoor=yes",
        "--offset",
        1,
    ]
    options += ["--exclude-category", "eating", "--max-per-category", 2, "--novelty", 0.3]
    options += ["--columns", "owner", "--columns", "categories"]
    query = {"where": {"price": [2, 3], "outdoor": True}, "exclude_category": "Eating", "offset": 1}
    query |= {"max_per_category": 2, "novelty": 0.3}
    answers = {
        ("recommend", "--all", "--skip", sent): model.recommend(skip=model.recommend(), **query),
        ("similar", "--poi", "p007"): model.similar("p007", **query),
    }
    for (command, *own), expected in answers.items():
        printed = pl.read_csv(cli(command, path, *own, *options).stdout.encode())
        assert printed["rank", "poi"].equals(expected["rank", "poi"])
        assert "=1+1" not in printed["owner"]
    printed = pl.read_csv(cli("audience", path, "--poi", "p007", "-k", 5).stdout.encode())
    assert printed["user"].equals(model.audience("p007", 5)["user"])
    assert "Cannot use" in cli("recommend", path, "--all", "--where", "price<2", ok=False).stderr
