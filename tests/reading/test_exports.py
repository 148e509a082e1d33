"""However a table was saved, it gives the same visits."""

import bz2
import csv
import gzip
import io
import json
import lzma
import shutil
import uuid
from compression import zstd

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from reading.samples import HEADER, PLACES, ROWS, as_text, rows_of, skipped

import geoie
from geoie.data.reading import read_pois

CLEAN = as_text()
FRAME = pl.DataFrame(ROWS, HEADER, orient="row")
JSON_LINES = FRAME.write_ndjson()
THEIR_NAMES = ("userId", "VENUE_ID", "Latitude ", "lng", "checkin_time", "Venue Name", "cat")
SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "latin-1": CLEAN.encode("latin-1"),
    "utf-16": as_text("\t").encode("utf-16"),
    "tabs": as_text("\t"),
    "pipes": as_text("|"),
    "decimal commas": as_text(";", number=lambda x: repr(x).replace(".", ",")),
    "typographic minus": as_text(number=lambda x: repr(x).replace("-", "−")),
    "spaces": as_text(gap=" ").replace("\n", " \n").replace('" \n', '"\n'),
    "titles": "sep=,\nVisits by user and venue,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,,,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "their names": as_text(header=THEIR_NAMES),
    "decomposed accents": CLEAN.replace("Café", "Cafe\u0301", 1),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode(), 1),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": zstd.compress(CLEAN.encode()),
    "json lines": JSON_LINES,
    "json lines from windows": JSON_LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms(write, form):
    visits = geoie.read(write(SAVED[form], "visits.jsonl" if "json" in form else "visits.csv"))
    assert rows_of(visits) == ROWS
    assert not visits.report.skipped


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_as_poi_tables(write, form):
    table = read_pois(write(SAVED[form], "pois.jsonl" if "json" in form else "pois.csv")).table
    assert table.rows() == [(poi, *place) for poi, place in PLACES.items()]


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_archives(write, tmp_path, kind):
    write("About these visits", "in/README.txt")
    folder = write(CLEAN, "in/deep/visits.csv").parents[1]
    assert rows_of(geoie.read(shutil.make_archive(tmp_path / "all", kind, folder))) == ROWS


@pytest.mark.parametrize("stem", ["v [1]", "caf\udce9"], ids=["pattern", "not UTF-8"])
def test_odd_file_names(write, stem):
    parquet = io.BytesIO()
    FRAME.write_parquet(parquet)
    for suffix, content in (("csv", CLEAN), ("jsonl", JSON_LINES), ("pq", parquet.getvalue())):
        assert rows_of(geoie.read(write(content, f"{stem}.{suffix}"))) == ROWS


def test_another_encoding_is_noted_and_can_be_named(write):
    path = write("user,poi,lat,lon,name\nu,p,1,2,Кафе\n".encode("cp1251"))
    assert "encoding=" in geoie.read(path).report.notes[0]
    assert rows_of(geoie.read(path, encoding="cp1251"), "name") == [("Кафе",)]


def test_parquet_as_file_folder_and_glob(tmp_path):
    FRAME.write_parquet(tmp_path / "one.parquet")
    for (user,), rows in FRAME.group_by("user"):
        folder = tmp_path / "set" / f"user={user}"
        folder.mkdir(parents=True)
        rows.drop("user").write_parquet(folder / "part-0.parquet")
    (tmp_path / "set" / "_SUCCESS").touch()
    for source in ("one.parquet", "set", "set/*/*.parquet"):
        assert rows_of(geoie.read(tmp_path / source)) == ROWS


def test_a_glob_joins_files_and_a_folder_asks_which(write, tmp_path):
    header, *lines = CLEAN.splitlines(keepends=True)
    write(header + "".join(lines[:2]), "a.csv")
    write(header + "".join(lines[2:]) + "bob,p9,400,1,2012-01-01\n", "b.csv")
    visits = geoie.read(tmp_path / "*.csv")
    assert rows_of(visits) == ROWS
    assert str(visits.report.skipped["invalid latitude"].examples[0]).startswith("b.csv:4 '400")
    with pytest.raises(geoie.GeoIEError, match=r"several tables of visits: a\.csv, b\.csv"):
        geoie.read(tmp_path)


def test_a_workbook_with_a_title_and_a_sheet_of_pois(tmp_path):
    path = tmp_path / "visits.xlsx"
    options = {"remove_timezone": True, "default_date_format": "dd/mm/yy hh:mm"}
    with xlsxwriter.Workbook(path, options) as book:
        book.add_worksheet("Empty")
        sheet = book.add_worksheet("Visits")
        sheet.write(1, 1, "Check-ins")
        rows = [(user, 7 if poi == "7" else poi, time) for user, poi, _, _, time, *_ in ROWS]
        for number, row in enumerate(
            [("User", "Place", "Time"), *rows, ("bob", "gone", rows[0][2])]
        ):
            sheet.write_row(3 + number, 1, row)
        sheet = book.add_worksheet("Places")
        places = [(poi, *place) for poi, place in PLACES.items()]
        for number, row in enumerate([("id", "lat", "lon", "name", "category"), *places]):
            sheet.write_row(number, 0, row)
    visits = geoie.read(path)
    assert rows_of(visits) == ROWS
    assert skipped(visits) == {"POI not in the POI table": (1, [(9, "gone")])}
    with pytest.raises(geoie.GeoIEError, match="It has Empty, Visits, Places"):
        geoie.read(path, sheet="Other")


