"""Named data: the local folder, and downloads from a server on loopback."""

import gzip
import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import platformdirs
import pytest

from embzoo.errors import DataError
from embzoo.io import downloads as downloading
from embzoo.io.downloads import NamedFile

CONTENT = b"one two three\n" * 100
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture(autouse=True)
def downloads(tmp_path, monkeypatch):
    monkeypatch.delenv("EMBZOO_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *_, **__: tmp_path / "downloads")
    return tmp_path / "downloads"


@pytest.fixture
def served(tmp_path):
    folder = tmp_path / "served"
    folder.mkdir()
    (folder / "plain.txt").write_bytes(CONTENT)
    (folder / "packed.gz").write_bytes(gzip.compress(CONTENT))
    with zipfile.ZipFile(folder / "words.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("words", CONTENT)
    (folder / "changed.txt").write_bytes(CONTENT + b"four")
    (folder / "cut.gz").write_bytes(gzip.compress(CONTENT)[:-12])
    (folder / "page.zip").write_bytes(b"<html>Moved</html>")
    return folder


@pytest.fixture
def address(served):
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.mark.parametrize("published", ["plain.txt", "packed.gz", "words.zip"])
@pytest.mark.parametrize("digest", [SHA256, f"md5:{hashlib.md5(CONTENT).hexdigest()}"])
def test_a_download_is_unpacked_checked_and_kept(served, address, published, digest):
    named = NamedFile("words", address + published, digest)
    assert named.fetch().read_bytes() == CONTENT
    named.fetch().write_bytes(b"damaged")
    assert named.fetch().read_bytes() == CONTENT
    (served / published).unlink()
    assert named.fetch().read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("published", "cause"),
    [
        ("changed.txt", "hash"),
        ("cut.gz", "damaged"),
        ("page.zip", "damaged"),
        ("none", "404"),
    ],
)
def test_a_bad_download_leaves_nothing(address, downloads, published, cause):
    with pytest.raises(DataError, match=f"{cause}.*EMBZOO_DATA"):
        NamedFile("words", address + published, SHA256).fetch()
    assert not list(downloads.iterdir())


def test_the_local_folder_comes_first(served, address, monkeypatch):
    monkeypatch.setenv("EMBZOO_DATA", str(served.parent))
    missing = address + "none"
    assert NamedFile("packed", missing, SHA256).fetch() == served / "packed.gz"
    assert NamedFile("words", missing, SHA256).fetch().read_bytes() == CONTENT
    with pytest.raises(DataError, match="hash differs"):
        NamedFile("changed.txt", missing, SHA256).fetch()
    with pytest.raises(DataError, match="cut short"):
        NamedFile("cut", missing, SHA256).fetch()


def test_a_busy_server_is_asked_again(address, monkeypatch, capsys):
    statuses, serve = [429, 503] + [503] * 5, SimpleHTTPRequestHandler.do_GET

    def busy(handler):
        handler.send_error(statuses.pop()) if statuses else serve(handler)

    monkeypatch.setattr(SimpleHTTPRequestHandler, "do_GET", busy)
    monkeypatch.setattr(downloading, "_BACKOFF_SECONDS", 0)
    monkeypatch.setattr(downloading, "_SECONDS_BETWEEN_REPORTS", -1)
    named = NamedFile("words", address + "plain.txt", SHA256)
    with pytest.raises(DataError, match="answered 503"):
        named.fetch()
    assert named.fetch().read_bytes() == CONTENT
    assert "Downloaded 0 MB of words" in capsys.readouterr().err
