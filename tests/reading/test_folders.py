"""Splits, part files and archives."""

import io
import os
import subprocess
import sys
import tarfile

import numpy as np
import pytest
from reading.town import DIGEST, LOG, POIS, VISITS

import geoie


@pytest.mark.parametrize(
    "pattern", ["{}_CITY.csv", "city_{}.csv", "{}_sample.csv", "city.{}.csv", "{}/visits.csv"]
)
@pytest.mark.parametrize("middle", ["val", "validate", "dev", "eval"])
def test_names_of_a_split(write, tmp_path, pattern, middle):
    for word, rows in (("train", VISITS[:4]), (middle, VISITS[4:5]), ("test", VISITS[5:])):
        write(rows.write_csv(), pattern.format(word))
    assert np.bincount(geoie.read(tmp_path).part).tolist() == [4, 1, 2]


def test_a_split_of_part_files(write, tmp_path):
    for number, word in enumerate(["train"] * 5 + ["test"] * 2):
        write(VISITS[number].write_csv(), f"{word}/part-{number:05}.csv")
    assert np.bincount(geoie.read(tmp_path).part).tolist() == [5, 0, 2]


def test_two_splits_are_not_one(write, tmp_path):
    for name in ("a_train", "a_test", "b_train", "b_test"):
        write(VISITS.write_csv(), f"{name}.csv")
    with pytest.raises(geoie.GeoIEError, match="several tables of visits"):
        geoie.read(tmp_path)


@pytest.mark.parametrize(
    "pattern",
    [
        "part-0000{}-9f-c000.csv",
        "00000{}_0",
        "visits-00000000000{}.csv",
        "data_0_{}_0.csv",
    ],
)
def test_part_files_are_one_table(write, tmp_path, pattern):
    write("", "_SUCCESS")
    write("crc", ".part-00000.crc")
    for number, rows in enumerate(VISITS.iter_slices(3)):
        write(rows.write_csv(), pattern.format(number))
    assert geoie.read(tmp_path).digest() == DIGEST


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("user.csv", "User_Id,Location\nann,Town\n"),
        ("people.csv", "User_Id,Location\nann,Town\n"),
        ("users.csv", "id,name,lat,lon\nann,Ann,1,2\n"),
    ],
)
def test_a_table_of_users_is_left_alone(write, tmp_path, name, text):
    write(LOG.write_csv())
    write(POIS.write_csv(), "places.csv")
    write(text, name)
    assert geoie.read(tmp_path).digest() == DIGEST


def test_reading_does_not_load_numba(write):
    script = "import geoie, sys; geoie.read(sys.argv[1]); print('numba' in sys.modules)"
    command = [sys.executable, "-c", script, write(VISITS.write_csv())]
    assert subprocess.check_output(command, text=True) == "False\n"


def test_a_plain_file_takes_no_lock_but_clears_what_a_killed_process_left(write, tmp_path):
    script = "import geoie, sys; geoie.read(sys.argv[1]); print('filelock' in sys.modules)"
    command = [sys.executable, "-c", script, write(VISITS.write_csv())]
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    assert subprocess.check_output(command, env=env, text=True) == "False\n"
    left = write("visits", "geoie-scratch-abcd1234/stream")
    subprocess.check_output(command, env=env)
    assert not left.parent.exists()


def tar_of(name):
    content, data = io.BytesIO(), VISITS.write_csv().encode()
    with tarfile.open(fileobj=content, mode="w") as archive:
        member = tarfile.TarInfo(name)
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


def test_a_tar_archive_stays_in_its_folder(write):
    assert geoie.read(write(tar_of("./deep/v.csv"), "v.tar")).digest() == DIGEST
    with pytest.raises(geoie.GeoIEError, match="outside the destination"):
        geoie.read(write(tar_of("../v.csv"), "v.tar"))
