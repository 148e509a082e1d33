import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from models.literal import town
from safetensors.numpy import load_file

import geoie
from geoie import GeoIEError
from geoie.storage import model_file


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.geoie"
    geoie.create("ease").fit(town()).save(path)
    return path


def load_bytes(content, beside):
    path = beside.with_name("damaged.geoie")
    path.unlink(missing_ok=True)  # an earlier one may still be mapped
    path.write_bytes(content)
    return geoie.load(path)


@given(st.floats(0, 1, exclude_max=True))
def test_a_file_cut_short(saved, share):
    content = saved.read_bytes()
    with pytest.raises(GeoIEError, match="cut short"):
        load_bytes(content[: int(share * len(content))], saved)


@given(st.data())
def test_an_altered_array(saved, data):
    content = bytearray(saved.read_bytes())
    start = 8 + int.from_bytes(content[:8], "little")
    content[data.draw(st.integers(start, len(content) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    with pytest.raises(GeoIEError, match="altered"):
        load_bytes(content, saved)


@pytest.mark.parametrize(("old", "new"), [(b"ease", b"ials"), (b"<f4", b"<i4"), (b"seed", b"deed")])
def test_an_altered_manifest(saved, old, new):
    with pytest.raises(GeoIEError, match="altered"):
        load_bytes(saved.read_bytes().replace(old, new, 1), saved)


def test_another_kind_of_file(saved):
    with pytest.raises(GeoIEError, match="not a geoie model"):
        load_bytes(b"user,poi,lat,lon\n", saved)


def test_a_missing_file(tmp_path):
    with pytest.raises(GeoIEError, match="Cannot open"):
        geoie.load(tmp_path / "absent.geoie")


def test_a_file_from_a_newer_version(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT", model_file.FORMAT + 1)
        geoie.create("popular").fit(town()).save(tmp_path / "model.geoie")
    with pytest.raises(GeoIEError, match=r"newer geoie.*Upgrade"):
        geoie.load(tmp_path / "model.geoie")


def test_it_is_plain_safetensors_and_private(saved):
    arrays = model_file.read(saved)[1]
    theirs = load_file(saved)
    assert theirs.keys() == arrays.keys()
    assert all((theirs[name] == array).all() for name, array in arrays.items())
    assert os.name == "nt" or saved.stat().st_mode & 0o077 == 0


def test_training_that_diverges_leaves_the_old_file(saved, tmp_path, cli):
    town().to_frame().write_csv(tmp_path / "visits.csv")
    target = tmp_path / "model.geoie"
    target.write_bytes(saved.read_bytes())
    options = ["--model", "geo-teaser", "--set", "learning_rate=1000", "--set", "penalty=0"]
    done = cli("train", tmp_path / "visits.csv", *options, "-o", target, ok=False)
    assert "Lower the learning rate" in done.stderr
    assert target.read_bytes() == saved.read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.geoie", "visits.csv"]
