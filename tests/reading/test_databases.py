import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from adbc_driver_postgresql import dbapi
from reading.samples import PLACES, ROWS, VISITS, rows_of

import geoie

PASSWORD = "synthetic-secret"
JOINED = "SELECT * FROM visits JOIN places USING (venue_id);"


@pytest.fixture(scope="module")
def postgresql():
    """The URL of a throw-away cluster on loopback."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if programs is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no PostgreSQL installed")
    owner = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=owner, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(PASSWORD)
        if owner:
            shutil.chown(folder, owner)
        run(
            "initdb", "-U", "reader", "--pwfile=password", "-A", "scram-sha-256", "-N", "-E", "UTF8"
        )
        run("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "start")
        try:
            url = f"postgresql://reader:{PASSWORD}@127.0.0.1:{port}/postgres"
            with dbapi.connect(url, autocommit=True) as database, database.cursor() as cursor:
                fill(cursor, "numeric", "timestamptz")
            yield url
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


def fill(cursor, number, time):
    cursor.execute(f"CREATE TABLE visits (user_id text, venue_id text, visited_at {time})")
    cursor.execute(
        f"CREATE TABLE places (venue_id text, lat {number}, lon float, name text, cat text)"
    )
    places = [(poi, *place) for poi, place in PLACES.items()]
    for table, rows in (("visits", VISITS), ("places", places)):
        for row in rows:
            values = ", ".join("'" + str(cell).replace("'", "''") + "'" for cell in row)
            cursor.execute(f"INSERT INTO {table} VALUES ({values})")


def test_postgresql(postgresql):
    assert rows_of(geoie.read(postgresql, query=JOINED)) == ROWS
    apart = geoie.read(postgresql, query="TABLE visits -- all", poi_query="TABLE places")
    assert rows_of(apart) == ROWS


def test_postgresql_types(postgresql):
    key = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    query = (
        f"SELECT '{key}'::uuid AS user_id, 9223372036854775809 AS poi, 1.1::real AS lat, "
        "2 AS lon, count(*), date '2012-04-03' AS date, '{}'::jsonb AS spare"
    )
    visits = geoie.read(postgresql, query=query)
    assert rows_of(visits, "user", "poi", "lat", "count") == [(key, "9223372036854775809", 1.1, 1)]


def test_postgresql_arrays_geometry_and_infinity(postgresql):
    point = "0101000020E6100000000000000000F03F0000000000000040"  # as PostGIS prints it
    query = (
        f"SELECT 'u' AS user_id, 10.00 AS poi, '{point}' AS geom, seen::timestamptz AS time, "
        "ARRAY['Wine Bar', 'Food'] AS categories FROM unnest(ARRAY['2024-01-02', 'infinity']) seen"
    )
    visits = geoie.read(postgresql, query=query)
    assert visits.catalogue.full_table.rows() == [("10", 2, 1, "Wine Bar", ["Wine Bar", "Food"])]
    assert list(visits.report.skipped) == ["invalid time"]


@pytest.mark.parametrize(
    ("query", "message"),
    [("SELECT * FROM absent", "does not exist"), ("DELETE FROM visits RETURNING *", "PostgreSQL")],
)
def test_a_bad_query_is_reported_and_changes_nothing(postgresql, query, message):
    with pytest.raises(geoie.GeoIEError, match=message):
        geoie.read(postgresql, query=query)
    assert len(geoie.read(postgresql, query=JOINED)) == len(ROWS)


@pytest.mark.parametrize("wrong", ["wrong-secret", "secret%zz", "my@secret", "my/secret"])
def test_a_wrong_password_is_not_quoted(postgresql, wrong):
    with pytest.raises(geoie.GeoIEError) as caught:
        geoie.read(postgresql.replace(PASSWORD, wrong), query=JOINED)
    assert "secret" not in str(caught.value)
    assert caught.value.__cause__ is None


def test_a_message_does_not_depend_on_the_password(postgresql):
    messages = set()
    for wrong in ("a", "e", "1", "reader", "wrong-secret"):
        with pytest.raises(geoie.GeoIEError, match="password authentication failed") as caught:
            geoie.read(postgresql.replace(PASSWORD, wrong), query=JOINED)
        messages.add(str(caught.value))
    assert len(messages) == 1


@pytest.mark.parametrize("wrong", ["my&secret", "my&secret=1", "my=secret", "my secret%zz"])
def test_no_part_of_a_password_parameter_is_quoted(postgresql, wrong):
    with pytest.raises(geoie.GeoIEError) as caught:
        geoie.read(f"{postgresql.replace(':' + PASSWORD, '')}?password={wrong}", query=JOINED)
    assert "secret" not in str(caught.value)


def test_the_password_reaches_no_log_and_no_model(postgresql, cli, tmp_path):
    model = tmp_path / "m.geoie"
    done = cli("train", postgresql, "--query", JOINED, "--model", "popular", "-o", model)
    assert "Read 4 visits of 3 users to 3 POIs" in done.stderr
    assert PASSWORD.encode() not in (done.stdout + done.stderr).encode() + model.read_bytes()


def test_sqlite(tmp_path):
    path = tmp_path / "my visits.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        fill(database, "real", "text")
    for source in (path, f"sqlite:///{path}", f"sqlite://{path}", f"sqlite:///{path}?mode=ro"):
        assert rows_of(geoie.read(source, query=JOINED)) == ROWS
    for query, message in ((None, "needs a query"), ("DELETE FROM visits", "readonly")):
        with pytest.raises(geoie.GeoIEError, match=message):
            geoie.read(path, query=query)


@pytest.mark.parametrize("query", ["VACUUM INTO '{}'", "ATTACH 'file:{}?mode=rwc' AS other"])
def test_a_sqlite_query_writes_no_other_file(tmp_path, query):
    path = tmp_path / "visits.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        fill(database, "real", "text")
    with pytest.raises(geoie.GeoIEError, match="may only read"):
        geoie.read(path, query=query.format(tmp_path / "copy.db"))
    assert list(tmp_path.iterdir()) == [path]
