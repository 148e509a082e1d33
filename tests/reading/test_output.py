import csv
import io
import json
import sys
from itertools import repeat

import polars as pl
import pytest

import geoie
from geoie.storage.exports import TERMINAL_ROWS, geojson_features, write_tables

TABLE = pl.DataFrame(
    {
        "user": ["007", "-dash", "NA"],
        "poi": ["--9e1", "9223372036854775809", "café"],
        "score": pl.Series([0.1, -2.5, 3], dtype=pl.Float32),
        "lat": [-33.9, 1.5, 2.5],
        "lon": [-73.99, 2.5, 3.5],
        "name": ["=1+1", "<script>\x1b[2J", None],
    }
)
PIECES = [TABLE[:0], TABLE[:2], TABLE[2:]]


def test_csv_disarms_formulas_but_keeps_ids_and_numbers(tmp_path, capsys):
    write_tables(PIECES, tmp_path / "lists.CSV")
    write_tables(PIECES, None)
    text = capsys.readouterr().out
    assert text == (tmp_path / "lists.CSV").read_text(encoding="utf-8")
    rows = list(csv.reader(io.StringIO(text)))
    assert rows[1] == ["007", "--9e1", "0.1", "-33.9", "-73.99", "'=1+1"]
    back = geoie.read(tmp_path / "lists.CSV").to_frame()
    columns = "user", "poi", "lat", "lon"
    assert back.select(columns).rows() == sorted(TABLE.select(columns).rows())


def test_other_formats_keep_everything(tmp_path):
    for name in ("t.parquet", "t.jsonl", "t.geojson"):
        write_tables(iter(PIECES), tmp_path / name)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["t.geojson", "t.jsonl", "t.parquet"]
    assert pl.read_parquet(tmp_path / "t.parquet").equals(TABLE)
    assert pl.read_ndjson(tmp_path / "t.jsonl", schema=TABLE.schema).equals(TABLE)
    features = json.loads((tmp_path / "t.geojson").read_bytes())["features"]
    assert features == geojson_features(TABLE)
    assert features[0] == {
        "type": "Feature",
        "geometry": {"type": "Point", "coordinates": [-73.99, -33.9]},
        "properties": {"user": "007", "poi": "--9e1", "score": 0.1, "name": "=1+1"},
    }


def test_a_failure_keeps_the_old_file_and_a_bad_name_starts_no_work(tmp_path):
    def failing():
        yield TABLE
        raise RuntimeError

    path = tmp_path / "t.csv"
    path.write_text("rank,score")
    with pytest.raises(RuntimeError):
        write_tables(failing(), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("rank,score", [path])
    with pytest.raises(geoie.GeoIEError, match=r"\.csv, \.parquet"):
        write_tables(failing(), tmp_path / "t.txt")


def test_a_terminal_gets_the_first_rows_aligned(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    write_tables(repeat(TABLE.select("user", "score", "name")), None)
    lines = capsys.readouterr().out.splitlines()
    assert lines[:3] == [
        "user     score  name",
        "007     0.1000  =1+1",
        "-dash  -2.5000  <script> [2J",
    ]
    assert len(lines) == TERMINAL_ROWS + 2