def test_frames():
    table = pd.DataFrame(ROWS, columns=HEADER)
    zoned = table.assign(time=table.time.dt.tz_convert("Asia/Tokyo")).set_index("user")
    categorical = FRAME.cast({"user": pl.Categorical, "poi": pl.Enum(["unused", *PLACES])})
    for frame in (FRAME, FRAME.lazy(), FRAME.to_arrow(), categorical, table, zoned):
        assert rows_of(geoie.read(frame)) == ROWS


def test_ids_that_a_frame_holds_as_other_types():
    key = uuid.UUID(int=2**127 + 5)
    place = {"lat": 1.0, "lon": 2.0}
    table = pd.DataFrame({"user": [12, None, 3], "poi": [1, "a", "b"], **place})
    assert rows_of(geoie.read(table), "user", "poi") == [("12", "1"), ("3", "b")]
    frame = pl.DataFrame({"user": [key.bytes], "poi": [-(2**62)], **place})
    assert rows_of(geoie.read(frame), "user", "poi") == [(str(key), str(-(2**62)))]


def test_to_frame_reads_back_and_a_catalogue_serves_as_pois():
    visits = geoie.read(FRAME)
    assert geoie.read(visits.to_frame()).digest() == visits.digest()
    later = geoie.read(pl.DataFrame({"user": ["new"], "poi": ["7"]}), visits.catalogue.table)
    assert later.catalogue.table.equals(visits.catalogue.table)
    assert rows_of(later, "user", "name") == [("new", 'Toys "R" Us')]


def test_a_broken_json_line_is_skipped(write):
    lines = JSON_LINES.splitlines()
    visits = geoie.read(write("\n".join([*lines, "", json.dumps({"user": 1})[:-1]]), "v.jsonl"))
    assert rows_of(visits) == ROWS
    assert skipped(visits) == {"not a JSON object": (1, [(6, None)])}


NAMES = st.text('ab é,;"\n\t', min_size=1).map(lambda text: f"x{text}x")


@given(st.lists(NAMES, min_size=1, max_size=6), st.sampled_from(",;\t"), st.booleans())
def test_quoting_and_line_numbers_agree_with_the_csv_module(tmp_path_factory, names, mark, latin):
    text = io.StringIO()
    rows = [("u", f"p{number}", 1, 2, name) for number, name in enumerate(names)]
    csv.writer(text, delimiter=mark).writerows(
        [(*HEADER[:4], "name"), *rows, ("u", "q", "x", 2, "")]
    )
    path = tmp_path_factory.getbasetemp() / "quoted.csv"
    path.write_bytes(text.getvalue().encode("latin-1" if latin else "utf-8"))
    visits = geoie.read(path)
    assert visits.catalogue.table["name"].to_list() == names
    assert skipped(visits) == {"invalid latitude": (1, [(text.getvalue().count("\n"), "x")])}


@pytest.mark.parametrize("names", [['"Open', "b", "c"], ['12" pizza', "b", '7" disc'], ['"A" Bar']])
def test_stray_quotes_swallow_no_rows(write, names):
    lines = [f"u\tp{number}\t1\t2\t{name}\n" for number, name in enumerate(names)]
    visits = geoie.read(write("user\tpoi\tlat\tlon\tname\n" + "".join(lines)))
    assert visits.catalogue.table["name"].to_list() == names


def test_surprises_far_down_a_big_file(write):
    lines = [
        "user,poi,lat,lon,count,spare\n",
        *[f"{n % 9},{n % 7},1.5,2.5,1,x\n" for n in range(60_000)],
    ]
    visits = geoie.read(write("".join([*lines, "007,+1,1.5,2.5,2.0,x\n", "1,1,north,2.5,1,x\n"])))
    assert rows_of(visits, "user", "poi", "count").count(("007", "+1", 2)) == 1
    assert skipped(visits) == {"invalid latitude": (1, [(60_003, "north")])}
    visits = geoie.read(write("".join([*lines, "1,1,1,5,2,5,1,x\n"])))
    assert skipped(visits) == {"more fields than columns": (1, [(60_002, None)])}


def test_a_date_column_and_a_clock_column(write):
    header = (*HEADER[:4], "Date@Time", *HEADER[5:])
    text = as_text(header=header, time=lambda time: f"{time:%d.%m.%Y@%H:%M:%S}")
    assert rows_of(geoie.read(write(text.replace("@", ",")))) == ROWS
