import json
import shutil
import socketserver
import threading

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file, save_file

import forecastlab
from forecastlab.core.spec import RunSpec
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable, UserError
from forecastlab.models.base import Context
from forecastlab.models.pretrained.chronos import Chronos2, ChronosBolt
from tests.tiny_chronos import write_checkpoint

PANEL, TASK = Panel(np.sin(np.arange(40.0))[:, None], ("a",)), Task(4, 2, 1, 28, 32, 40)
FRAME = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=40), "y": PANEL.target[:, 0]})


@pytest.fixture
def folder(tmp_path):
    return write_checkpoint("chronos_bolt", tmp_path / "weights")


@pytest.fixture
def offline(monkeypatch, tmp_path):
    """Gives the Hub's cache, which is empty."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path / "hub"


def cache_as_latest(hub, commit, seed):
    model = hub / "models--amazon--chronos-bolt-small"
    write_checkpoint("chronos_bolt", model / "snapshots" / commit, seed)
    (model / "refs").mkdir(exist_ok=True)
    (model / "refs" / "main").write_text(commit)


def test_identity_follows_the_content_and_not_the_place(folder, tmp_path, settings, offline):
    def identity(checkpoint):
        return RunSpec.of(settings("model=chronos_bolt", f"model.checkpoint='{checkpoint}'"), PANEL).identity

    first = identity(folder)
    cache_as_latest(offline, "a" * 40, seed=0)
    assert identity(shutil.copytree(folder, tmp_path / "copy")) == first == identity("amazon/chronos-bolt-small")
    assert identity(write_checkpoint("chronos_bolt", folder, seed=1)) != first


def test_a_run_refers_to_its_weights_and_notices_a_change(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = ChronosBolt("weights")
    state = model.fit(PANEL, TASK, Context()).state
    monkeypatch.chdir(folder)
    assert not state.arrays and model.load(state, PANEL, TASK, Context()).state is state
    write_checkpoint("chronos_bolt", folder, seed=1)
    with pytest.raises(UserError, match="not those that the run was made with"):
        model.load(state, PANEL, TASK, Context())


def test_a_run_keeps_its_revision_when_the_hub_moves_on(offline):
    cache_as_latest(offline, "a" * 40, seed=0)
    state = ChronosBolt().fit(PANEL, TASK, Context()).state
    cache_as_latest(offline, "b" * 40, seed=1)
    loaded = ChronosBolt().load(state, PANEL, TASK, Context())
    assert loaded.network.checkpoint.digest == state.facts["digest"] != ChronosBolt().file_hashes()["checkpoint"]


def test_offline_says_in_two_lines_what_to_fetch(offline):
    with pytest.raises(Unsuitable) as raised:
        forecastlab.run(FRAME, "chronos2")
    cause, remedy = str(raised.value).splitlines()
    assert "amazon/chronos-2" in cause and "hf download amazon/chronos-2" in remedy and "model.checkpoint" in remedy


@pytest.mark.filterwarnings("ignore:The history is short")
def test_a_sweep_skips_it_offline_and_goes_on(offline, capsys):
    compared = forecastlab.compare(FRAME, models=["chronos_bolt", "persistence"], verbose=True)
    assert compared.leaderboard.model.tolist() == ["persistence"]
    assert "Skipped chronos_bolt: amazon/chronos-bolt-small" in "".join(capsys.readouterr())


def test_a_dead_connection_is_tried_once(hub_at):
    attempts = []
    with socketserver.TCPServer(("127.0.0.1", 0), lambda *request: attempts.append(request)) as server:
        hub_at(server.server_address[1])
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with pytest.raises(Unsuitable, match="could not be downloaded"):
            Chronos2().file_hashes()["checkpoint"]
        server.shutdown()
    assert len(attempts) == 1


def edited(**changes):
    def edit(folder):
        file = folder / "config.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | changes))

    return edit


def with_unmerged_lora(folder):
    file = folder / "model.safetensors"
    save_file(load_file(file) | {"encoder.block.0.layer.0.SelfAttention.q.lora_A.weight": np.ones((2, 8))}, file)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (shutil.rmtree, "not a folder that holds"),
        (lambda folder: (folder / "config.json").write_text("<html>"), "not JSON"),
        (lambda folder: (folder / "model.safetensors").write_text("version https"), "damaged"),
        (lambda folder: (folder / "adapter_config.json").write_text("{}"), "LoRA adapter"),
        (with_unmerged_lora, "LoRA adapter"),
        (edited(feed_forward_proj="gated-gelu"), "not supported at feed_forward_proj"),
        (edited(d_ff=25), "does not fit"),
        (edited(num_layers=3), "does not fit"),
    ],
)
def test_a_bad_folder_is_named(folder, spoil, words):
    spoil(folder)
    with pytest.raises(UserError, match=words):
        ChronosBolt(str(folder)).fit(PANEL, TASK, Context()).forecast(PANEL, np.array([40]))


def test_the_other_family_is_refused(folder):
    with pytest.raises(UserError, match="another kind of model"):
        Chronos2(str(folder)).file_hashes()["checkpoint"]
