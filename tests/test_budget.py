"""What a comparison does without, to save time: origins, seeds, refits and, under study.time_limit, candidates."""

import json
import time
import warnings
from dataclasses import replace
from math import gcd

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import forecastlab
from forecastlab.core.origins import with_affordable_strides
from forecastlab.core.run import make_run
from forecastlab.core.spec import RunSpec
from forecastlab.core.time_limit import TimeLimit
from forecastlab.data.panel import Panel
from forecastlab.data.task_settings import TaskSettings
from forecastlab.data.time.clock import Clock
from forecastlab.errors import Unsuitable, UserError
from forecastlab.messages.models import OutOfTime, TrainingCutShort
from forecastlab.models.base import Context, Cost
from forecastlab.models.fitted import Fitted
from forecastlab.models.local.theta import Theta
from forecastlab.models.pretrained.base import Pretrained
from forecastlab.models.training import loop
from forecastlab.runs.folder_store import FolderStore
from tests.tiny_chronos import write_checkpoint

TINY = {"trainer.epochs": 1, "trainer.steps_per_epoch": 1, "optimizer.lr": 1e-6}


def daily(rows, series):
    values = 50 + 9 * (np.arange(rows) % 7)[:, None] + np.random.default_rng(0).normal(size=(rows, series))
    return Panel(values, tuple(map(str, range(series))), Clock("2022-01-01", "D"))


def compare(out, models, freq="D", **settings):
    """The comparison, and each run's record by its model and seed."""
    times = pd.date_range("2022-01-01", periods=200, freq=freq, name="ds")
    frame = pd.DataFrame(daily(200, 3).target, times, list("abc"))
    with warnings.catch_warnings(action="ignore"):
        best = forecastlab.compare(frame, models=models, out=out, settings={"study.pictures": False} | settings)
    records = [json.loads((out / name / "result.json").read_text()) for name in FolderStore(out).record().runs]
    return best, {(record["model"], record["seed"]): record for record in records}


@given(st.integers(200, 900), st.integers(2, 40), st.integers(2, 60), st.integers(0, 2))
def test_thinned_origins_are_few_end_with_the_latest_and_visit_every_weekday(rows, horizon, most, folds):
    panel = daily(rows, 1)
    task = TaskSettings(horizon=horizon, rolling=True, stride=1, folds=folds or None).resolve(panel)[0]
    thinned = task.thinned(panel, most)
    assert len(thinned.origins(panel, "test")) >= max(folds, 1)
    assert thinned.origins(panel, "test")[-1] == rows - horizon
    assert (np.diff(thinned.backtest_origins(panel)) > 0).all()
    if not folds:
        assert len(thinned.backtest_origins(panel)) <= most
        assert gcd(thinned.stride, 7) == 1 or len(thinned.backtest_origins(panel)) == 2


def test_only_a_rolling_task_without_a_stride_is_thinned():
    def stride(series, **keys):
        return TaskSettings(horizon=28, **keys).resolve(daily(700, series))[0].stride

    assert stride(500, rolling=True) > 1
    assert stride(2, rolling=True) == stride(500) == stride(500, rolling=True, stride=1) == 1


def test_a_costly_pretrained_model_thins_the_origins_of_all(tmp_path, monkeypatch, composer):
    panel, checkpoint = daily(700, 2), f"model.checkpoint='{write_checkpoint('chronos2', tmp_path / 'weights')}'"

    def origins(*keys):
        choices = (["model=linear"], ["model=chronos2", checkpoint])
        jobs = [composer.settings(["sweep=compare", *choice, *keys]) for choice in choices]
        specs = with_affordable_strides([RunSpec.of(job, panel) for job in jobs])
        return [len(spec.task.backtest_origins(panel)) for spec in specs]

    assert min(origins()) > 100
    monkeypatch.setattr(Pretrained, "cost", lambda *_: Cost(origin=1.0))
    linear, pretrained = origins()
    assert 2 < linear == pretrained < 50
    assert min(origins("task.stride=1")) > 100


@pytest.mark.long
@pytest.mark.slow
def test_a_clear_loser_gets_one_seed_unless_the_split_is_fixed(tmp_path):
    records = compare(tmp_path / "rolling", ["linear", "mlp"], "h", **TINY)[1]
    assert [records["mlp", seed]["status"] for seed in range(3)] == ["finished", "skipped", "skipped"]
    assert "above that of linear" in records["mlp", 1]["error"]
    records = compare(tmp_path / "fixed", ["linear", "mlp"], **TINY, **{"task.train_end": 0.7})[1]
    assert [records["mlp", seed]["status"] for seed in range(3)] == ["finished"] * 3


