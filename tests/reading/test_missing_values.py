"""Markers for a missing value, stand-in positions, and ids that another type has distorted."""

import uuid
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from reading.samples import rows_of, skipped
from reading.town import DIGEST, LOG, POIS, VISITS, column_of, pois_with

import geoie


@pytest.mark.parametrize(
    "marker", ["\\N", "NULL", "null", "None", "nan", "#N/A", "<NA>", "[NULL]", "<null>"]
)
def test_a_marker_is_no_id_and_no_category(write, marker):
    rows = ["ann,a,1,2,Bar", "NA,b,1,3,?", "?,a,1,2,Bar", "ann,?,1,4,?", "bob,b,1,3,?"]
    text = "\n".join(["user,poi,lat,lon,category", *rows]).replace("?", marker)
    visits = geoie.read(write(text))
    assert visits.users.to_list() == ["NA", "ann", "bob"]
    assert visits.catalogue.table["poi", "category"].rows() == [("a", "Bar"), ("b", None)]
    assert skipped(visits) == {"no user id": (1, [(4, None)]), "no poi id": (1, [(5, None)])}


def test_a_row_of_markers_is_counted(write):
    visits = geoie.read(write("user,poi\nann,a\nNULL,NULL\n"), POIS)
    assert skipped(visits) == {"no user id": (1, [(3, None)])}


def test_minus_one_is_no_position_and_no_category():
    nowhere = pl.DataFrame({"poi": list("vwxyz"), "lat": -1.0, "lon": -1.0, "category": "Bar"})
    pois = pl.concat([pois_with(category=["Bar", "-1", "NA", "Inn"]), nowhere])
    visits = geoie.read(LOG, pois)
    assert visits.catalogue.table["category"].to_list() == ["Bar", None, None, "Inn"]
    assert visits.report.skipped["position (-1, -1) in the POI table"].count == 5
    for source, strict in ((nowhere, False), (pois, True)):
        with pytest.raises(geoie.GeoIEError, match=r"position \(-1, -1\)"):
            geoie.read_pois(source, strict=strict)


@pytest.mark.parametrize("position", [",", "\\N,\\N", "NaN,NaN", "0,0", "-1,-1"])
@pytest.mark.parametrize("pois", [None, POIS], ids=["alone", "beside a POI table"])
def test_other_rows_may_place_a_poi(write, position, pois):
    rows = ["u1,p,1.5,2.5", "u2,p,?", "u3,p,?", "u4,lost,?"]
    visits = geoie.read(write("\n".join(["user,poi,lat,lon", *rows]).replace("?", position)), pois)
    assert rows_of(visits, "user", "lat", "lon") == [(u, 1.5, 2.5) for u in ("u1", "u2", "u3")]
    assert [each.count for each in visits.report.skipped.values()] == [1]
    assert not visits.report.conflicts


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_decimal_and_binary_ids(frame):
    key = uuid.UUID(int=5)  # its bytes are valid UTF-8
    pois = [Decimal("10.00"), Decimal("2.50")]
    visits = geoie.read(frame({"user": [key.bytes] * 2, "poi": pois, "lat": 1, "lon": 2}))
    assert rows_of(visits, "user", "poi") == [(str(key), "10"), (str(key), "2.5")]


def test_na_among_the_numbers_of_a_workbook(tmp_path):
    rows = [("user", "poi", "lat", "lon"), *[(user, 7, 1, 2) for user in (1, "NA", 2, 10**17)]]
    with xlsxwriter.Workbook(tmp_path / "v.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    visits = geoie.read(tmp_path / "v.xlsx")
    assert visits.users.to_list() == ["1", "2", "NA"]
    assert list(visits.report.skipped) == ["user id rounded to a number"]


@pytest.mark.parametrize(("ours", "theirs"), [("1.0", "1"), ("7", "007"), ("AB", "ab")])
def test_ids_that_differ_only_in_format(write, ours, theirs):
    pois = write(f"poi,lat,lon\n{theirs},1,2\n", "pois.csv")
    with pytest.raises(geoie.GeoIEError, match=f"'{ours}' and .* '{theirs}' differ only in format"):
        geoie.read(write(f"user,poi\nu,{ours}\n"), pois)


def test_quotes_that_a_backslash_escapes(write):
    names = ['"Old \\"Mill\\" Inn"', '"A \\"B\\", C"', '"\\\\ 12\\""', "\\N"]
    rows = [f"{number},1,2,{name}\n" for number, name in enumerate(names)]
    path = write("poi,lat,lon,name\n" + "".join(rows))
    assert column_of(path, "name") == ['Old "Mill" Inn', 'A "B", C', '\\ 12"', None]


@pytest.mark.parametrize("name", ["C:\\", 'say \\"hi\\"', 'a \\", b'])
def test_a_backslash_beside_doubled_quotes_is_text(write, name):
    path = write(pois_with(name=[name] * 4).write_csv(quote_style="always"))
    assert column_of(path, "name") == [name] * 4


@pytest.mark.parametrize("encoding", ["utf_8_sig", "utf-8-sig", "UTF8"])
def test_names_of_utf_8(write, encoding):
    path = write(VISITS.write_csv().encode("utf-8-sig"))
    assert geoie.read(path, encoding=encoding).digest() == DIGEST
