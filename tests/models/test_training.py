"""The one training loop, on the two recurrent networks."""

from dataclasses import replace

import numpy as np
import pytest

from forecastlab.data.datasets.transit import Transit
from forecastlab.data.task import Task
from forecastlab.errors import Diverged
from forecastlab.kernels.launching import launch
from forecastlab.models.base import Context
from forecastlab.models.neural.recurrent import Diffusion, Lstm
from forecastlab.models.training import compiled, loop
from forecastlab.support.settings import DeviceSettings, OptimizerSettings, TrainerSettings

PANEL = Transit(stops=13, days=6).load()
TASK = Task(lookback=3, horizon=2, season=24, train_end=100, validation_end=120, test_end=144)
TRAINER = TrainerSettings(epochs=4, batch_size=21, patience=0)
TEST_ORIGINS = TASK.origins(PANEL, "test")
DIFFUSION, LSTM = Diffusion(hidden=3), Lstm(hidden=3)


def fit(model=DIFFUSION, panel=PANEL, task=TASK, **changes):
    return model.fit(
        task.visible(panel), task, Context(**{"trainer": TRAINER, "device": DeviceSettings(threads=1)} | changes)
    )


def losses(forecaster):
    return [point["train_loss"] for point in forecaster.curve[1:]]


def scores(forecaster):
    return [point["validation"] for point in forecaster.curve]


def forecast(forecaster):
    return forecaster.forecast(PANEL, TEST_ORIGINS).mean


@pytest.fixture(scope="module")
def fitted():
    return fit()


@pytest.mark.long
@pytest.mark.parametrize("model", [DIFFUSION, LSTM])
def test_jitted_steps_and_forecasts_equal_those_without_the_jit(model):
    trainer = replace(TRAINER, epochs=2, steps_per_epoch=3)
    jitted, eager = fit(model, trainer=trainer), fit(model, trainer=trainer, jit=False)
    np.testing.assert_allclose(losses(jitted), losses(eager), rtol=1e-6)
    np.testing.assert_allclose(scores(jitted), scores(eager), rtol=1e-6)
    assert len(set(scores(jitted))) == 3  # each validation saw new weights


@pytest.mark.long
def test_the_plain_path_trains_to_the_same_numbers(fitted):
    plain = fit(device=DeviceSettings(fused=False))
    np.testing.assert_allclose(losses(plain), losses(fitted), rtol=1e-4)
    np.testing.assert_allclose(forecast(plain), forecast(fitted), atol=1e-3)


def test_a_seed_repeats_and_another_differs(fitted):
    np.testing.assert_array_equal(forecast(fit()), forecast(fitted))
    assert losses(fit(seed=1)) != losses(fitted)


def test_later_rows_change_no_scaler_and_no_training_step(fitted):
    target = PANEL.target.copy()
    target[TASK.train_end :] = 1000 - target[TASK.train_end :]
    changed = fit(panel=replace(PANEL, target=target))
    assert losses(changed) == losses(fitted) and scores(changed) != scores(fitted)
    for name in ("scaler.input", "scaler.target"):
        np.testing.assert_array_equal(changed.state.arrays[name], fitted.state.arrays[name])


def test_the_loss_is_the_mean_over_observed_training_targets():
    target = np.where(np.random.default_rng(0).random(PANEL.target.shape) < 0.3, np.nan, PANEL.target)
    panel = replace(PANEL, target=target)
    still = fit(panel=panel, trainer=TrainerSettings(epochs=1, batch_size=1000), optimizer=OptimizerSettings(lr=1e-12))
    origins = TASK.origins(panel, "train")
    errors = still.forecast(panel, origins).mean - TASK.actuals(panel, "train", origins)
    assert losses(still)[0] == pytest.approx(np.nanmean((errors / np.nanstd(target[:100], axis=0)) ** 2), rel=1e-4)


def test_a_batch_run_in_parts_gives_the_same_steps(fitted, monkeypatch):
    monkeypatch.setattr(compiled, "_MOST_WORKING_FLOATS", 1)  # parts of 16 and 5
    np.testing.assert_allclose(losses(fit()), losses(fitted), rtol=1e-5)


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("model", [Diffusion(hidden=20), LSTM])
def test_threads_change_no_number(model, monkeypatch):
    monkeypatch.setattr(launch, "_LEAST_THREADED_WORK", 1)
    panel, trainer = Transit(stops=150, days=6).load(), replace(TRAINER, epochs=1)
    one, three = (fit(model, panel, trainer=trainer, device=DeviceSettings(threads=count)) for count in (1, 3))
    assert one.curve == three.curve
    np.testing.assert_equal(one.state.arrays, three.state.arrays)


def test_training_stops_early_and_keeps_the_best_epoch():
    wild = fit(trainer=replace(TRAINER, epochs=60, patience=2, decay=False), optimizer=OptimizerSettings(lr=0.3))
    best = int(np.argmin(scores(wild)))
    assert len(wild.curve) == best + 3 < 60
    origins = TASK.origins(PANEL, "validation")
    errors = np.maximum(wild.forecast(PANEL, origins).mean, 0) - PANEL.actuals(origins, TASK.horizon)
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(scores(wild)[best])
    refitted = fit(task=TASK.on_all_rows(PANEL.rows), chosen=wild.state)
    assert len(losses(refitted)) == best


def test_an_interrupted_fit_resumes_to_the_same_numbers(fitted, tmp_path, monkeypatch):
    keep, epochs = loop.save_checkpoint, []

    def keep_then_stop(path, take_step, progress):
        keep(path, take_step, progress)
        epochs.append(progress.epoch)
        if progress.epoch == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "save_checkpoint", keep_then_stop)
    with pytest.raises(KeyboardInterrupt):
        fit(checkpoint=tmp_path / "checkpoint")
    resumed = fit(checkpoint=tmp_path / "checkpoint")
    assert epochs == [1, 2, 3, 4] and resumed.curve == fitted.curve
    np.testing.assert_array_equal(forecast(resumed), forecast(fitted))


def test_a_damaged_checkpoint_starts_again(fitted, tmp_path):
    (tmp_path / "checkpoint").write_bytes(b"half")
    assert fit(checkpoint=tmp_path / "checkpoint").curve == fitted.curve


def test_divergence_is_named():
    with pytest.raises(Diverged, match=r"optimizer\.lr"):
        fit(optimizer=OptimizerSettings("sgd", lr=1e12))


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(("model", "count"), [(Lstm(4, calendar=False), 117), (Diffusion(4, calendar=False), 197)])
def test_the_studys_networks_have_its_parameter_counts(model, count):
    assert fit(model, task=replace(TASK, horizon=1), trainer=replace(TRAINER, epochs=1)).parameters == count
