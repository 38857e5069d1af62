"""Downloads, against a stand-in for the Hub on this machine."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

import forecastlab
from forecastlab.errors import Unsuitable, UserError
from forecastlab.messages.models import CheckpointNotDownloaded, HubBusy
from forecastlab.models.pretrained.chronos import ChronosBolt
from tests.tiny_chronos import write_checkpoint

FRAME = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=40), "y": np.sin(np.arange(40.0))})


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        """The server's `faults` come first, one for each request."""
        content = (self.server.folder / self.path.rpartition("/")[2]).read_bytes()
        status, headers = self.server.faults.pop(0) if self.server.faults else (200, {})
        if status == 200:
            headers = {"X-Repo-Commit": "a" * 40, "ETag": hashlib.sha1(content).hexdigest()}
        else:
            content = b""
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch, hub_at):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.faults, server.waits = write_checkpoint("chronos_bolt", tmp_path / "weights"), [], []
        hub_at(server.server_port)
        monkeypatch.setattr("forecastlab.models.pretrained.hub.sleep", server.waits.append)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_busy_hub_is_asked_again_when_it_says(hub):
    hub.faults += [(503, {}), (503, {"Retry-After": "30"}), (503, {"Retry-After": "86400"}), (429, {})]
    assert ChronosBolt().file_hashes()["checkpoint"] == ChronosBolt(str(hub.folder)).file_hashes()["checkpoint"]
    assert hub.waits[:3] == [1, 30, 60] and not hub.faults  # older clients wait out a 429 themselves


def test_a_hub_that_stays_busy_is_not_called_offline(hub):
    hub.faults += [(503, {})] * 9
    with pytest.raises(Unsuitable) as raised:
        ChronosBolt().file_hashes()["checkpoint"]
    assert raised.value.reason == HubBusy("amazon/chronos-bolt-small", 503, 5) and len(hub.faults) == 4


def test_a_network_that_forbids_the_hub_skips_the_model(hub):
    hub.faults.append((403, {}))
    with pytest.raises(Unsuitable, match="HTTP 403") as raised:
        ChronosBolt().file_hashes()["checkpoint"]
    assert isinstance(raised.value.reason, CheckpointNotDownloaded) and not hub.waits


@pytest.mark.parametrize(
    ("name", "status", "code", "words"),
    [
        ("amazon/chronos-blot-small", 401, "", "Check the spelling"),
        ("amazon/chronos-blot-small", 404, "RepoNotFound", "Check the spelling"),
        ("models/of/mine", 200, "", "neither a folder nor a model"),
        ("someone/adapter", 404, "EntryNotFound", "has no config.json"),
        ("someone/gated", 403, "GatedRepo", "gated"),
    ],
)
def test_a_wrong_name_stops_a_sweep(hub, name, status, code, words):
    hub.faults += [(status, {"X-Error-Code": code})] * 9
    with pytest.raises(UserError, match=words) as raised:
        forecastlab.compare(FRAME, models=["chronos_bolt", "persistence"], settings={"model.checkpoint": name})
    assert not isinstance(raised.value, Unsuitable) and name in raised.value.cause and not hub.waits
