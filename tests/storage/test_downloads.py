import concurrent.futures
import hashlib
import http.server
import threading

import pytest

from smd_jax.base.errors import InputError
from smd_jax.storage import downloads
from smd_jax.storage.cache import cache_dir
from smd_jax.storage.downloads import Remote, fetch

CONTENT = b"a line of a data set\n" * 10_000


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        if self.path == "/silent":
            self.server.finished.wait(5)
            return
        body = b"<html>Please sign in</html>" if self.path == "/wrong" else CONTENT
        self.send_response(404 if self.path == "/absent" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:1000] if self.path == "/cut" else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("SMD_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.finished = 0, threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.finished.set()
        server.shutdown()


def remote(server, route="whole", algorithm="sha256"):
    checksum = f"{algorithm}:{hashlib.new(algorithm, CONTENT).hexdigest()}"
    return Remote("set/file.tsv", f"http://127.0.0.1:{server.server_port}/{route}", checksum)


@pytest.mark.parametrize("algorithm", ["sha256", "md5"])
def test_callers_share_one_download(server, tmp_path, caplog, algorithm):
    caplog.set_level("INFO")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        [path] = set(pool.map(fetch, [remote(server, algorithm=algorithm)] * 3))
    assert path == tmp_path / "cache/set/file.tsv"
    assert (path.read_bytes(), server.requests) == (CONTENT, 1)


def test_the_data_folder_comes_first(server, tmp_path, monkeypatch, caplog):
    fetch(remote(server))
    (brought := tmp_path / "set/file.tsv").parent.mkdir()
    brought.write_bytes(CONTENT)
    monkeypatch.setenv("SMD_DATA_DIR", str(tmp_path))
    assert (fetch(remote(server)), caplog.messages) == (brought, [])
    brought.write_bytes(b"edited")
    assert fetch(remote(server)) == brought
    assert "differs from the published file" in caplog.text


def test_a_damaged_copy_in_the_cache_is_replaced(server):
    fetch(remote(server)).write_bytes(CONTENT[:50])
    assert fetch(remote(server)).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("route", "cause"),
    [("absent", "404"), ("wrong", "checksum"), ("cut", "cut|checksum"), ("silent", "in time")],
)
def test_a_failed_download_leaves_nothing_and_says_how_to_go_on(server, monkeypatch, route, cause):
    if route == "silent":
        monkeypatch.setattr(downloads, "_TIMEOUT_SECONDS", 0.1)
    with pytest.raises(InputError, match=rf"{route}: .*({cause}).*SMD_DATA_DIR.* Or rest\.$"):
        fetch(remote(server, route), advice="Or rest.")
    assert not list(cache_dir().rglob("*.tsv"))


def test_the_default_cache_is_the_users(monkeypatch):
    monkeypatch.delenv("SMD_CACHE_DIR")
    assert cache_dir().is_absolute()
    assert "smd-jax" in cache_dir().parts


def test_a_large_file_is_checked_once_and_again_when_it_changes(server, monkeypatch):
    monkeypatch.setattr(downloads, "_RECHECKED_BYTES", 10)
    (brought := cache_dir() / "set/file.tsv").parent.mkdir(parents=True)
    brought.write_bytes(CONTENT[:-1])
    with pytest.raises(InputError, match="is cut or is another file"):
        fetch(remote(server, "absent"))
    brought.write_bytes(CONTENT)
    assert fetch(remote(server, "absent")) == brought
    with monkeypatch.context() as patch:
        patch.setattr(downloads, "_matches", None)
        assert fetch(remote(server, "absent")) == brought
    brought.write_bytes(CONTENT[:-2])
    assert fetch(remote(server)).read_bytes() == CONTENT
