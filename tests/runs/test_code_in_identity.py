"""Which edits to the package make which runs stale. Each is made in a copy of the source."""

import importlib
import shutil
from pathlib import Path

import pytest

import forecastlab
from forecastlab.support import code_digest as digests
from forecastlab.support.targets import BUILT_IN
from forecastlab.support.user_code import users_files

MODELS = {name: path.rpartition(".") for name, path in BUILT_IN.items() if path.startswith("forecastlab.models.")}
NETWORKS = {
    "mlp",
    "lstm",
    "diffusion",
    "attentive",
    "transformer",
    "seasonal_mixer",
    "dense",
    "patchtst",
    "graph_wavenet",
}


def forget():
    for function in vars(digests).values():
        if hasattr(function, "cache_clear"):
            function.cache_clear()


def code_of_each_model():
    forget()
    procedure = digests.code_digest("forecastlab.workflows.experiment")
    return {name: (procedure, digests.code_digest(module, kind)) for name, (module, _, kind) in MODELS.items()}


@pytest.fixture(scope="module")
def before():
    return code_of_each_model()


@pytest.fixture
def stale_after(before, tmp_path, monkeypatch):
    copy = shutil.copytree(forecastlab.__path__[0], tmp_path / "forecastlab", ignore=shutil.ignore_patterns("*.pyc"))
    monkeypatch.setattr(digests, "_PACKAGE", Path(copy))

    def edit(file, old, new):
        text = (copy / file).read_text("utf-8")
        assert old in text
        (copy / file).write_text(text.replace(old, new, 1), "utf-8")
        return {name for name, code in code_of_each_model().items() if code != before[name]}

    yield edit
    forget()


@pytest.mark.parametrize(
    ("file", "old", "new", "stale"),
    [
        ("models/local/arima.py", "_FEWEST_FOR_TEST = 8", "_FEWEST_FOR_TEST = 9", {"arima"}),
        # Any run may forecast its totals, or the gap of a late series, with ets.
        ("models/local/ets.py", "_KEPT_FORMS = 3", "_KEPT_FORMS = 2", set(MODELS)),
        ("models/local/baselines.py", "np.zeros((len(origins)", "np.ones((len(origins)", {"zero"}),
        (
            "models/local/baselines.py",
            "panel.filled[origins - 1, None], task",
            "panel.target[origins - 1, None], task",
            {"persistence"},
        ),
        ("nn/networks/perceptron.py", "256", "255", {"mlp"}),
        ("kernels/recurrent/diffusion.h", "\n", "\n#define EDITED 1\n", {"diffusion"}),
        ("kernels/launching/vector.h", "\n", "\n#define EDITED 1\n", NETWORKS | {"chronos_bolt", "chronos2"}),
        ("features/profiles.py", "0.97", "0.96", {"seasonal_mixer", "dense"}),
        ("models/training/loop.py", "_FINAL_RATE = 0.02", "_FINAL_RATE = 0.03", NETWORKS),
        ("evaluation/calibrator.py", "_UPDATES = 8", "_UPDATES = 9", set(MODELS)),
        ("data/forecast.py", "0.0, -np.inf", "1.0, -np.inf", set(MODELS)),
        ("models/fitted.py", "import numpy as np", "import cupy as np", set(MODELS)),
    ],
)
def test_an_edit_that_can_change_a_result_stales_the_models_that_reach_it(stale_after, file, old, new, stale):
    assert stale_after(file, old, new) == stale


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("messages/models.py", "could not be fitted", "were not fitted"),
        ("models/fitted.py", "are not finite numbers", "are infinite"),
        ("models/training/resuming.py", "Resuming after epoch", "Going on from epoch"),
        ("workflows/experiment.py", "made unless it is there", "made once"),
        ("evaluation/calibrator.py", "class Calibrator:", "# A remark.\n\n\nclass Calibrator:"),
        ("kernels/launching/vector.h", "\n", "\n// A remark.\n"),
        ("report/drawing/forecast.py", "dpi=100", "dpi=120"),
        ("data/table/assemble/grid.py", "0.75", "0.8"),  # the data's content is hashed instead
        ("selection/ranking.py", '"ets", ', ""),
    ],
)
def test_wording_drawing_and_reading_stale_nothing(stale_after, file, old, new):
    assert stale_after(file, old, new) == set()


USERS_FILES = {
    "lab/__init__.py": "",
    "lab/model.py": "import forecastlab, numpy, lab_tools\nfrom . import blocks\n\n"
    "class Mine(forecastlab.Network):\n    def build(self):\n        from lab_late.deep.part import SIZE\n",
    "lab/blocks.py": "from lab import model\nfrom .widths import WIDTH\n",
    "lab/widths.py": "import importlib\nWIDTH = importlib.import_module('lab_named')\n",
    "lab_tools.py": "try:\n    import lab_absent\nexcept ImportError:\n    pass\n",
    "lab_named.py": "",
    "lab_late/deep/part.py": "raise RuntimeError('a hash must import nothing')\n",
    "lab/unused.py": "",
}


def test_a_users_model_is_stale_after_an_edit_to_any_module_that_it_reaches(tmp_path, monkeypatch):
    for name, text in USERS_FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    kind = importlib.import_module("lab.model").Mine
    for name, text in USERS_FILES.items():
        earlier = digests.class_digest(kind)
        (tmp_path / name).write_text(text + "EDITED = 1\n")
        assert (digests.class_digest(kind) != earlier) == (name != "lab/unused.py"), name
    assert len(users_files(tmp_path / "lab/model.py", "lab")) == len(USERS_FILES) - 1  # and none of NumPy's
