"""A run is reused only with the code that made it, and runs of different code are never averaged."""

import importlib
import os
import py_compile
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import forecastlab
from forecastlab.support import code
from tests.helpers import report_tables, single_run, sweep

MODEL = """
import importlib, pkgutil
from dataclasses import dataclass, field
import numpy as np
from forecastlab import Forecast, Solved, State

@dataclass(frozen=True)
class Level(Solved):
    by_name: str = ""
    nested: dict = field(default_factory=dict)
    deterministic = False

    def learn(self, panel, task, context):
        with open("fits.txt", "a") as fits:
            fits.write("fit ")
        level = importlib.import_module(self.by_name).level() if self.by_name else {level}
        level = pkgutil.resolve_name(self.nested["_target_"])() if self.nested else level
        return State(facts=dict(level=level))

    def predict(self, state, panel, task, origins):
        return Forecast(np.full((len(origins), task.horizon, panel.series), float(state.facts["level"])))
"""
FRAME = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=200), "y": 0.0})  # so the RMSE is the level
KEYS = ("data=table", "data.path=data.csv", "out=study", "model=level")


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    FRAME.to_csv("data.csv", index=False)
    write("conf/model/level.yaml", "_target_: lab_model.Level\nname: level\nby_name: ''\nnested: {}\n")
    write_model(1)
    write_part(1)
    restart()
    yield
    forget_modules()


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    importlib.invalidate_caches()


def write_model(level):
    write("lab_model.py", MODEL.format(level=level))


def write_part(level):
    write("lab_parts/part.py", f"def level():\n    return {level}\n")


def forget_modules():
    for name in [name for name in sys.modules if name.startswith("lab_")]:
        del sys.modules[name]


def restart():
    """As a new process would start: the user's modules are not loaded, and nothing is known of them."""
    forget_modules()
    for memory in (code._MODULES.known, code._MODULES.first_seen_after):
        for name in [name for name in memory if name.startswith("lab_")]:
            del memory[name]


def rmse(*arguments):
    sweep(*KEYS, *arguments, config_dir="conf")
    return report_tables(Path("study")).tables["leaderboard"].test_rmse.tolist()


def fits():
    return Path("fits.txt").read_text().count("fit")


def test_seeds_of_old_and_new_code_are_not_averaged():
    assert rmse("seed=0,1,2") == [1]
    write_model(100)
    restart()
    assert rmse("seed=0,1") == [100]
    left_out = pd.read_csv("study/report/left_out.csv").set_index("seed").status
    assert left_out.to_dict() == {0: "superseded", 1: "superseded", 2: "other code"}
    write_model(1)
    restart()
    assert rmse("seed=0,1,2") == [1] and fits() == 5  # the first runs were kept, and serve again


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("way", ["model.by_name=lab_parts.part", "+model.nested._target_=lab_parts.part.level"])
def test_an_edit_to_a_module_that_is_loaded_during_the_fit_repeats_the_run(way):
    assert rmse(way, "seed=0,1") == [1]
    write("lab_unused.py", "")
    restart()
    assert rmse(way, "seed=0,1") == [1] and fits() == 2
    write_part(100)
    restart()
    assert rmse(way, "seed=0,1") == [100] and fits() == 4


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("runs_before_the_edit", [False, True])
def test_a_file_that_is_edited_but_not_reloaded_does_not_lend_its_hash(runs_before_the_edit):
    def level(module):
        return forecastlab.run(FRAME, module.Level(), out="kept").forecast["mean"][0]

    code.note_loaded_modules()
    module = importlib.import_module("lab_model")
    assert not runs_before_the_edit or level(module) == 1
    write_model(100)
    assert level(module) == 1
    assert level(importlib.reload(module)) == 100
    restart()
    assert level(importlib.import_module("lab_model")) == 100


def test_bytecode_that_python_mistakes_for_current_does_not_lend_the_files_hash():
    second = int(time.time()) - 5
    os.utime("lab_model.py", (second + 0.1,) * 2)
    os.utime(py_compile.compile("lab_model.py"), (second + 0.2,) * 2)
    write_model(7)
    os.utime("lab_model.py", (second + 0.3,) * 2)
    assert rmse() == [1]
    shutil.rmtree("__pycache__")
    restart()
    assert rmse() == [7]


