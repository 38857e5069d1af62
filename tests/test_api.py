import gc
import logging
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig

import forecastlab
from forecastlab.api.settings import configs
from forecastlab.core import compare as core
from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task_settings import TaskSettings
from forecastlab.data.time.clock import Clock
from forecastlab.models.base import Solved
from forecastlab.models.local.baselines import Persistence, SeasonalMean
from tests.helpers import single_run

DAYS = pd.date_range("2024-01-01", periods=100)
VALUES = np.random.default_rng(0).normal(50, 2, (100, 2)).round(2) + 10 * (np.arange(100) % 7)[:, None]
SALES = pd.DataFrame({"unique_id": np.tile(["a", "b"], 100), "ds": DAYS.repeat(2), "y": VALUES.ravel()})


@dataclass(frozen=True)
class Constant(Solved):
    level: float = 0.0

    def predict(self, state, panel, task, origins):
        return Forecast(np.full((len(origins), task.horizon, panel.series), self.level))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_exported_name_exists_and_is_documented(pytestconfig):
    page = (pytestconfig.rootpath / "docs" / "python.md").read_text()
    for name in forecastlab.__all__:
        assert getattr(forecastlab, name).__doc__ and f"### `{name}`" in page
    assert not hasattr(forecastlab, "rnu")


def test_scores_and_forecast_equal_a_hand_calculation():
    result = forecastlab.run(SALES, "persistence", horizon=np.int64(3))
    errors = np.array([abs(VALUES[origin : origin + 3] - VALUES[origin - 1]) for origin in range(80, 98)])
    assert result.scores.loc["test", ["cells", "mae"]].tolist() == pytest.approx([errors.size, errors.mean()])
    np.testing.assert_allclose(result.scores_by_step.loc["test", "mae"], errors.mean(axis=(0, 2)))
    assert result.forecast["mean"].tolist() == VALUES[-1].repeat(3).tolist()
    assert result.forecast["ds"].tolist() == [*pd.date_range("2024-04-10", periods=3)] * 2
    tested = result.backtest.query("split == 'test'")
    assert (tested["y"] - tested["mean"]).abs().mean() == pytest.approx(errors.mean())
    assert "persistence, validation rmse" in repr(result)


def test_a_frame_gives_the_same_run_as_its_file():
    SALES.to_csv("sales.csv", index=False)
    arguments = [
        "data=table",
        "data.path=sales.csv",
        "model=seasonal_mean",
        "task.metric=mae",
        "task.quantiles=[0.2,0.8]",
    ]
    run = single_run(*arguments)
    result = forecastlab.run(SALES, "seasonal_mean", settings={"task.metric": "mae", "task.quantiles": (0.2, 0.8)})
    assert result.folder.name == run.name
    pd.testing.assert_frame_equal(result.forecast, forecastlab.load(run.folder).forecast)


def test_nothing_is_left_behind(tmp_path, capsys):
    logger, frame = logging.getLogger("forecastlab"), SALES.copy()
    before = (logger.level, list(logger.handlers))
    result = forecastlab.run(frame, "zero")
    assert capsys.readouterr() == ("", "")
    forecastlab.run(frame, "zero", verbose=True)
    assert "Data: 2 series" in capsys.readouterr().out
    assert not GlobalHydra.instance().is_initialized() and not HydraConfig.initialized()
    assert (logger.level, logger.handlers) == before
    pd.testing.assert_frame_equal(frame, SALES)
    folder = result.folder
    assert folder.exists() and not list(tmp_path.iterdir())
    del result
    gc.collect()
    assert not folder.exists()


@pytest.mark.parametrize("ids", [[7, 12], ["7", "12"], ["007", "NA"]])
@pytest.mark.parametrize(
    "times", [DAYS, pd.date_range("2024-03-26T20:00", periods=100, freq="h", tz="Europe/Berlin"), np.arange(5, 105)]
)
def test_the_forecast_joins_to_the_frames_ids_and_times(ids, times):
    frame = SALES.assign(unique_id=ids * 100, ds=times.repeat(2))
    result = forecastlab.run(frame[:-12], "persistence", horizon=6)
    assert len(result.forecast.merge(frame, on=["unique_id", "ds"])) == 12
    pd.testing.assert_frame_equal(result.predict(frame[:-12]), result.forecast)


def test_columns_with_any_name_and_ids_of_several_columns():
    frame = SALES.assign(store=1).rename(columns={"unique_id": "item, kind", "y": "${sales} (€)"})
    settings = {"data.id": ["store", "item, kind"], "data.target": "${sales} (€)"}
    forecast = forecastlab.run(frame[:-4], "zero", horizon=2, settings=settings).forecast
    assert len(forecast.merge(frame, on=["store", "item, kind", "ds"])) == 4


def test_a_kept_run_loads_and_predicts_from_newer_rows():
    forecastlab.run(SALES[:160], "seasonal_naive", horizon=2, out="kept")
    with pytest.warns(UserWarning, match=r"\(c\) are new"):
        made = forecastlab.load("kept").predict(pd.concat([SALES, SALES[-1:].assign(unique_id="c")]))
    assert made["mean"].tolist() == [*VALUES[-7:-5].T.ravel(), VALUES[-1, 1], VALUES[-1, 1]]


