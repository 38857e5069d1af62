"""The trees, on made-up sales whose truth is known."""

import builtins
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import forecastlab
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.data.time.clock import Clock
from forecastlab.features.tabular import Cells, TabularFeatures
from forecastlab.models.base import Context
from forecastlab.models.fitted import Fitted
from forecastlab.models.trees.lightgbm import LightGbm

TASK = Task(lookback=16, horizon=4, season=1, train_end=80, validation_end=100, test_end=120, metric="mae")


def priced():
    """Each item has its own usual price, and sells twice as much at a fifth off."""
    random = np.random.default_rng(0)
    offer = random.random((124, 30)) < 0.2
    price = random.uniform(1, 50, 30) * np.where(offer, 0.8, 1)
    truth = random.uniform(20, 500, 30) * np.where(offer, 2, 1)
    sales = truth[:120] * random.normal(1, 0.03, (120, 30))
    return Panel(sales, tuple(map(str, range(30))), Clock("2022-01-02", "W-SUN"), future={"price": price}), truth


def test_it_learns_what_a_price_below_its_usual_level_does():
    panel, truth = priced()
    made = Fitted.fit(LightGbm(), panel, TASK, Context()).forecast(panel, np.array([120])).mean[0]
    assert abs(made / truth[120:] - 1).mean() < 0.06


def test_features_equal_a_plain_computation():
    panel = priced()[0]
    table = TabularFeatures(panel, TASK, slice(0, 30), [13], panel.ids).table(Cells(*np.array([[50], [2], [7]])))
    sales, price = panel.target[:, 7], panel.future["price"][:, 7]
    centre, unit = table.centre[0], table.unit[0]
    assert sales[:50].min() < centre < sales[:50].max() and 0 < unit < np.ptp(sales[:50])
    expected = {
        "lag3": (sales[47] - centre) / unit,
        "mean16": (sales[34:50].mean() - centre) / unit,
        "season13.last": (sales[39] - centre) / unit,
        "future.price.relative": (price[52] - price[34:50].mean()) / (price[52] + price[34:50].mean()),
    }
    assert {name: table.features[name][0] for name in expected} == pytest.approx(expected, rel=1e-5)


def test_counts_get_a_count_loss_and_their_mean_and_are_saved_as_text():
    rates = np.linspace(0.1, 3, 40)
    panel = Panel(np.random.default_rng(0).poisson(rates, (120, 40)).astype(float), tuple(map(str, range(40))))
    fitted = Fitted.fit(LightGbm(), panel, replace(TASK, metric="rmse"), Context())
    made = fitted.forecast(panel, np.arange(100, 121)).mean
    assert "objective=poisson" in fitted.state.facts["model"]
    assert made.min() > 0 and made.mean() == pytest.approx(rates.mean(), rel=0.08)


def test_without_its_system_library_a_comparison_goes_on_and_says_what_to_install(monkeypatch):
    original = builtins.__import__

    def without_openmp(name, *arguments, **options):
        if name == "lightgbm":
            raise OSError("libgomp.so.1: cannot open shared object file")
        return original(name, *arguments, **options)

    monkeypatch.setattr(builtins, "__import__", without_openmp)
    frame = pd.DataFrame({"ds": pd.date_range("2020-01-01", periods=600), "y": np.arange(600.0) % 7})
    with warnings.catch_warnings(action="ignore"):
        best = forecastlab.compare(frame, models=["seasonal_naive", "lightgbm"])
    assert len(best.forecast) == 7 and "apt install libgomp1" in str(best)
