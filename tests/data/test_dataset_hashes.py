import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import geoie
from geoie.data.datasets import DATASETS, fetch
from geoie.data.reading import unpacking

ARCHIVE = gzip.compress(b"1\t2012-04-03T18:00:07Z\t1.5\t103.5\t22\n")
SHA256 = hashlib.sha256(ARCHIVE).hexdigest()


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(ARCHIVE)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def url():
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://user:secret@127.0.0.1:{server.server_port}/archive"
        server.shutdown()


@pytest.mark.parametrize("name", ["gowalla", "tsmc2014"])
def test_an_archive_with_another_hash_is_refused(cli, url, tmp_path, name):
    done = cli("datasets", name, "--cache", tmp_path, "--url", url, ok=False)
    cause, fix = done.stderr.splitlines()
    assert DATASETS[name].sha256 in cause
    assert "--sha256" in fix
    assert not list(tmp_path.iterdir())


def test_a_given_hash_replaces_the_known_one(cli, url, tmp_path):
    done = cli("datasets", "gowalla", "--cache", tmp_path, "--url", url, "--sha256", SHA256.upper())
    assert geoie.read(done.stdout.strip()).catalogue.ids.to_list() == ["22"]
    assert "secret" not in done.stderr


@pytest.mark.parametrize(
    ("sha256", "message"), [("0" * 64, "does not have"), ("md5:1", "64 hex"), ("", "64 hex")]
)
def test_a_wrong_hash_is_refused_where_none_is_known(url, tmp_path, sha256, message):
    with pytest.raises(geoie.GeoIEError, match=message):
        fetch("brightkite", tmp_path, url, sha256)


@pytest.mark.parametrize("address", ["archive.gz", "http://", "http://[::1"])
def test_a_malformed_address_is_not_blamed_on_the_hash(tmp_path, address):
    with pytest.raises(geoie.GeoIEError, match="Cannot download"):
        fetch("gowalla", tmp_path, address)


def test_an_oversized_download_is_stopped(url, tmp_path, monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_UNPACKED_BYTES", 10)
    with pytest.raises(geoie.GeoIEError, match="is over"):
        fetch("gowalla", tmp_path, url)
    assert not list(tmp_path.iterdir())
