"""Forecast newer data with a saved run, without training."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from forecastlab.data.conform import conform, side_by_side
from forecastlab.data.forecast import Forecast
from forecastlab.data.outlook import continuing, future_inputs_absent
from forecastlab.data.panel import Panel
from forecastlab.data.summary import describe, named
from forecastlab.data.task import Task
from forecastlab.errors import UserError
from forecastlab.evaluation.backtest import Backtest
from forecastlab.models.base import Context, build_model
from forecastlab.models.baselines import SeasonalNaive
from forecastlab.models.fitted import Fitted
from forecastlab.plan import data_source
from forecastlab.runs.run import Run
from forecastlab.runs.writing import write_forecast
from forecastlab.saved import SavedModel
from forecastlab.settings import Settings

log = logging.getLogger(__name__)
# The saved model holds the graph; and a future file belongs to one forecast, so an old one is stale.
_FILES_OF_THE_RUN = ("edges", "nodes", "future_path")
_CALIBRATION_ORIGINS = 100


def forecast_newer(folder: Path, data: Settings, device: Settings, out: Path) -> None:
    """Write out/forecast.csv. `data` and `device` hold the keys that differ from the run's."""
    run = Run.open_finished(folder)
    run.check_whole()
    if not run.result["looks_ahead"]:
        raise UserError(f"{run.result['model']} holds a backtest and no model.", "Set run to another run's folder.")
    if (out / "result.json").exists():
        raise UserError(f"{out} is a run's folder, and its forecast.csv would be lost.", "Set out to another folder.")
    settings = run.config()
    saved = SavedModel.read(folder / ("refit" if run.result["refit"] else "model"))
    task = saved.task

    newer = data_source(_data_settings(settings["data"], data)).load()
    log.info("\n".join(describe(newer, task.on_all_rows(newer.rows))[:-1]))
    known, new = conform(newer, saved.schema, old_start=bool(settings["data"].get("start")) and "start" not in data)
    if future_inputs_absent(known, task):
        raise UserError(
            "The model reads known-future columns, which have no values after the newer data's end.",
            f"Give their next {task.horizon} steps in data.future_path; the run's own future file is never reused.",
        )

    # The machine that made the run may have had another device.
    fitted = saved.load(build_model(settings), Context.of(settings | {"device": device}))
    forecast = saved.calibration.complete(fitted.forecast(known, np.array([known.rows])))
    if new.series:
        extra = _fallback(new, task)
        assert forecast.quantiles is not None and extra.quantiles is not None
        forecast = Forecast(
            np.concatenate([forecast.mean, extra.mean], axis=2),
            np.concatenate([forecast.quantiles, extra.quantiles], axis=2),
        )
    whole = side_by_side(known, new)
    write_forecast(out, whole, task, forecast, run.result["model"])

    _explain(whole, known, fitted, np.isin(whole.ids, newer.ids))
    which = "its refit on all rows" if run.result["refit"] else "as fitted on the run's training rows"
    log.info("Forecast by %s, %s: %s", run.result["model"], which, out / "forecast.csv")


def _data_settings(stored: Settings, given: Settings) -> Settings:
    for key in ("edges", "nodes"):
        if given.get(key):
            raise UserError("A saved model keeps the graph that it was fitted on.", f"Leave out data.{key}.")
    return {key: None if key in _FILES_OF_THE_RUN else value for key, value in stored.items()} | given


def _fallback(panel: Panel, task: Task) -> Forecast:
    """seasonal_naive, with intervals from its errors on the series' own recent past."""
    task = replace(task.on_all_rows(panel.rows), train_start=0, lookback=task.season)
    fitted = Fitted.fit(SeasonalNaive(), panel, task, Context())
    origins = np.arange(1, panel.rows)[-_CALIBRATION_ORIGINS:]
    calibration = Backtest(panel, task).calibrate_in_sample(origins, fitted.forecast(panel, origins))
    return calibration.complete(fitted.forecast(panel, np.array([panel.rows])))


def _explain(whole: Panel, known: Panel, fitted: Fitted, present: np.ndarray) -> None:
    going_on, new = continuing(whole, fitted.task), np.arange(whole.series) >= known.series
    unfitted = np.pad(fitted.fallback, (0, whole.series - known.series))
    for chosen, text in (
        (new & going_on, "are new, and get the seasonal_naive forecast."),
        (unfitted & going_on, "could not be fitted, and get the seasonal_naive forecast."),
        (present & ~going_on, "have ended, and are not in forecast.csv."),
        (~present, "are not in the newer data, nor in forecast.csv."),
    ):
        if chosen.any():
            log.info("%s %s", named(whole, chosen), text)
    warnings = list(known.warnings)
    if not present[: known.series].any():
        warnings.append("The newer data holds none of the model's series. Check data.id and data.target.")
    if known.rows < fitted.task.lookback:
        warnings.append(f"The newer data has {known.rows} rows, and the model reads up to {fitted.task.lookback}.")
    for warning in warnings:
        log.warning("WARNING: %s", warning)
