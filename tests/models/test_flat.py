import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable
from forecastlab.features.scaling import fit_scalers
from forecastlab.features.windows import Windows
from forecastlab.kernels.launching.memory import read, stored
from forecastlab.kernels.runtime.device import running_on
from forecastlab.models.base import Context
from forecastlab.models.regression import ridge
from forecastlab.models.regression.ridge import Ridge
from forecastlab.nn.members import parameters
from forecastlab.nn.networks.perceptron import Perceptron
from forecastlab.support.settings import DeviceSettings


def walks(seed=0, gaps=0.0):
    random = np.random.default_rng(seed)
    target = random.normal(size=(100, 3)).cumsum(axis=0)
    target[random.random(target.shape) < gaps] = np.nan
    future = {"price": random.normal(size=(100, 3)), "constant": np.ones((100, 1))}
    return Panel(target, ("a", "b", "c"), future=future, static={"size": np.array([1.0, 5, 2])})


@given(st.integers(0, 99), st.sampled_from([0, 0.2]), st.integers(1, 6), st.integers(1, 4), st.floats(0.01, 100))
def test_ridge_is_least_squares_on_standardised_inputs_with_penalty_rows(seed, gaps, lookback, horizon, alpha):
    panel, task = walks(seed, gaps), Task(lookback, horizon, 1, 70, 80, 100)
    windows = Windows(panel, task, fit_scalers(panel, task), calendar=False)

    def inputs(*at):
        parts = windows.history(*at), windows.future(*at), windows.static(*at)
        return np.hstack([part.reshape(len(part), -1) for part in parts]).astype(float)

    x, y = inputs(*task.pairs(panel, "train")), windows.targets(*task.pairs(panel, "train"))
    centre, scale = x.mean(axis=0), np.where(x.std(axis=0) > 0, x.std(axis=0), 1)
    x, later = (
        np.c_[(rows - centre) / scale, np.ones(len(rows))] for rows in (x, inputs(np.full(3, 90), np.arange(3)))
    )
    penalty = alpha**0.5 * np.eye(x.shape[1])[:-1]
    wanted = [
        later @ np.linalg.lstsq(np.r_[x[~np.isnan(step)], penalty], np.r_[step[~np.isnan(step)], penalty[:, -1]])[0]
        for step in y.T
    ]
    found = Ridge(alpha).fit(panel, task, Context()).forecast(panel, np.array([90])).mean[0]
    np.testing.assert_allclose(found.T, windows.unscale(np.transpose(wanted), np.arange(3)), atol=1e-6)


def test_ridge_samples_a_large_data_set_and_says_so(monkeypatch):
    task = Task(4, 2, 1, 70, 80, 100)
    assert not Ridge().fit(walks(), task, Context()).notes
    monkeypatch.setattr(ridge, "_MOST_PRODUCTS", 5000)
    assert re.search(r"a random \d+ of the 195", str(Ridge().fit(walks(), task, Context()).notes[0]))


def test_ridge_refuses_too_wide_a_window():
    with pytest.raises(Unsuitable, match="7,005 inputs"):
        Ridge().check(walks(), Task(7000, 2, 1, 70, 80, 100))


def test_the_perceptron_matches_numpy():
    x = np.random.default_rng(1).normal(size=(4, 5))
    with running_on(DeviceSettings()):
        network = Perceptron(5, 3, 0.5, np.random.default_rng(0))
        found = network({"window": stored(x)}).numpy()
        weights = [read(tensor) for tensor in parameters(network).values()]
    for weight, bias in zip(weights[::2], weights[1::2], strict=True):
        y = x @ weight + bias
        x = np.maximum(y, 0)
    np.testing.assert_allclose(found, y, atol=1e-5)