def test_a_class_of_a_notebook_is_never_taken_for_an_earlier_one(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", notebook := type(sys)("__main__"))
    for level in (1, 100):
        exec(MODEL.format(level=level), vars(notebook))
        assert forecastlab.run(FRAME, notebook.Level(), out="kept").forecast["mean"][0] == level


@pytest.mark.long
@pytest.mark.slow
def test_a_script_reuses_its_run_until_it_or_its_module_is_edited():
    script = (
        "import lab_model, pandas, forecastlab as f; f.run(pandas.read_csv('data.csv'), lab_model.Level(), out='o')"
    )
    for level, expected in ((1, 1), (1, 1), (2, 2)):
        write_model(level)
        time.sleep(0.05)  # a process's start is known to a hundredth of a second
        subprocess.run([sys.executable, "-B", "-c", script], check=True, capture_output=True)
        assert fits() == expected


def test_any_file_of_ours_is_in_the_hash(tmp_path, monkeypatch):
    copy = shutil.copytree(forecastlab.__path__[0], tmp_path / "copy", ignore=shutil.ignore_patterns("*.pyc"))
    monkeypatch.setattr(code, "_PACKAGE", copy)
    monkeypatch.setattr(code, "_IMPORTED_AT", np.inf)
    files = [copy / "evaluation/reconciliation.py", next(copy.rglob("*.c")), next(copy.rglob("*.h"))]
    hashes = [code.our_hash(-1), code.our_hash(-2)]
    for command, file in enumerate(files):
        file.write_bytes(file.read_bytes() + b"\n")
        hashes.append(code.our_hash(command))
    assert hashes[0] == hashes[1] and len(set(hashes)) == 1 + len(files)


@pytest.mark.long
def test_another_hash_of_ours_repeats_a_run(monkeypatch):
    rmse()
    monkeypatch.setattr("forecastlab.core.spec.our_hash", lambda _: "another")
    assert rmse("seed=1") == [1] and pd.read_csv("study/report/left_out.csv").status.tolist() == ["other code"]
    assert rmse() == [1] and fits() == 3


def test_a_module_that_is_patched_in_place_after_an_edit_repeats_the_run():
    code.note_loaded_modules()
    module = importlib.import_module("lab_model")
    for level in (1, 100, 7):
        write_model(level)
        exec(MODEL.format(level=level), vars(module))  # as IPython's autoreload leaves it
        assert forecastlab.run(FRAME, module.Level(), out="kept").forecast["mean"][0] == level


@pytest.mark.long
def test_code_that_was_restored_stays_the_newest_after_another_command():
    for level in (1, 100, 1):
        write_model(level)
        restart()
        rmse()
    assert sorted(rmse("model=zero")) == [0, 1]


@pytest.mark.long
def test_an_ensemble_of_a_model_that_was_edited_is_left_out_and_warns_where_it_forecasts():
    FRAME.assign(y=1.0).to_csv("data.csv", index=False)
    (first,) = sweep(*KEYS, "sweep=compare", "model=level,zero", "seed=0", config_dir="conf")
    write_model(2)
    restart()
    (second,) = sweep(*KEYS, "sweep=compare", "seed=0", config_dir="conf")
    assert first.winner.model == "ensemble" != second.winner.model
    with pytest.warns(UserWarning, match="lab_model has changed"):
        forecastlab.load(first.winner.first.folder).predict(FRAME)


def test_a_file_dated_in_the_future_is_still_known():
    os.utime("lab_model.py", (time.time() + 600,) * 2)
    for _ in range(2):
        restart()
        rmse()
    assert fits() == 1


PARTS = """
from tinygrad.nn.optim import SGD

def optimizer(params, lr):
    return SGD(params, lr * {factor})

def schedule(step, steps, start):
    return start * {factor}

def cost(actual, forecast):
    return abs(actual - forecast.mean) * {factor}
"""


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    "keys",
    [
        ["optimizer._target_=lab_training.optimizer"],
        ["trainer.schedule={_target_:lab_training.schedule,start:0.5}"],
        ["task.metrics=[lab_training.cost]", "task.metric=cost"],
    ],
)
def test_an_edit_to_an_optimizer_a_schedule_or_a_metric_repeats_the_run(keys):
    FRAME.assign(y=np.arange(200) % 7).to_csv("data.csv", index=False)

    def run(factor):
        write("lab_training.py", PARTS.format(factor=factor))
        restart()
        return single_run(*KEYS[:3], "model=mlp", "trainer.epochs=1", *keys)

    first, again, edited = run(1), run(1), run(0.25)
    assert again.finished_at == first.finished_at
    assert edited.score("test") != first.score("test")
