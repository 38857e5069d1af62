"""Forecast newer data with saved runs, without training."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from forecastlab.data.conform import conform, side_by_side
from forecastlab.data.forecast import Forecast
from forecastlab.data.future import continuing, forecast_table, future_inputs_absent
from forecastlab.data.panel import Panel
from forecastlab.data.summary import describe, named
from forecastlab.data.task import Task
from forecastlab.errors import UserError
from forecastlab.evaluation.backtest import Backtest
from forecastlab.models.base import Context, Forecaster, build_model
from forecastlab.models.fitted import Fitted
from forecastlab.models.local.baselines import SeasonalNaive
from forecastlab.runs.run import Run
from forecastlab.runs.saved_model import SavedModel
from forecastlab.runs.store import Store
from forecastlab.support.settings import Settings
from forecastlab.support.targets import stable_name

log = logging.getLogger(__name__)
_TABLE = {"_target_": "table", "name": "table"}
# The saved model holds the graph; and a future file belongs to one forecast, so an old one is stale.
_FILES_OF_THE_RUN = ("edges", "nodes", "future_path")
_CALIBRATION_ORIGINS = 100


@dataclass(frozen=True, eq=False)
class Prediction:
    panel: Panel  # the model's series, then the new ones
    task: Task
    forecast: Forecast  # from the panel's end, with quantiles
    warnings: list[str]

    def table(self) -> pd.DataFrame:
        end = np.array([self.panel.rows])
        return forecast_table(self.panel, self.task, end, self.forecast, continuing(self.panel, self.task))


def runs_in(folder: Path) -> list[Run]:
    """The run in a run's folder; in a study's folder, its winner's, one a seed."""
    if (folder / "result.json").exists() or not Store(folder).run_folders():
        return [Run.open_finished(folder)]
    from forecastlab.report.ranking import winner

    if not (runs := winner(folder)):
        raise UserError(f"No run in {folder} can supply a forecast.", "Name a study that has a finished run.")
    return runs


def data_settings(run: Run, given: Settings, table: bool = False) -> Settings:
    """How to read newer data: as the run's was read, but for `given`. `table` says that it is a user's table."""
    for key in ("edges", "nodes"):
        if given.get(key):
            raise UserError("A saved model keeps the graph that it was fitted on.", f"Leave out data.{key}.")
    stored = run.config()["data"]
    if stable_name(stored["_target_"]) != _TABLE["_target_"] and (table or ("path" in given and "path" not in stored)):
        stored = _TABLE
    return {key: None if key in _FILES_OF_THE_RUN else value for key, value in stored.items()} | given


def forecast_newer(runs: list[Run], newer: Panel, given: Settings, device: Settings) -> Prediction:
    """The mean over `runs`, the seeds of one setting. `given` holds the data keys that differ from theirs."""
    if not runs[0].result["looks_ahead"]:
        raise UserError(f"{runs[0].result['model']} holds a backtest and no model.", "Name another run's folder.")
    saved = list(map(_saved_model, runs))
    task, end = saved[0].task, np.array([newer.rows])
    log.info("\n".join(describe(newer, task.on_all_rows(newer.rows))[:-1]))
    old_start = bool(runs[0].config()["data"].get("start")) and "start" not in given
    known, new = conform(newer, saved[0].schema, old_start)
    if future_inputs_absent(known, task):
        raise UserError(
            "The model reads known-future columns, which have no values after the newer data's end.",
            f"Give their next {task.horizon} steps in data.future_path; the run's own future file is never reused.",
        )

    by_seed = []
    for run, model in zip(runs, saved, strict=True):
        settings = run.config() | {"device": device}  # the machine that made the run may have had another
        fitted = model.load(build_model(settings), Context.of(settings))
        by_seed.append(_values(model.calibration.complete(fitted.forecast(known, end)).clipped(known, end)))
    values = np.mean(by_seed, axis=0)
    pretrained = runs[0].result["pretrained"]
    if new.series:
        extra = _of_new_series(new, task, fitted.forecaster if pretrained else None)
        values = np.concatenate([values, _values(extra.clipped(new, end))], axis=2)
    whole = side_by_side(known, new)
    warnings = _warnings(whole, known, fitted, pd.Index(whole.ids).isin(newer.ids), pretrained)
    return Prediction(whole, task, Forecast(values[..., 0], values[..., 1:]), warnings)


def _saved_model(run: Run) -> SavedModel:
    """Only the files that are needed must be whole: people open forecast.csv and save it again."""
    stage = "refit" if run.result["refit"] else "model"
    needed = {name: size for name, size in run.result["files"].items() if name.startswith((f"{stage}/", "config."))}
    replace(run, result=run.result | {"files": needed}).check_whole()
    return SavedModel.read(run.folder / stage)


def _values(forecast: Forecast) -> np.ndarray:
    """[origin, step, series, 1 + level]: the mean first."""
    assert forecast.quantiles is not None
    return np.concatenate([forecast.mean[..., None], forecast.quantiles], axis=-1)


def _of_new_series(panel: Panel, task: Task, pretrained: Forecaster | None) -> Forecast:
    """seasonal_naive, with intervals from its errors on the series' own recent past; a pretrained model needs none."""
    task = replace(task.on_all_rows(panel.rows), train_start=0, lookback=task.season)
    fitted = Fitted.fit(SeasonalNaive(), panel, task, Context())
    origins = np.arange(1, panel.rows)[-_CALIBRATION_ORIGINS:]
    calibration = Backtest(panel, task).calibrate_in_sample(origins, fitted.forecast(panel, origins))
    if pretrained is not None:
        fitted = replace(fitted, forecaster=pretrained)
    return calibration.complete(fitted.forecast(panel, np.array([panel.rows])))


def _warnings(whole: Panel, known: Panel, fitted: Fitted, present: np.ndarray, pretrained: bool) -> list[str]:
    going_on, new = continuing(whole, fitted.task), np.arange(whole.series) >= known.series
    unfitted = np.pad(fitted.fallback, (0, whole.series - known.series))
    warnings = list(known.warnings)
    for chosen, text in (
        (new & going_on & (not pretrained), "are new, and get the seasonal_naive forecast."),
        (unfitted & going_on, "could not be fitted, and get the seasonal_naive forecast."),
        (present & ~going_on, "have ended, and are not forecast."),
        (~present, "are not in the newer data, and are not forecast."),
    ):
        if chosen.any():
            warnings.append(f"{named(whole, chosen)} {text}")
    if not present[: known.series].any():
        warnings.append("The newer data holds none of the model's series. Check data.id and data.target.")
    if known.rows < fitted.task.lookback:
        warnings.append(f"The newer data has {known.rows} rows, and the model reads up to {fitted.task.lookback}.")
    return warnings