def test_known_future_columns_and_their_leak():
    frame = SALES.assign(revenue=SALES["y"] * 2)
    options = {"horizon": 2, "settings": {"data.future": ["revenue"]}}
    with pytest.warns(UserWarning, match="gives the target away"):
        without = forecastlab.run(frame, "zero", **options)
        given = forecastlab.run(frame[:-4], "zero", future=frame[-4:].drop(columns="y"), **options)
    assert len(given.forecast) == 4 and len(without.scores) == 2
    with pytest.raises(forecastlab.UserError, match="future"):
        _ = without.forecast


def test_an_instance_of_ones_own_model():
    result = forecastlab.run(SALES, Constant(4.5), horizon=1)
    assert result.model == "Constant" and result.predict(SALES)["mean"].tolist() == [4.5, 4.5]


def test_data_too_short_to_backtest_has_a_forecast_and_no_scores():
    with pytest.warns(UserWarning, match="Not backtested"):
        result = forecastlab.run(SALES[:10], "persistence", horizon=4)
    assert result.scores.empty and result.scores_by_step.empty and result.backtest.empty and len(result.forecast) == 8


@pytest.mark.long
def test_compare_refits_the_winner_and_writes_the_report():
    best = forecastlab.compare(SALES, horizon=2, models=["persistence", "seasonal_mean", "diffusion_road"])
    assert set(best.leaderboard["model"]) == {"persistence", "seasonal_mean", "ensemble"}
    assert best.winner.model == best.leaderboard["model"][0] != "persistence"
    assert best.winner.scores.loc["test", "rmse"] == pytest.approx(best.leaderboard["test_rmse"][0])
    assert best.forecast["mean"][0] == pytest.approx(VALUES[2::7, 0].mean(), abs=0.5)
    np.testing.assert_allclose(best.forecast["mean"], pd.read_csv(best.report.with_name("forecast.csv"))["mean"])
    assert len(best.comparisons) == 3 and best.report.is_file() and best.winner.model in str(best)


@pytest.mark.parametrize(
    ("frame", "model", "settings", "message"),
    [
        ("sales.csv", "zero", {}, "frame is a str"),
        (SALES, "persistance", {}, "Did you mean persistence"),
        (SALES, Constant, {}, "is not a model"),
        (SALES, "zero", {"task.horizn": 3}, "Did you mean task.horizon"),
        (SALES, "zero", {"data.tagret": "y"}, "Did you mean data.target"),
        (SALES, "zero", {"task.horizon": 0}, "not allowed"),
        (SALES, "zero", {"out": "x"}, "not for settings"),
        (SALES, "zero", {"seed": {1}}, "cannot be stored"),
        (SALES, "diffusion_road", {}, "graph"),
    ],
)
def test_a_mistake_raises_a_user_error(frame, model, settings, message):
    with pytest.raises(forecastlab.UserError, match=message):
        forecastlab.run(frame, model, settings=settings)


@pytest.mark.long
def test_a_comparison_in_memory_writes_no_file_and_imports_neither_matplotlib_nor_hydra(tmp_path):
    script = """
import os, sys
import pandas as pd
import forecastlab

def refuse_writing(event, arguments):
    if event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        raise SystemExit(f"{event} {arguments[0]}")

sys.addaudithook(refuse_writing)
frame = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=90), "y": [1.0, 5.0, 9.0] * 30})
best = forecastlab.compare(frame, horizon=3, models=["persistence", "linear"], settings={"task.cumulative": True})
print(best, best.cumulative, best.winner.predict(frame), best.winner.backtest, best._repr_html_())
assert not {"matplotlib", "hydra"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.long
@pytest.mark.slow
def test_memory_workers_and_a_folder_give_one_result():
    options = {"horizon": 3, "models": ["persistence", "seasonal_mean", "theta"]}
    here = forecastlab.compare(SALES, **options)
    for other in (
        forecastlab.compare(SALES, **options, settings={"jobs": 2}),
        forecastlab.compare(SALES, **options, out="kept", settings={"study.pictures": False}),
    ):
        pd.testing.assert_frame_equal(other.forecast, here.forecast)
        pd.testing.assert_frame_equal(other.leaderboard.filter(like="test_"), here.leaderboard.filter(like="test_"))
    pd.testing.assert_frame_equal(forecastlab.load(here.winner.folder.parent).forecast, here.forecast)


def test_the_core_takes_a_panel_and_models_and_returns_a_study():
    panel = Panel(VALUES, ("a", "b"), Clock("2024-01-01", "D"))
    study = core.compare(panel, TaskSettings(horizon=2, rolling=True), [Persistence(), SeasonalMean(), Constant(9.0)])
    assert [run.model for run in study.runs.values()] == ["persistence", "seasonal_mean", "Constant", "ensemble"]
    assert study.winner.forecast()["mean"][0] == pytest.approx(VALUES[2::7, 0].mean(), abs=0.5)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("choice", [{}, {"trainer": "quick", "optimizer": "sgd", "optimizer.momentum": 0.5, "seed": 3}])
def test_every_model_has_the_config_that_hydra_composes(composer, choice):
    for model in ("ensemble", "lstm", "patchtst", "external"):
        arguments = ["data=table", f"model={model}", *(f"{key}={value}" for key, value in choice.items())]
        assert configs([model], choice) == [composer.settings(arguments)]
