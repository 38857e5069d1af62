import hashlib
import logging
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pooch
import pytest

from forecastlab.data.datasets import download
from forecastlab.data.datasets.download import public_file
from forecastlab.errors import UserError

CHECKSUM = hashlib.sha256(b"published").hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests += 1
        server.before_reply()
        if server.silent:
            server.test_ended.wait(10)
        elif server.content is None:
            self.send_error(404)
        else:
            self.send_response(200)
            self.send_header("Content-Length", str(len(b"published")))
            self.end_headers()
            self.wfile.write(server.content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/a.csv"
        server.content = b"published"
        server.requests = 0
        server.silent = False
        server.before_reply = lambda: None
        server.test_ended = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.test_ended.set()
        server.shutdown()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FORECASTLAB_DATA", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_file_is_fetched_once_and_checked_each_time(server, cache):
    assert public_file("a.csv", server.url, CHECKSUM).read_bytes() == b"published"
    assert list(cache.iterdir()) == [public_file("a.csv", server.url, CHECKSUM)]
    (cache / "a.csv").write_bytes(b"edited")
    with pytest.raises(UserError, match="not the published file"):
        public_file("a.csv", server.url, CHECKSUM)
    assert ((cache / "a.csv").read_bytes(), server.requests) == (b"edited", 1)


def test_a_file_saved_during_the_download_is_kept(server, cache):
    server.before_reply = lambda: (cache / "a.csv").write_bytes(b"edited")
    with pytest.raises(UserError, match="not the published file"):
        public_file("a.csv", server.url, CHECKSUM)
    assert [file.read_bytes() for file in cache.iterdir()] == [b"edited"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "could not be downloaded"), (b"publ", "could not be downloaded"), (b"different", "wrong SHA-256")],
)
def test_a_failed_download_leaves_nothing_and_says_where_the_file_goes(server, cache, content, cause):
    server.content = content
    with pytest.raises(UserError, match=f"(?s){cause}.*FORECASTLAB_DATA"):
        public_file("a.csv", server.url, CHECKSUM)
    assert not cache.exists()


def test_a_silent_server_times_out(server, cache, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.1)
    server.silent = True
    with pytest.raises(UserError, match="timed out"):
        public_file("a.csv", server.url, CHECKSUM)


def test_pooch_logs_nothing_and_can_log_afterwards(server, cache, caplog, monkeypatch):
    monkeypatch.setattr(pooch.get_logger(), "handlers", [caplog.handler])
    public_file("a.csv", server.url, CHECKSUM)
    pooch.get_logger().log(logging.INFO, "afterwards")
    assert [record.message for record in caplog.records if record.name == "pooch"] == ["afterwards"]


def test_a_download_has_the_permissions_of_any_new_file(server, cache):
    path = public_file("a.csv", server.url, CHECKSUM)
    (cache / "other").touch()
    assert path.stat().st_mode == (cache / "other").stat().st_mode


def test_a_file_that_is_there_does_not_import_pooch(server, cache):
    public_file("a.csv", server.url, CHECKSUM)
    script = (
        "import sys; from forecastlab.data.datasets.download import public_file; "
        f"public_file('a.csv', {server.url!r}, {CHECKSUM!r}); assert 'pooch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
