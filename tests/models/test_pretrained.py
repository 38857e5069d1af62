import json
from dataclasses import replace
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecastlab.core.spec import RunSpec
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable
from forecastlab.models.base import Context
from forecastlab.models.pretrained.chronos import Chronos2, ChronosBolt
from forecastlab.support.settings import DeviceSettings
from forecastlab.workflows.audit import audit
from tests.tiny_chronos import TENTHS, sample_windows, write_checkpoint

# What chronos-forecasting 3.0.0 gives; benchmarks/pretrained_parity.py --store writes it.
MAKERS = json.loads(Path(__file__).with_name("chronos_outputs.json").read_text(encoding="utf-8"))
TARGET, PAST, KNOWN = sample_windows(54, 6)


def panel_of(target, past=None, known=None):
    roles = {} if past is None else {"past": {"past": past}, "future": {"known": known}}
    return Panel(target, tuple(map(str, range(target.shape[1]))), **roles)


def fit(model, panel, horizon=6, levels=(0.1, 0.5, 0.9), fused=True):
    task = Task(1, horizon, 1, *[panel.rows] * 3, quantiles=tuple(levels))
    return model.fit(panel, task, Context(device=DeviceSettings(fused=fused, threads=1)))


def ahead(forecaster, panel):
    """[series, step, level], from the panel's end."""
    return forecaster.forecast(panel, np.array([panel.rows])).quantiles[0].swapaxes(0, 1)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    kinds = {"chronos_bolt": ChronosBolt, "chronos2": Chronos2}
    return {name: kind(str(write_checkpoint(name, tmp_path_factory.mktemp(name)))) for name, kind in kinds.items()}


@pytest.fixture(scope="module")
def bolt(models):
    return fit(models["chronos_bolt"], panel_of(TARGET))


@pytest.fixture(scope="module")
def second(models):
    return fit(replace(models["chronos2"], cross_learning=False), panel_of(TARGET, PAST, KNOWN))


def assert_as_the_makers(model, case, fused=True):
    wanted = np.array(MAKERS[case]["quantiles"])
    horizon = wanted.shape[1]
    target, *covariates = sample_windows(MAKERS[case]["rows"], horizon, shared="shared" in case)
    model = replace(model, cross_learning="together" in case) if isinstance(model, Chronos2) else model
    panel = panel_of(target, *covariates) if "covariates" in case else panel_of(target)
    levels = [0.01, *TENTHS, 0.95] if isinstance(model, Chronos2) else TENTHS
    difference = abs(ahead(fit(model, panel, horizon, levels, fused), panel) - wanted).max(axis=(1, 2))
    assert (difference < 1e-3 * np.nanstd(target, axis=0)).all()


@pytest.mark.long
def test_the_published_tiny_model_gives_the_makers_outputs():
    model = ChronosBolt("amazon/chronos-bolt-tiny")
    try:
        model.file_hashes()["checkpoint"]
    except Unsuitable as error:
        pytest.skip(error.cause)
    assert_as_the_makers(model, model.checkpoint)


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    ("case", "fused"),
    [
        ("chronos_bolt", True),
        ("chronos2", True),
        ("chronos2 with covariates", True),
        ("chronos2 with covariates", False),
        ("chronos2 together", True),
        ("chronos2 together with covariates", True),
        ("chronos2 together with shared covariates", True),
        ("chronos2 together with shared covariates", False),
    ],
)
def test_random_weights_give_the_makers_outputs(models, case, fused):
    assert_as_the_makers(models[case.split()[0]], case, fused)


@given(st.floats(-9, 9), st.floats(-1e6, 1e6))
def test_forecasts_follow_the_unit_and_the_level(bolt, exponent, level):
    unit = 10**exponent
    moved = ahead(bolt, panel_of((TARGET + level) * unit))
    np.testing.assert_allclose(moved / unit - level, ahead(bolt, panel_of(TARGET)), atol=1e-3)


def test_constant_and_empty_windows_repeat_the_last_value(models):
    target = np.full((54, 4), [0.1, 1e-6, 0, 1e9])
    target[:-1, 1], target[-30:, 3] = np.nan, np.nan
    panel = panel_of(target)
    made = fit(replace(models["chronos_bolt"], context=20), panel).forecast(panel, np.array([54]))
    assert (made.mean == [0.1, 1e-6, 0, 1e9]).all()
    assert (made.quantiles[:, :, :3] == made.mean[:, :, :3, None]).all() and np.isnan(made.quantiles[:, :, 3]).all()


def test_context_is_all_that_is_read(models):
    forecaster = fit(replace(models["chronos_bolt"], context=10), panel_of(TARGET))
    before, inside = TARGET.copy(), TARGET.copy()
    before[-11] += 100
    inside[-10] += 100
    made = [ahead(forecaster, panel_of(target))[0] for target in (TARGET, before, inside)]
    assert (made[0] == made[1]).all() and abs(made[0] - made[2]).max() > 1


def test_a_forecast_does_not_depend_on_the_others_asked_for(second):
    panel, origins = panel_of(TARGET, PAST, KNOWN), np.arange(2, 55)
    together = second.forecast(panel, origins)
    for origin, series in ((3, 0), (30, 1), (54, 2)):
        alone = panel_of(TARGET[:origin, [series]], PAST[:origin, [series]], KNOWN[:, [series]])
        np.testing.assert_allclose(ahead(second, alone)[0], together.quantiles[origin - 2, :, series], rtol=1e-5)


def test_constant_empty_and_shared_covariates(second):
    shared, own = (panel_of(TARGET, np.full((54, n), np.nan), np.full((60, n), 0.1)) for n in (1, 3))
    assert np.isfinite(ahead(second, shared)).all() and (ahead(second, shared) == ahead(second, own)).all()


def test_levels_between_and_beyond_its_own(bolt):
    normal = NormalDist(3, 2).inv_cdf
    got = bolt.network.at_levels(np.array([normal(level) for level in TENTHS]), (0.01, 0.25, 0.5, 0.975))
    np.testing.assert_allclose(got, [normal(0.01), (normal(0.2) + normal(0.3)) / 2, 3, normal(0.975)])


def test_notes_name_what_exceeds_the_model(models):
    notes = fit(models["chronos_bolt"], panel_of(TARGET), 9, (0.05, 0.5)).notes
    assert all(words in " ".join(map(str, notes)) for words in ("at most 64 rows", "Beyond step 8", "extrapolated"))
    assert not fit(replace(models["chronos_bolt"], context=64), panel_of(TARGET), 8).notes


def test_a_long_backtest_names_a_stride_that_visits_every_phase(models):
    model, task = models["chronos2"], Task(1, 480, 24, 1000, 3000, 20_000)
    panel = panel_of(np.ones((20_000, 40)))
    stride = int(str(model.cost(panel, task).warning).split("task.stride=")[1].split()[0])
    assert stride % 2 and stride % 3
    assert model.cost(panel, replace(task, stride=stride)).warning is None


def test_too_many_covariates_are_refused(models):
    panel = Panel(TARGET, ("a", "b", "c"), past={str(index): PAST for index in range(3000)})
    with pytest.raises(Unsuitable, match=r"model\.context"):
        models["chronos2"].check(panel, Task(1, 6, 1, 54, 54, 54))


def test_the_audit_passes_with_covariates(models, settings):
    chosen = settings("model=chronos2", f"model.checkpoint='{models['chronos2'].checkpoint}'", "task.horizon=6")
    findings = list(audit(RunSpec.of(chosen, panel_of(TARGET[:, :2], PAST[:, :2], KNOWN[:, :2]))))
    assert all(finding.passed for finding in findings), findings