@pytest.mark.long
@pytest.mark.slow
def test_daily_data_gets_one_seed_unless_all_are_asked_for(tmp_path):
    records = compare(tmp_path, ["mlp"], **TINY)[1]
    assert [records["mlp", seed]["status"] for seed in range(3)] == ["finished", "skipped", "skipped"]
    assert "study.every_seed" in records["mlp", 1]["error"]
    records = compare(tmp_path, ["mlp"], **TINY, **{"study.every_seed": True})[1]
    assert [records["mlp", seed]["status"] for seed in range(3)] == ["finished"] * 3


@pytest.mark.long
@pytest.mark.slow
def test_with_no_time_at_all_there_is_still_a_forecast_and_more_time_completes_the_study(tmp_path):
    models = ["theta", "zero", "seasonal_naive"]
    best, records = compare(tmp_path, models, **{"study.time_limit": 0.001})
    assert best.winner.model == "seasonal_naive" and len(best.forecast) == 21
    assert "study.time_limit" in records["theta", 0]["error"]
    best, records = compare(tmp_path, models)
    assert best.winner.model == "ensemble" and records["theta", 0]["refit"]


@pytest.mark.long
@pytest.mark.slow
def test_cheap_candidates_run_first_and_one_that_cannot_fit_is_dropped(tmp_path, monkeypatch):
    costs = {"theta": 20.0, "ets": 1e6, "arima": 1.0}
    monkeypatch.setattr(RunSpec, "cost", property(lambda plan: Cost(costs.get(plan.model_name, 0.1), 1e-3)))
    records = compare(tmp_path, ["theta", "ets", "arima", "persistence"], **{"study.time_limit": 10_000})[1]
    assert records["ets", 0]["status"] == "skipped"
    assert records["theta", 0]["status"] == records["arima", 0]["status"] == "finished"
    started = {model: (next(tmp_path.glob(f"{model}-*")) / "config.yaml").stat().st_mtime_ns for model in costs}
    assert started["arima"] < started["theta"] < started["ets"]


@pytest.mark.long
@pytest.mark.slow
def test_without_time_to_refit_the_blend_forecasts_and_a_later_command_refits_it(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(TimeLimit, "bound_refit", lambda limit, spec, run: replace(spec, deadline=0))
        first, records = compare(tmp_path, ["theta", "linear"], **{"study.time_limit": 10_000, "task.stride": 1})
        before = first.forecast["mean"].to_numpy()
    assert not records["linear", 0]["refit"] and len(before) == 21
    again, records = compare(tmp_path, ["theta", "linear"], **{"task.stride": 1})
    assert records["linear", 0]["refit"] and (again.forecast["mean"] != before).any()


@pytest.mark.long
@pytest.mark.slow
def test_only_the_winner_needs_a_picture(tmp_path):
    compare(tmp_path, ["theta", "linear"])
    assert [file.parent.name.split("-")[0] for file in tmp_path.glob("*/forecast.png")] == ["ensemble"]


def test_a_fit_stops_at_its_deadline():
    panel = daily(200, 3)
    with pytest.raises(Unsuitable, match=str(OutOfTime())):
        Fitted.fit(Theta(), panel, TaskSettings().resolve(panel)[0], Context(deadline=time.time() - 1))


def test_training_that_was_cut_short_says_so_and_is_repeated_without_the_limit(tmp_path, settings, monkeypatch):
    keys, panel = ("model=mlp", "trainer.epochs=3", "trainer.steps_per_epoch=1", "trainer.patience=0"), daily(200, 3)
    limited = RunSpec.of(settings(*keys, "study.time_limit=60"), panel, FolderStore(tmp_path))
    with monkeypatch.context() as patch:
        patch.setattr(loop, "_TRAINING_SHARE", 0)
        hurried = replace(limited, deadline=time.time() + 1e4)
        assert TrainingCutShort(1, 3) in make_run(hurried).warnings
    assert len(make_run(limited).curve()) == 2
    assert len(make_run(RunSpec.of(settings(*keys), panel, FolderStore(tmp_path))).curve()) == 4


def test_a_single_run_refuses_a_time_limit():
    frame = pd.DataFrame({"ds": pd.date_range("2022-01-01", periods=60), "y": np.arange(60.0)})
    with pytest.raises(UserError, match="is for a comparison"):
        forecastlab.run(frame, "theta", settings={"study.time_limit": 5})


def test_a_backtest_too_large_for_one_candidate_is_refused_before_any_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("forecastlab.data.task.MAX_FORECAST_CELLS", 1000)
    with pytest.raises(UserError, match="would store"):
        compare(tmp_path, ["persistence", "dense"], **{"task.train_end": 0.85, "task.validation_end": 0.9})
    assert not FolderStore(tmp_path).run_folders()


@pytest.mark.long
@pytest.mark.slow
def test_the_members_are_refitted_on_the_workers(tmp_path, monkeypatch):
    monkeypatch.setattr(Fitted, "refit", None)  # in this process
    records = compare(tmp_path, ["theta", "linear"], jobs=2)[1]
    assert all(record["refit"] for record in records.values()) and len(records) == 3
