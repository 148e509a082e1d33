"""Unreadable input gets a short message that names the cause and the fix."""

import gzip
import io
import zipfile

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading.samples import as_text

import geoie
from geoie.data.reading import unpacking

CLEAN = as_text()


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


REFUSED = {
    "is empty": (b"", {}),
    "no rows of data": ("user,poi,lat,lon\n", {}),
    "holds POIs only": ("poi,lat,lon\np,1,2\n", {}),
    "(?s)no coordinates.*pois=": ("user,poi\nu,p\n", {}),
    "no column for lon": ("user,poi,lat\nu,p,1\n", {}),
    "no column for poi": ("id,user,lat,lon\n1,u,1,2\n", {}),
    "no column for user or poi.*'wer', 'wo'": ("wer,wo,wie\n1,2,3\n4,5,6\n", {}),
    "Did you mean 'time'": (CLEAN, {"columns": {"time": "tyme"}}),
    "ours are user, poi": (CLEAN, {"columns": {"Local_Time": "time"}}),
    "Unknown format": (CLEAN, {"format": "snapp"}),
    "Unknown encoding": (CLEAN, {"encoding": "klingon"}),
    "not ascii text": (CLEAN, {"encoding": "ascii"}),
    "query= is for a database": (CLEAN, {"query": "SELECT 1"}),
    "Cannot unpack": (gzip.compress(CLEAN.encode())[:-20], {}),
    "as Parquet": (b"PAR1 and no more", {}),
    "Cannot read the workbook": (zipped(mimetype="none"), {}),
    "archive in an archive": (zipped(inner=zipped(v=CLEAN)), {}),
    "not JSON Lines": ('{\n "user": 1\n}', {}),
    "line of over 1 MiB": (CLEAN + "x" * (2**20 + 1), {}),
    "encoding='utf-16-le'": (CLEAN.encode("utf-16-le"), {}),
    "Put quotes": ("user,poi,lat,lon\nu,p,1,5,2,5\n", {}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(write, message):
    content, options = REFUSED[message]
    with pytest.raises(geoie.GeoIEError, match=message) as caught:
        geoie.read(write(content), **options)
    assert len(str(caught.value).splitlines()) <= 2
    assert " --" not in str(caught.value)


def test_other_sources(tmp_path):
    nested = pl.DataFrame({"user": [[1]], "poi": 1, "lat": 1, "lon": 2})
    for source, message in (
        (tmp_path / "absent.csv", "No such file"),
        (tmp_path, "holds no CSV"),
        ([1, 2], "Cannot read a list"),
        (nested, "'user' of the frame holds lists"),
        (pl.DataFrame(), "no column for user"),
    ):
        with pytest.raises(geoie.GeoIEError, match=message):
            geoie.read(source)


def test_size_limits(write, monkeypatch):
    monkeypatch.setattr(unpacking, "RATIO_APPLIES_FROM_BYTES", 10**5)
    blank = b"\n" * 10**6
    for bomb in (gzip.compress(blank), zipped(v=blank)):
        with pytest.raises(geoie.GeoIEError, match="over 200 times"):
            geoie.read(write(bomb))
    with write(CLEAN).open("r+b") as sparse:
        sparse.truncate(33 * 2**30)
    with pytest.raises(geoie.GeoIEError, match="over 32 GiB"):
        geoie.read(sparse.name)


@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.binary(max_size=3)), max_size=6))
def test_damage_never_crashes(tmp_path_factory, damage):
    content = bytearray(CLEAN.encode())
    for index, junk in damage:
        content[index : index + 2] = junk
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_bytes(content)
    try:
        visits = geoie.read(path)
    except geoie.GeoIEError:
        return
    assert len(visits) >= 1
    assert (abs(visits.catalogue.lat) <= 90).all()
