"""Text that a spreadsheet would run is escaped in CSV, and reads back as it was."""

import csv

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import geoie
from geoie.storage.exports import write_tables

DANGEROUS = ['=HYPERLINK("x")', "=A1", "@SUM(1)", "+SUM(1)", "-2+3", "-cmd|'x'!A0", "＝1", "'=A1"]
HARMLESS = ["-0aB", "-12", "--x_Y", "-1.5", "+15551234", "'quoted", "'-0aB", "a=b", "-", "007"]


def table_of(ids):
    texts = dict.fromkeys(("user", "poi"), ids)
    label = pl.col("poi").str.replace("|", "", literal=True) + "x"  # neither a list nor -1
    return pl.DataFrame(texts).with_columns(name=label, category=label, lat=1.5, lon=2.5)


def assert_same_text(visits, table):
    columns = ["user", "poi", "name", "category"]
    assert sorted(visits.to_frame().select(columns).rows()) == sorted(table.select(columns).rows())


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(DANGEROUS + HARMLESS)])
def test_only_dangerous_ids_gain_an_apostrophe(tmp_path, dtype):
    table = table_of(DANGEROUS + HARMLESS).cast({"user": dtype, "poi": dtype})
    write_tables([table], tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(encoding="utf-8") as file:
        written = [(row["user"], row["poi"]) for row in csv.DictReader(file)]
    assert written == [(each, each) for each in [f"'{each}" for each in DANGEROUS] + HARMLESS]


@pytest.mark.parametrize("options", [{}, {"encoding": "utf-8"}], ids=["polars", "forgiving"])
@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_visits_and_pois_read_back_as_they_were(tmp_path, suffix, options):
    table, path = table_of(DANGEROUS + HARMLESS), tmp_path / f"t.{suffix}"
    write_tables([table], path)
    assert_same_text(geoie.read(path, **options), table)
    path.unlink()
    write_tables([table.drop("user")], path)
    assert_same_text(geoie.read(table.select("user", "poi"), pois=path, **options), table)


@given(st.sets(st.text("'=+-@ a1(", min_size=1, max_size=4).map(str.strip).filter(len), min_size=1))
def test_the_mapping_is_one_to_one(tmp_path_factory, ids):
    table, path = table_of(sorted(ids)), tmp_path_factory.mktemp("ids") / "t.csv"
    write_tables([table], path)
    assert_same_text(geoie.read(path), table)


def test_outside_lists_read_back_as_they_were(tmp_path):
    rows = geoie.synthetic_city(users=60, pois=80).to_frame()
    visits = geoie.read(rows.with_columns(user="=" + pl.col("user"), poi="'@" + pl.col("poi")))
    lists = geoie.create("popular").fit(visits).recommend(include_visited=True)
    write_tables([lists], tmp_path / "lists.csv")
    assert "\n'=u" in (tmp_path / "lists.csv").read_text()
    file, frame = (
        geoie.evaluate(visits, [], lists={"theirs": source}).summary(seconds=False)
        for source in (tmp_path / "lists.csv", lists)
    )
    assert file.equals(frame)
