import importlib
import json
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

from forecastlab.cli.config import Composer
from forecastlab.core.run import make_run
from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.time.clock import Clock
from forecastlab.models.base import Solved, State
from forecastlab.runs.folder_store import FolderStore
from forecastlab.runs.store import MemoryStore
from forecastlab.workflows.publish import publish_run
from tests.helpers import spec_of

BASE = Composer().settings(["model=train_mean", "task.horizon=2", "task.lookback=null"])


def daily(target, **more):
    target = np.array(target, float).reshape(len(target), -1)
    return Panel(target, tuple("abcd"[: target.shape[1]]), Clock("2024-01-01", "D"), **more)


RAMP = daily(np.arange(100))


def spec(panel=RAMP, recipe=None, task=None, **top):
    return spec_of(BASE | top | {"task": BASE["task"] | (task or {})}, panel, model=recipe)


def made(wanted, store):
    return make_run(replace(wanted, store=store))


@pytest.fixture(params=["memory", "folder"])
def store(request, tmp_path):
    return MemoryStore() if request.param == "memory" else FolderStore(tmp_path / "study")


@pytest.fixture
def spy():
    """A model that forecasts its number of training rows, and lists its fits."""

    @dataclass(frozen=True)
    class Spy(Solved):
        fits = []  # noqa: RUF012
        fails_from = 99

        def learn(self, panel, task, context):
            self.fits.append((panel.rows, context.chosen))
            if len(self.fits) >= self.fails_from:
                raise ZeroDivisionError("planted")
            return State(facts={"rows": task.train_end})

        def predict(self, state, panel, task, origins):
            return Forecast(np.full((len(origins), task.horizon, panel.series), float(state.facts["rows"])))

    return Spy()


def test_scores_and_forecast_equal_a_hand_calculation(store):
    run = made(spec(), store)
    errors = [origin + step - 34.5 for origin in range(80, 99) for step in range(2)]
    assert run.score("test", "mae") == pytest.approx(np.mean(errors))
    assert run.metrics["test"]["cells"] == len(errors)
    table = run.forecast()
    assert list(table.columns) == ["unique_id", "ds", "mean", "q0.1", "q0.5", "q0.9"]
    assert list(table.ds) == ["2024-04-10", "2024-04-11"]
    assert list(table["mean"]) == [34.5, 34.5]


def test_drawing_a_run_is_a_call_of_its_own(tmp_path):
    run = made(spec(), FolderStore(tmp_path))
    assert not (run.folder / "forecast.png").exists()
    publish_run(FolderStore(tmp_path), run)
    assert (run.folder / "forecast.png").read_bytes().startswith(b"\x89PNG")


def test_a_finished_run_is_repeated_only_by_force(store, spy):
    first = made(spec(recipe=spy), store)
    assert made(spec(recipe=spy), store).finished_at == first.finished_at
    assert spy.fits == [(80, None)]  # once, and without the test rows
    assert made(spec(recipe=spy, force=True), store).name == first.name
    assert len(spy.fits) == 2


def test_a_forced_run_that_fails_keeps_the_earlier_one(store, spy):
    first = made(spec(recipe=spy), store)
    type(spy).fails_from = 2
    assert "is kept" in str(made(spec(recipe=spy, force=True), store).reason)
    assert store.finished(first.name).finished_at == first.finished_at


def test_a_failure_is_recorded_and_tried_again(store, spy):
    type(spy).fails_from = 1
    run = made(spec(recipe=spy, refit=True), store)
    assert (run.status, str(run.reason)) == ("failed", "ZeroDivisionError: planted")
    assert "Traceback" in run.outputs.in_memory().log
    type(spy).fails_from = 99
    assert made(spec(recipe=spy), store).finished


@pytest.mark.parametrize("in_one_go", [True, False])
def test_a_refit_changes_the_forecast_and_not_the_scores(store, spy, tmp_path, in_one_go):
    plain = made(spec(recipe=spy), FolderStore(tmp_path / "other") if in_one_go else store)
    assert list(plain.forecast()["mean"]) == [70, 70]
    for _ in range(2):
        run = made(spec(recipe=spy, refit=True), store)
    assert [rows for rows, _ in spy.fits] == [80] * (1 + in_one_go) + [100]
    assert spy.fits[-1][1].facts == {"rows": 70} and not spy.fits[-1][1].arrays
    assert run.refit and run.metrics == plain.metrics
    assert list(run.forecast()["mean"]) == [100, 100]
    run.outputs.check_whole()


