import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecastlab.cli.config import Composer
from forecastlab.core.run import make_run
from forecastlab.core.spec import RunSpec
from forecastlab.data.panel import Panel
from forecastlab.runs.files import Damaged, read_arrays, read_json, write_arrays, write_json
from forecastlab.runs.folder_store import FolderStore
from forecastlab.runs.identity import run_name
from forecastlab.support.files import atomically

MADE = make_run(RunSpec.of(Composer().settings(["model=zero"]), Panel(np.zeros((20, 1)), ("a",))))
RUN = MADE.name


def write_run(store, text, status="finished"):
    with store.claim(RUN):
        store.save(replace(MADE, command=text, status=status))


@pytest.mark.parametrize("killed_at", [0, 1])
def test_a_kill_at_either_rename_leaves_the_earlier_run(tmp_path, monkeypatch, killed_at):
    store, rename, calls = FolderStore(tmp_path), Path.rename, iter(range(9))
    write_run(store, "earlier")

    def dying(path, target):
        if next(calls) == killed_at:
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", dying)
    with pytest.raises(KeyboardInterrupt):
        write_run(store, "later")
    with store.claim(RUN):
        assert store.finished(RUN).command == "earlier"
    assert store.run_folders() == [tmp_path / RUN]


def test_what_a_killed_job_left_is_not_in_the_next_try(tmp_path):
    store = FolderStore(tmp_path)
    write_run(store, "whole")
    (tmp_path / RUN / "stale").touch()
    shutil.move(tmp_path / RUN, tmp_path / ".partial" / RUN)
    assert store.is_claimed(RUN) and not store.finished(RUN) and not store.run_folders()
    write_run(store, "again")
    assert store.finished(RUN).command == "again" and not (tmp_path / RUN / "stale").exists()


def test_a_checkpoint_stays_until_its_run_has_finished(tmp_path):
    store = FolderStore(tmp_path)
    write_run(store, "", "failed")
    store.checkpoint(RUN).touch()
    write_run(store, "", "failed")
    assert store.checkpoint(RUN).exists()
    write_run(store, "")
    assert not store.checkpoint(RUN).exists()


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(RuntimeError), atomically(tmp_path / "a.csv") as scratch:
        scratch.write_text("half")
        raise RuntimeError
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.csv": "old"}


@given(kept=st.floats(0, 1, exclude_max=True))
def test_a_file_cut_anywhere_is_damaged(tmp_path, kept):
    write_arrays(tmp_path / "a.safetensors", {"x": np.arange(40.0).reshape(8, 5).T})
    write_json(tmp_path / "a.json", {"name": "é"})
    assert read_arrays(tmp_path / "a.safetensors")["x"][1, 0] == 1
    for path, read in ((tmp_path / "a.safetensors", read_arrays), (tmp_path / "a.json", read_json)):
        whole = path.read_bytes()
        path.write_bytes(whole[: int(kept * len(whole))])
        with pytest.raises(Damaged, match=path.name):
            read(path)


@given(st.text(max_size=300))
def test_any_model_name_makes_one_visible_folder(model):
    name = run_name(model, 0, "0123456789abcdef")
    assert Path(name).name == name and not name.startswith(".") and len(name.encode()) <= 230
