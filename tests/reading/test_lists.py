"""Another tool's lists and the pairs to skip are read as visits are."""

import gzip

import pytest

import geoie
from geoie.storage.imports import as_lists, read_pairs

LISTS = "user,poi,rank\n1,007,2\n1,café,1\n"
ROWS = [("1", "007", "2"), ("1", "café", "1")]
SAVED = {
    "semicolons": LISTS.replace(",", ";"),
    "capitals": LISTS.replace("user,poi,rank", "User,POI,Rank"),
    "spaces": LISTS.replace(",", "\u00a0, "),
    "a title and empty rows": "Lists,,\n" + LISTS + ",,\n\n",
    "utf-16": LISTS.encode("utf-16"),
    "gzip": gzip.compress(LISTS.encode()),
    "json": '{"user":1,"poi":"007","rank":2}\n{"user":"1","poi":"café","rank":1}\n',
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms(write, form):
    path = write(SAVED[form])
    assert as_lists(path).rows() == ROWS
    assert read_pairs(path).rows() == [row[:2] for row in ROWS]


@pytest.mark.parametrize("read", [as_lists, read_pairs])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LISTS + "1,a,b,3\n", r"visits\.csv:4: more fields"),
        (SAVED["json"] + '{"user":', r"visits\.csv:3: not a JSON object"),
        ("user,poi,rank\n1,,1\n", "POIs in visits.csv is empty"),
    ],
)
def test_damage_is_refused(write, read, text, message):
    with pytest.raises(geoie.GeoIEError, match=message):
        read(write(text))


@pytest.mark.parametrize("user", ["1001.0", "1\u00a0001"])
def test_formatted_ids_are_pointed_out(write, caplog, user):
    read_pairs(write(f"user,poi\n{user},a\n"))
    assert "user ids in visits.csv look formatted as numbers" in caplog.text


def test_ranks_without_a_header_do_not_pass_for_counts(write):
    assert not as_lists(write("1,7,2\n1,8,1\n")).columns
