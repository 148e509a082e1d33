import numpy as np
import pandas as pd
import polars as pl
import pytest
from reading.town import LOG, POIS, column_of, pois_with, visits_with

import geoie

BOTH = ["Wine & Cheese", "Food"]


@pytest.mark.parametrize(
    "text",
    [
        "Wine & Cheese, Food",
        "Wine & Cheese;Food",
        "Wine & Cheese | Food",
        "Food > Wine & Cheese",
        '["Wine \\u0026 Cheese","Food"]',
        "['Wine & Cheese', 'Food', 'Food']",
        "['Wine & Cheese'\n 'Food']",
        "[Wine & Cheese, Food]",
        "('Wine & Cheese', 'Food')",
        '{"Wine & Cheese",Food,NULL}',
        '{"Wine & Cheese","Food"}',
        "[{'url': '/7', 'name': 'Wine & Cheese'}, {'url': '/8', 'name': 'Food'}]",
        '[{"alias": "wine", "title": "Food > Wine & Cheese"}]',
        "{'alternate': ['Food'], 'primary': 'Wine & Cheese'}",
        "{'primary': Wine & Cheese, 'alternate': [Food], 'other': NULL}",
        "['Wine & Cheese', Food]",
        "['Wine & Cheese', nan, 'Food']",
        "{'Wine & Cheese', 'Food'}",
        'c("Wine & Cheese", "Food")',
        "Food:Wine & Cheese",
    ],
)
def test_spellings_of_several_categories(write, text):
    path = write(pois_with(categories=[text, "Park", "[]", None]).write_csv())
    assert column_of(path, "category") == ["Wine & Cheese", "Park", None, None]
    assert column_of(path, "categories") == [BOTH, ["Park"], None, None]


def test_lists_and_objects_in_typed_sources(write):
    lists = pois_with(category=[BOTH, ["Park"], [], None])
    objects = pois_with(
        categories=[[{"id": 1, "name": n} for n in BOTH], [{"name": "Park"}], [], []]
    )
    main = {"primary": "Wine & Cheese", "alternate": ["Food"]}
    overture = pois_with(categories=[main, {"primary": "Park"}, None, None])
    arrays = pd.DataFrame(POIS.to_dict()).assign(categories=[np.array(BOTH), ["Park"], [], None])
    assert column_of(arrays, "categories") == [BOTH, ["Park"], None, None]
    for frame in (lists, objects, overture):
        for source in (frame, frame.to_pandas(), write(frame.write_ndjson(), "pois.jsonl")):
            assert column_of(source, "categories") == [BOTH, ["Park"], None, None]


def test_quotes_and_brackets_within_a_label():
    spelled = [r"['Kids\' Club']", '["Kids\' Club"]', r'{"12\" Discs"}', "{'t Inn [old],Bar}"]
    labels = ["Kids' Club", "Kids' Club", '12" Discs', "'t Inn [old]"]
    assert column_of(pois_with(categories=spelled), "category") == labels


@pytest.mark.parametrize(
    "column",
    [
        {"categories": [{"main": BOTH[0], "alternate": BOTH[1:]}] * 4},
        {"taxonomy": [{"primary": BOTH[0], "hierarchy": BOTH[::-1]}] * 4},
    ],
)
def test_earlier_and_later_releases_of_overture(column):
    assert column_of(pois_with(**column), "categories") == [BOTH] * 4


def test_plain_labels_stay_whole():
    labels = ["Gym / Fitness Center", "Home (private)", "Arts, Crafts", "Arts, Music"]
    catalogue = geoie.read_pois(pois_with(category=labels))
    assert catalogue.table["category"].to_list() == labels
    assert "categories" not in catalogue.full_table


def test_commas_separate_under_a_singular_name_if_the_labels_recur():
    lists = column_of(pois_with(category=["Bar, Food", "Food, Inn", "Inn", "Park"]), "categories")
    assert lists == [["Bar", "Food"], ["Food", "Inn"], ["Inn"], ["Park"]]


def test_a_level_of_a_path_may_hold_commas():
    path = "Dining > Cafe, Coffee, and Tea House > Cafe"
    spelled = [path, f"[{path}]", f"['{path}']", f'{{"{path}"}}']
    lists = column_of(pois_with(fsq_category_labels=spelled), "categories")
    assert lists == [["Cafe", "Cafe, Coffee, and Tea House", "Dining"]] * 4


def test_the_visits_give_categories_only_where_the_poi_table_has_none():
    rows = visits_with(category=["Fun > Bar"] * 7)
    table = geoie.read(rows, pois_with(category=["Food > Inn", "Park", None, None])).catalogue
    assert table.full_table["categories"].to_list()[:3] == [
        ["Inn", "Food"],
        ["Park"],
        ["Bar", "Fun"],
    ]
    table = geoie.read(rows, pois_with(category=["Inn", "Park", None, None])).catalogue
    assert table.full_table["categories"].to_list()[:3] == [["Inn"], ["Park"], ["Bar", "Fun"]]


def test_a_poi_table_with_a_row_for_each_category():
    rows = pl.concat([pois_with(category=["Inn"] * 4), pois_with(category=["Bar"] * 4).head(1)])
    for table in (rows, rows.reverse()):
        assert column_of(table, "categories")[:2] == [["Inn", "Bar"], ["Inn"]]


def test_categories_can_be_ignored():
    visits = geoie.read(LOG, pois_with(categories=["Bar, Inn"] * 4), columns={"category": None})
    assert visits.catalogue.full_table.columns == ["poi", "lat", "lon"]
