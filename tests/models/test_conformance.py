"""The contract of a model, over every file in conf/model. With --device, that device is held against the CPU."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from forecastlab.core.spec import RunSpec
from forecastlab.data.datasets.transit import Transit
from forecastlab.errors import Unsuitable
from forecastlab.models.base import State
from forecastlab.models.fitted import Fitted
from forecastlab.runs.files import read_parts, write_parts
from forecastlab.support.settings import DeviceSettings
from tests.tiny_chronos import write_checkpoint

MODELS = sorted(path.stem for path in (Path(__file__).parents[2] / "conf" / "model").glob("*.yaml"))
MODELS.remove("external")  # it reads its forecasts from a file, and has tests of its own
SMALL = ("task.horizon=3", "task.lookback=4", "trainer.epochs=2", "trainer.steps_per_epoch=3", "trainer.batch_size=8")


def awkward_panel():
    """Gaps, a late start, a constant series, every kind of covariate and a graph."""
    panel, random = Transit(stops=5, days=16).load(), np.random.default_rng(0)
    target = np.where(random.random(panel.target.shape) < 0.05, np.nan, panel.target)
    target[:150, 1], target[:, 2] = np.nan, 7.0
    return replace(
        panel,
        target=target,
        past={"rain": np.where(np.isnan(target), np.nan, random.normal(size=target.shape))},
        future={"price": random.normal(size=(panel.rows + 3, 5)), "event": random.normal(size=(panel.rows + 3, 1))},
        static={"size": np.array([1.0, 2.0, np.nan, 4.0, 5.0])},
    )


PANEL = awkward_panel()


@pytest.fixture
def plan_of(tmp_path, request, composer):
    def make(name, panel):
        overrides = [f"model={name}", f"device={request.config.getoption('device')}", *SMALL]
        if name.startswith("chronos"):
            overrides += [f"model.checkpoint='{write_checkpoint(name, tmp_path / name)}'", "model.context=32"]
        if name.startswith("attentive"):  # at one size they share most compiled kernels
            overrides += ["model.embed_dim=8", "model.heads=2"]
        overrides += {"patchtst": ["model.layers=1"], "graph_wavenet": ["model.hops=1"]}.get(name, [])
        return RunSpec.of(composer.settings(overrides), panel)

    return make


def changed_from(panel, row):
    def changed(values):
        return np.where(np.arange(len(values))[:, None] >= row, 50 - values, values)

    return replace(panel, target=changed(panel.target), past={k: changed(v) for k, v in panel.past.items()})


_LONG = [name for name in MODELS if name.startswith(("attentive", "graph_wavenet")) and name != "attentive_transformer"]


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.long] * (name in _LONG)) for name in MODELS])
def test_a_model_keeps_the_contract(name, plan_of, tmp_path):
    plan = plan_of(name, PANEL)
    model, task = plan.model, plan.task
    plan.check_suitable()
    fitted = Fitted.fit(model, PANEL, task, plan.context)
    origins = np.append(task.origins(PANEL, "test")[::9], PANEL.rows)
    made = fitted.forecast(PANEL, origins)
    assert made.mean.shape == (len(origins), 3, 5) and np.isfinite(made.mean).all()
    assert (made.quantiles is not None) == (model.traits.own_quantiles and "too_narrow" not in fitted.state.facts)

    alone = fitted.forecast(changed_from(PANEL, origins[2]), origins[2:3])
    np.testing.assert_allclose(alone.mean, made.mean[2:3], atol=1e-4, err_msg="it reads its origin or later rows")

    write_parts(tmp_path / "state", fitted.state.arrays, fitted.state.facts)
    on_cpu = replace(plan.context, device=DeviceSettings(), seed=99)
    loaded = Fitted.load(model, State(*read_parts(tmp_path / "state")), PANEL.head(0), task, on_cpu)
    tolerance = 0 if plan.context.device.name == "cpu" else 1e-3
    again = loaded.forecast(PANEL, origins)
    np.testing.assert_allclose(again.mean, made.mean, rtol=tolerance, atol=tolerance)
    assert (again.quantiles is None) == (made.quantiles is None)
    if made.quantiles is not None:
        np.testing.assert_allclose(again.quantiles, made.quantiles, rtol=tolerance, atol=tolerance)
    if model.traits.trained and tolerance:
        reference = Fitted.fit(model, PANEL, task, replace(plan.context, device=DeviceSettings()))
        np.testing.assert_allclose(*(pd.DataFrame(f.forecaster.curve) for f in (fitted, reference)), rtol=1e-2)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_takes_a_bare_series_or_says_what_it_lacks(name, plan_of):
    bare = replace(Transit(stops=2, days=16).load(), graph=None, coordinates=None)
    plan = plan_of(name, bare)
    if name.startswith("diffusion"):
        with pytest.raises(Unsuitable, match="needs a graph"):
            plan.check_suitable()
    else:
        plan.check_suitable()
        if not plan.model.traits.on_device:  # tracing a network twice is slow; each has such a case in its own tests
            fitted = Fitted.fit(plan.model, bare, plan.task, plan.context)
            assert np.isfinite(fitted.forecast(bare, np.array([bare.rows])).mean).all()
