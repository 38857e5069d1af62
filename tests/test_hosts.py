"""As a guest in another program: its threads, its environment, its logging and its file system."""

import errno
import logging
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hydra.core.global_hydra import GlobalHydra

import forecastlab
from forecastlab.models.fitted import Fitted
from forecastlab.report.drawing.forecast import drawing

STEPS = np.arange(200)
FRAME = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=200), "y": 9 + np.sin(STEPS) + STEPS % 7})
QUICK = {"study.pictures": False}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.long
def test_fits_in_other_threads_equal_the_main_threads():
    def fit(seed):
        result = forecastlab.run(FRAME, "mlp", horizon=2, settings={"seed": seed, "trainer.epochs": 2} | QUICK)
        log = (result.folder / "log.txt").read_text()
        return result.forecast["mean"].tolist(), result.predict(FRAME[:-1])["mean"].tolist(), len(log.splitlines())

    expected, logger = [fit(seed) for seed in range(3)], logging.getLogger("forecastlab")
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(fit, range(3))) == expected
    assert (logger.level, logger.handlers, logger.propagate) == (logging.NOTSET, [], True)
    assert not GlobalHydra.instance().is_initialized()


def test_drawings_in_two_threads_leave_the_users_style():
    """Were they to overlap, the later would put back the earlier's style as it ended."""
    begun, first_ended = threading.Event(), threading.Event()

    def second():
        with drawing():
            begun.set()
            first_ended.wait()

    with matplotlib.rc_context({"lines.linewidth": 9}):
        thread = threading.Thread(target=second)
        with drawing():
            thread.start()
            begun.wait(0.5)
        first_ended.set()
        thread.join()
        assert matplotlib.rcParams["lines.linewidth"] == 9


GUEST = """
import os
import numpy as np, pandas as pd
before = dict(os.environ)
import forecastlab
from tinygrad import Tensor, helpers  # as a user's own network begins

frame = pd.DataFrame({"ds": range(99), "y": np.sin(np.arange(99))})
result = forecastlab.run(frame, "mlp", horizon=2, settings={"trainer.epochs": 1, "study.pictures": False})
print(result.forecast["mean"].tolist(), Tensor([1.0]).dtype, helpers.LRU.value)
assert dict(os.environ) == before and os.getenv("DEBUG") == before.get("DEBUG")
"""


@pytest.mark.long
def test_variables_that_are_meant_for_other_programs_change_nothing():
    def printed(**variables):
        return subprocess.check_output([sys.executable, "-c", GUEST], env=os.environ | variables, text=True)

    words = dict.fromkeys(("DEBUG", "TYPED", "NO_COLOR", "JIT", "TRAINING", "CCACHE", "ALIGNED", "THREADS"), "true")
    others = {"PROFILE": "dev", "IMAGE": "app:1", "DEV": "a:b:c:d", "CPU": "1", "CPU_CC": "x", "DEFAULT_FLOAT": "half"}
    plain = printed()
    assert plain.endswith(" 1\n")
    assert printed(**words, **others, TINYGRAD_LRU="2") == plain.removesuffix("1\n") + "2\n"


class Lines(logging.Handler):
    def __init__(self):
        super().__init__()
        self.levels = set()

    def emit(self, record):
        if record.name.startswith("forecastlab"):
            self.levels.add(record.levelname)


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    ("root_level", "our_level", "expected"),
    [
        ("DEBUG", "NOTSET", {"WARNING"}),
        ("WARNING", "NOTSET", {"WARNING"}),
        ("ERROR", "NOTSET", set()),
        ("WARNING", "INFO", {"INFO", "WARNING"}),
        ("WARNING", "DEBUG", {"DEBUG", "INFO", "WARNING"}),
    ],
)
@pytest.mark.parametrize("verbose", [False, True])
def test_the_users_handlers_get_what_was_asked_for(
    tmp_path, monkeypatch, caplog, root_level, our_level, expected, verbose
):
    def remarking(*arguments, fit=Fitted.fit):
        logging.getLogger("forecastlab.models").warning("a remark")
        return fit(*arguments)

    ours, on_root, on_ours = logging.getLogger("forecastlab"), Lines(), Lines()
    monkeypatch.setattr(Fitted, "fit", remarking)
    caplog.set_level(root_level)
    caplog.set_level(our_level, "forecastlab")
    monkeypatch.setattr(logging.root, "handlers", [on_root])
    monkeypatch.setattr(ours, "handlers", [on_ours])
    result = forecastlab.run(FRAME, "persistence", out=tmp_path, settings=QUICK, verbose=verbose)
    assert on_root.levels == on_ours.levels == expected
    assert (logging.root.handlers, ours.handlers) == ([on_root], [on_ours])
    assert logging.getLevelName(ours.level) == our_level and logging.getLevelName(logging.root.level) == root_level
    assert {"a remark"} < set((result.folder / "log.txt").read_text().splitlines())


@pytest.fixture
def nfs(monkeypatch):
    """As if each removed file were still open on another machine, where NFS keeps it under a name that is busy."""
    unlink, rename = os.unlink, os.rename

    def refuse_busy(path):
        if Path(path).name.startswith(".nfs"):
            raise OSError(errno.EBUSY, os.strerror(errno.EBUSY), path)

    def keeping(path, *, dir_fd=None):
        refuse_busy(path)
        if Path(path).parent.name == ".partial" and Path(path).suffix == ".safetensors":
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE), path)
        if Path(path).suffix not in (".txt", ".safetensors"):
            return unlink(path, dir_fd=dir_fd)
        return rename(path, Path(path).with_name(f".nfs{os.urandom(12).hex()}"), src_dir_fd=dir_fd, dst_dir_fd=dir_fd)

    monkeypatch.setattr(os, "unlink", keeping)
    monkeypatch.setattr(os, "rename", lambda old, new, **options: refuse_busy(old) or rename(old, new, **options))
    return monkeypatch


def test_a_run_stays_finished_where_its_leftovers_cannot_be_removed(tmp_path, nfs):
    def run(**settings):
        return forecastlab.run(FRAME, "persistence", out=tmp_path, settings=QUICK | settings)

    folder = run().folder
    (folder / "notes.md").write_text("mine")
    (tmp_path / ".partial" / folder.name).mkdir()  # as a kill leaves it
    (tmp_path / ".partial" / folder.name / "log.txt").touch()
    for _ in range(2):
        assert run(force=True, refit=True).folder == folder
    assert len(forecastlab.load(tmp_path).forecast) and (folder / "notes.md").read_text() == "mine"
    assert list(tmp_path.rglob(".nfs*")) and not list(folder.rglob(".nfs*"))

    nfs.undo()
    run(force=True)
    assert not list(tmp_path.rglob(".discarded-*"))


def test_a_users_file_that_cannot_be_moved_is_kept_and_moved_later(tmp_path, monkeypatch, caplog):
    def run(**settings):
        return forecastlab.run(FRAME, "persistence", out=tmp_path, settings=QUICK | settings)

    def refusing(old, new, rename=os.rename):
        if Path(old).name == "notes.md":
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE), old)
        rename(old, new)

    notes = run().folder / "notes.md"
    notes.write_text("mine")
    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", refusing)
        assert len(run(force=True).forecast) and "still in" in caplog.text
    run()
    assert notes.read_text() == "mine"
