import io
import json
import os
import subprocess
import sys

import polars as pl
import pytest

import geoie

IDS = ["007", "7", "NA", "9223372036854775809", "café"]


def table(done):
    return pl.read_csv(io.StringIO(done.stdout), infer_schema=False)


@pytest.fixture(scope="module")
def folder(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    rows = geoie.synthetic_city(users=80, pois=90).to_frame()
    rows = rows.with_columns(
        pl.col("user").replace([f"u0{n}" for n in range(5)], IDS),
        pl.col("poi").replace([f"p0{n}" for n in range(5)], IDS),
    )
    rows.write_csv(folder / "visits.csv")
    cli("train", "visits.csv", "-o", "city.geoie", "--set", "dimensions=8", cwd=folder)
    (folder / "visits.csv").rename(folder / "moved.csv")
    return folder


def test_lists_equal_the_librarys_and_ids_stay_text(cli, folder):
    users = [word for user in IDS for word in ("--user", user)]
    lists = table(cli("recommend", "city.geoie", *users, "-k", 90, cwd=folder))
    ours = geoie.load(folder / "city.geoie").recommend(IDS, k=90)
    assert lists.select("user", "poi").equals(ours.select("user", "poi"))
    assert lists["user"].unique(maintain_order=True).to_list() == IDS


def test_filters_and_a_bare_history(cli, folder):
    filters = "--near", "35,-40", "--within", 3, "--category", "cafe", "-o", "lists.geojson"
    cli("recommend", "city.geoie", "--visited", "p10", *filters, cwd=folder)
    places = [
        f["properties"] for f in json.loads((folder / "lists.geojson").read_text())["features"]
    ]
    assert {(place["category"], place["path"]) for place in places} == {("Cafe", "new-user")}
    assert max(place["distance_km"] for place in places) <= 3


def test_explain_and_influence(cli, folder):
    shares = table(cli("explain", "city.geoie", "--user", "007", "--poi", "p50", cwd=folder))
    assert set(shares["part"]) == {"visit", "taste", "popularity"}
    assert (
        "Cafe" in table(cli("influence", "city.geoie", "--by", "category", cwd=folder))["category"]
    )
    flows = table(cli("influence", "city.geoie", "--poi", "p50", "-k", 2, cwd=folder))
    assert flows["direction"].to_list() == ["sends", "sends", "receives", "receives"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("recommend city.geoie", "Say for whom"),
        ("recommend city.geoie --user nobody", "Unknown user 'nobody'"),
        ("recommend city.geoie --user nobody", "give --unknown ignore"),
        ("update city.geoie --forget nobody", "give --unknown ignore"),
        ("recommend city.geoie --user 7 --within 2", "Give --near"),
        ("inspect city.geoie", "is a trained model"),
        ("recommend city.geoie --user 7 --near 35;-40", "LAT,LON"),
        ("recommend moved.csv --all", "not a geoie model"),
        ("train moved.csv -o x --set dimension=3", "Did you mean 'dimensions'"),
        ("train moved.csv -o no/folder/x", "does not exist"),
    ],
)
def test_a_mistake_gets_one_line(cli, folder, command, cause):
    message = cli(*command.split(), cwd=folder, ok=False).stderr
    assert cause in message
    assert len(message.splitlines()) == 1


def test_an_update_reports_only_what_changed(cli, folder):
    rows = pl.read_csv(folder / "moved.csv", infer_schema=False)
    rows.head(1).with_columns(time=pl.lit("2025-02-01T12:00")).write_csv(folder / "today.csv")

    def report(*arguments):
        done = cli("update", "city.geoie", *arguments, "-o", "updated.geoie", cwd=folder)
        (folder / "updated.geoie").unlink()
        return done.stderr.splitlines()[-1].removeprefix("Wrote updated.geoie, which has ")

    assert report("today.csv") == f"{len(rows) + 1:,} visits (+1)."
    assert report("--close", "p50") == f"{len(rows):,} visits. POIs now closed: 1."
    assert f"(-{len(rows.filter(user='7'))}). Forgotten users: 1." in report("--forget", "7")
    assert report("--min-visitors", 5).endswith("Its privacy floor is 5.")


def test_evaluate_gives_each_note_once_and_the_date_of_its_split(cli, folder):
    models = "--model", "popular", "--model", "ease", "--set", "popular.min_visitors=20"
    arguments = "evaluate", "moved.csv", *models, "--seeds", 3, "--date", "2024-10-01"
    done = cli(*arguments, cwd=folder)
    assert done.stderr.count("fewer than 20 visitors") == 1
    assert done.stdout.splitlines()[0].endswith("POIs, up to 2024-09-30.")


def test_an_export_says_that_it_writes_no_results(cli, folder):
    done = cli("evaluate", "moved.csv", "--export-training", "a.csv", "-o", "a.json", cwd=folder)
    assert "-o writes no file" in done.stderr


def test_help_cuts_no_summary_short(cli):
    assert "..." not in cli("--help").stdout.partition("Commands:")[2]


def test_help_imports_nothing_heavy():
    script = "import sys, geoie.cli; geoie.cli.build_app(); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "geoie.cli.train" in imported
    assert not {"numpy", "numba", "polars", "pydantic", "ray"} & set(imported)


def test_without_a_home_folder_kernels_are_cached_outside_the_install(cli, folder, tmp_path):
    cli("train", "moved.csv", "--model", "popular", "-o", "popular.geoie", cwd=folder)
    kept = {key: value for key, value in os.environ.items() if "CACHE" not in key}
    homeless = {**kept, "HOME": os.devnull, "TMPDIR": str(tmp_path)}
    first, second = (
        cli("recommend", "popular.geoie", "--user", "7", cwd=folder, env=homeless) for _ in range(2)
    )
    assert "Compiling" in first.stderr
    assert not second.stderr
    assert first.stdout == second.stdout
    assert list(tmp_path.rglob("*.nbi"))
