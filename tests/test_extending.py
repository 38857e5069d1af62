"""The code in the pages on models and networks of one's own, taken from the pages themselves."""

import importlib
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import forecastlab
from tests.models.test_heads import Gaussian

PAGES = "".join(
    (Path(__file__).parents[1] / "docs" / name).read_text()
    for name in ("extending.md", "networks.md", "network-reference.md")
)
DAYS = np.arange(200)


@pytest.fixture
def documented(tmp_path, monkeypatch):
    (tmp_path / "documented_models.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", PAGES, re.DOTALL)))
    monkeypatch.syspath_prepend(tmp_path)
    return importlib.import_module("documented_models")


def frame(values):
    return pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=len(values)), "y": values})


def test_drift_continues_a_line(documented):
    result = forecastlab.run(frame(5.0 + 2 * DAYS), documented.Drift(), horizon=3)
    np.testing.assert_allclose(result.forecast["mean"], [405, 407, 409])


@pytest.mark.long
def test_a_network_of_tinygrads_own_layers_learns_and_is_saved(documented):
    weekly = frame(10.0 + DAYS % 7)
    result = forecastlab.run(weekly, documented.Mixer(), horizon=3, settings={"optimizer.lr": 0.02})
    np.testing.assert_allclose(result.forecast["mean"], 10 + np.arange(200, 203) % 7, atol=0.3)
    np.testing.assert_allclose(result.predict(weekly)["mean"], result.forecast["mean"], rtol=1e-6)


def test_a_loss_of_ones_own_moves_the_forecast(documented):
    values = np.arange(2000) % 2 * 10 + np.random.default_rng(0).normal(size=2000)
    settings = {"task.lookback": 2, "optimizer.lr": 0.02, "trainer.epochs": 8, "trainer.validate_every": 8}
    result = forecastlab.run(frame(values), documented.RatherTooHigh(hidden=8), horizon=1, settings=settings)
    # The upper quartile of the error, which has the noise of the window and of the target.
    assert result.scores.loc["test", "bias"] == pytest.approx(0.67 * 2**0.5, abs=0.25)


@pytest.mark.long
def test_a_network_on_a_graph_learns_from_a_neighbour_and_gives_quantiles(documented):
    leader = np.random.default_rng(0).normal(size=601)
    both = frame(leader[1:]).rename(columns={"y": "leader"}).assign(follower=leader[:-1])
    edges = pd.DataFrame({"source": ["leader"], "target": ["follower"]})
    result = forecastlab.run(both, documented.GraphGru(), horizon=1, edges=edges, settings={"task.lookback": 12})
    forecast = result.forecast.set_index("unique_id")
    widths = forecast["q0.9"] - forecast["q0.1"]
    assert forecast["mean"]["follower"] == pytest.approx(leader[-1], abs=0.4)
    assert 0 < widths["follower"] < widths["leader"] / 2


def test_a_distribution_an_optimizer_a_schedule_and_a_metric_of_ones_own(documented, monkeypatch):
    monkeypatch.setattr(Gaussian, "predicts", documented.Laplace())
    settings = {"optimizer._target_": "documented_models.SignDescent", "optimizer.lr": 0.02, "task.lookback": 2}
    settings["trainer.schedule"] = {"_target_": "documented_models.polynomial", "power": 2}
    settings |= {"task.metrics": ["documented_models.cost"]}
    values = np.random.default_rng(0).laplace(50, 2, 2000)
    result = forecastlab.run(frame(values), Gaussian((2,)), horizon=1, settings=settings)
    np.testing.assert_allclose(result.forecast[["q0.1", "q0.9"]], [[50 - 2 * np.log(5), 50 + 2 * np.log(5)]], atol=0.5)
    assert result.scores.loc["test", "cost"] == pytest.approx(2, rel=0.15)


def test_a_data_source_of_ones_own(documented, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        frame(5.0 + DAYS).to_sql("sales", connection, index=False)
    panel = documented.Database(path=str(tmp_path / "shop.db")).load()
    np.testing.assert_array_equal(panel.target[:, 0], 5.0 + DAYS)
    assert panel.clock.freq == "D"
