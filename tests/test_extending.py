"""The models in docs/extending.md, taken from the page itself."""

import importlib
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import forecastlab

PAGE = (Path(__file__).parents[1] / "docs" / "extending.md").read_text()
DAYS = np.arange(200)


@pytest.fixture
def documented(tmp_path, monkeypatch):
    (tmp_path / "documented_models.py").write_text(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1])
    monkeypatch.syspath_prepend(tmp_path)
    return importlib.import_module("documented_models")


def frame(values):
    return pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=len(values)), "y": values})


def test_drift_continues_a_line(documented):
    result = forecastlab.run(frame(5.0 + 2 * DAYS), documented.Drift(), horizon=3)
    np.testing.assert_allclose(result.forecast["mean"], [405, 407, 409])


def test_a_network_of_tinygrads_own_layers_learns_and_is_saved(documented):
    weekly = frame(10.0 + DAYS % 7)
    result = forecastlab.run(weekly, documented.Small(), horizon=3, settings={"optimizer.lr": 0.02})
    np.testing.assert_allclose(result.forecast["mean"], 10 + np.arange(200, 203) % 7, atol=0.3)
    np.testing.assert_allclose(result.predict(weekly)["mean"], result.forecast["mean"], rtol=1e-6)