@pytest.mark.long
def test_a_network_is_refitted_alike_from_its_open_settings_and_from_those_it_used():
    panel = daily(50 + np.random.default_rng(0).normal(size=(300, 4)))
    first = make_run(spec(panel, model={"_target_": "dense"}, trainer={"epochs": 2}, refit=True))
    again = make_run(spec_of(first.config(), panel))
    assert again.refit and again.config()["trainer"]["steps_per_epoch"]
    pd.testing.assert_frame_equal(again.forecast(), first.forecast())


def test_a_failed_refit_keeps_the_backtest(store, spy):
    type(spy).fails_from = 2
    failed = made(spec(recipe=spy, refit=True), store)
    assert "refit failed" in str(failed.reason)
    assert list(store.finished(failed.name).forecast()["mean"]) == [70, 70]


def test_identity_follows_what_changes_the_result():
    same = [spec(), spec(seed=3), spec(out="x", force=True, refit=True, jobs=2), spec(trainer={"epochs": 3})]
    same += [spec(replace(RAMP, notes=("another file",))), spec(task={"train_end": 70})]
    assert len({each.identity for each in same}) == 1
    others = [spec(), spec(daily(np.arange(100) + 1e-9)), spec(task={"horizon": 3}), spec(task={"stride": 2})]
    assert len({each.identity for each in others}) == len(others)


def test_identity_follows_the_seed_of_a_users_model(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = "from forecastlab.models.local.baselines import Zero\nclass Mine(Zero):\n    deterministic = False\n"
    (tmp_path / "identity_model.py").write_text(source)
    importlib.invalidate_caches()
    model = {"_target_": "identity_model.Mine"}
    before = spec(model=model).identity
    assert spec(model=model).identity == before != spec(model=model, seed=1).identity


@pytest.mark.parametrize("rows", [1, 2, 6])
def test_data_too_short_to_backtest_is_still_forecast(store, rows):
    run = made(spec(daily(np.arange(rows) + 1), refit=True), store)
    assert run.finished and not run.task.backtested and not run.ranked
    assert "Not backtested" in str(run.data_warnings[0])
    assert list(run.forecast()["mean"]) == [(rows + 1) / 2] * 2
    assert np.isfinite(run.forecast()[["q0.1", "q0.9"]]).all(axis=None)


def test_late_series_get_the_fallback_and_ended_ones_are_listed(store):
    target = np.tile(np.arange(100.0)[:, None] % 7, 3)
    target[:75, 1] = target[60:, 2] = np.nan
    run = made(spec(daily(target)), store)
    table = run.forecast().groupby("unique_id")["mean"].agg(list)
    assert table.to_dict() == {"a": [3, 3], "b": [100 % 7, 101 % 7]}
    assert "(b) could not be fitted" in str(run.notes[0]) and "(c) have ended" in str(run.notes[1])


@pytest.mark.parametrize(
    ("known", "status", "forecast"), [(102, "finished", True), (100, "finished", False), (101, "failed", False)]
)
def test_known_future_inputs_decide_whether_there_is_a_forecast(store, spy, known, status, forecast):
    panel = replace(RAMP, future={"price": np.random.default_rng(0).normal(size=(known, 1))})
    run = made(spec(panel, spy, refit=True), store)
    assert (run.status, run.forecast() is not None) == (status, forecast)
    if known == 100:
        assert "data.future_path" in str(run.notes[0])
    if known == 101:
        assert "price has no value for series a at 2024-04-11" in str(run.reason) and not spy.fits


def test_a_target_that_was_never_negative_is_not_forecast_so(store):
    target = np.random.default_rng(0).poisson(0.5, (100, 2)) * 10.0
    target[-1], target[0, 1] = 0, -1
    persistence = {"_target_": "persistence"}
    lowest = made(spec(daily(target), model=persistence), store).forecast().groupby("unique_id")["q0.1"].min()
    assert lowest["a"] == 0 > lowest["b"]


def test_a_run_is_stored_without_pickles_or_non_standard_json(tmp_path):
    run = made(spec(daily(np.zeros(100)), refit=True), FolderStore(tmp_path))
    assert {path.suffix for path in run.folder.rglob("*.*")} <= {
        ".json",
        ".yaml",
        ".csv",
        ".txt",
        ".safetensors",
        ".zip",
    }
    json.loads((run.folder / "result.json").read_text(), parse_constant=pytest.fail)
    assert pd.read_csv(run.folder / "forecast.csv").notna().all(axis=None)
