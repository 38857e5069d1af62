"""Forecast newer data with saved runs, without training."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from forecastlab.data.conform import conform, side_by_side
from forecastlab.data.forecast import Forecast
from forecastlab.data.future import closed_steps_warning, continuing, future_inputs_absent
from forecastlab.data.guard import wild_value_warning
from forecastlab.data.panel import Panel
from forecastlab.data.summary import describe, named
from forecastlab.data.task import Task
from forecastlab.errors import UserError
from forecastlab.evaluation.adaptive_intervals import AdaptiveCalibration
from forecastlab.evaluation.backtest import Backtest, in_sample_origins
from forecastlab.messages.base import Message
from forecastlab.messages.models import SeriesNotFitted
from forecastlab.messages.studies import (
    AbsentFromNewerData,
    EndedInNewerData,
    NewerDataShort,
    NewSeries,
    NoKnownSeries,
    RunNotRanked,
)
from forecastlab.models.base import Context, Forecaster, build_model
from forecastlab.models.fitted import Fitted
from forecastlab.models.local.baselines import SeasonalNaive
from forecastlab.report.folders import forecast_folder
from forecastlab.runs.candidate import Candidate, mean_over_seeds
from forecastlab.runs.run import Run
from forecastlab.runs.saved_model import SavedModel
from forecastlab.runs.store import Store
from forecastlab.support.settings import Settings
from forecastlab.workflows.recording import table_beyond_data, write_forecast

log = logging.getLogger(__name__)
_TABLE = {"_target_": "table", "name": "table"}
# These are not read again: the saved model holds the graph, and an old future file is stale.
_FILES_OF_THE_RUN = ("edges", "nodes", "future_path")
_HORIZONS_BACK = (4, 3, 2, 1, 0.75, 0.5, 0.25, 0.1)  # from the newer data's end, the origins to learn from
_FEW_HORIZONS_BACK = (1, 0.4)  # where the backtest too could afford only a few


@dataclass(frozen=True, eq=False)
class Prediction:
    panel: Panel  # the model's series, then the new ones
    task: Task
    table: pd.DataFrame  # as forecast.csv
    warnings: list[Message]


def open_candidate(folder: Path) -> tuple[Candidate, list[Message]]:
    """The run in a run's folder, or the winner in a study's; and warnings about runs that could not be ranked.

    The winner is chosen by the records alone, so that a damaged one is refused where it is read, and not passed over.
    """
    if not Store(folder).run_folders():
        run = Run.open_finished(folder)
        return Candidate(run.record.model, {}, [run]), []
    from forecastlab.selection.collect import collect  # SciPy's import would slow down a single run's forecast

    study = collect([folder], by_record_alone=True)
    if not (winner := study.headline.winner):
        raise UserError(f"No run in {folder} can supply a forecast.", "Name a study that has a finished run.")
    unread = [run for run in study.left_out if run.status in ("damaged", "newer format")]
    return winner, [RunNotRanked(run.run, winner.name) for run in unread]


def data_settings(run: Run, given: Settings, table: bool = False) -> Settings:
    """How to read newer data: as the run's was read, but for `given`. `table` says that it is a user's table."""
    for key in ("edges", "nodes"):
        if given.get(key):
            raise UserError("A saved model keeps the graph that it was fitted on.", f"Leave out data.{key}.")
    stored = run.config()["data"]
    if stored["_target_"] != _TABLE["_target_"] and (table or ("path" in given and "path" not in stored)):
        stored = _TABLE
    return {key: None if key in _FILES_OF_THE_RUN else value for key, value in stored.items()} | given


def forecast_newer(candidate: Candidate, newer: Panel, given: Settings, device: Settings) -> Prediction:
    """The mean over the candidate's seeds. `given` holds the data keys that differ from its runs'."""
    record, runs = candidate.record, candidate.runs
    if not record.looks_ahead:
        raise UserError(f"{record.model} holds a backtest and no model.", "Name another run's folder.")
    saved = [run.saved_model(refit=run.record.refit) for run in runs]
    task = saved[0].task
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
        by_seed.append(_from_the_end(fitted, model, known))
    if new.series:
        of_new = _of_new_series(new, task, fitted.forecaster if record.pretrained else None)
        by_seed = [_joined(forecast, of_new) for forecast in by_seed]
    whole = side_by_side(known, new)
    table = mean_over_seeds([table_beyond_data(whole, task, forecast) for forecast in by_seed])
    warnings = _warnings(whole, known, fitted, pd.Index(whole.ids).isin(newer.ids), record.pretrained)
    return Prediction(whole, task, table, warnings)


def check_forecast_folder(folder: Path) -> None:
    """Raise UserError where writing a forecast there would lose a file."""
    if (folder / "result.json").exists() or (folder / "leaderboard.csv").exists():
        raise UserError(
            f"{folder} holds a run or a report, whose forecast.csv would be lost.", "Set out to another folder."
        )
    if folder.is_file():
        raise UserError(f"{folder} is a file.", "Set out to a folder; forecast.csv is written into it.")
    forecast_folder(folder).check(["forecast.csv", "forecast.png"])


def write_prediction(folder: Path, prediction: Prediction, model: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".forecastlab-", dir=folder) as scratch:
        write_forecast(Path(scratch), prediction.panel, prediction.task, prediction.table, model)
        forecast_folder(folder).publish(Path(scratch))


def _from_the_end(fitted: Fitted, model: SavedModel, panel: Panel) -> Forecast:
    """After a rolling backtest, the blend and the intervals first learn from forecasts within the new rows."""
    task, calibration, end = model.task, model.calibration, np.array([panel.rows])
    first_new_row = model.schema.rows + model.schema.clock.first_step - panel.clock.first_step
    first = max(first_new_row, task.lookback)  # a file without the old rows must first supply the model's input
    if not (task.rolling and isinstance(calibration, AdaptiveCalibration) and first < panel.rows):
        return calibration.complete(fitted.forecast(panel, end), panel, task, end)
    horizons = _HORIZONS_BACK if task.stride <= max(task.horizon // 2, 2) else _FEW_HORIZONS_BACK
    rows_back = np.ceil(max(task.horizon, 4) * np.array(horizons)).astype(int)
    origins = np.unique(np.maximum(panel.rows - rows_back, first))
    forecasts = fitted.forecast(panel, np.append(origins, end))
    return calibration.updated(forecasts[:-1], panel, task, origins).complete(forecasts[-1:], panel, task, end)


def _joined(first: Forecast, second: Forecast) -> Forecast:
    """The series of both."""
    assert first.quantiles is not None and second.quantiles is not None
    mean = np.concatenate([first.mean, second.mean], axis=2)
    return Forecast(mean, np.concatenate([first.quantiles, second.quantiles], axis=2))


def _of_new_series(panel: Panel, task: Task, pretrained: Forecaster | None) -> Forecast:
    """seasonal_naive, with intervals from its errors on the series' own recent past; a pretrained model needs none."""
    task = replace(task.on_all_rows(panel.rows), train_start=0, lookback=task.season)
    fitted = Fitted.fit(SeasonalNaive(), panel, task, Context())
    origins = in_sample_origins(panel)
    calibration = Backtest(panel, task).calibrate_in_sample(origins, fitted.forecast(panel, origins))
    if pretrained is not None:
        fitted = replace(fitted, forecaster=pretrained)
    end = np.array([panel.rows])
    return calibration.complete(fitted.forecast(panel, end), panel, task, end)


def _warnings(whole: Panel, known: Panel, fitted: Fitted, present: np.ndarray, pretrained: bool) -> list[Message]:
    """`present` marks the series of `whole` that the newer data holds."""
    going_on, new = continuing(whole, fitted.task), np.arange(whole.series) >= known.series
    unfitted = np.pad(fitted.fallback, (0, whole.series - known.series))
    warnings = list(known.warnings)
    if fitted.task.guard and (wild := wild_value_warning(known, fitted.task.season)):
        warnings.append(wild)
    if not pretrained and (new & going_on).any():
        warnings.append(NewSeries(named(whole, new & going_on)))
    if (unfitted & going_on).any():
        warnings.append(SeriesNotFitted(named(whole, unfitted & going_on)))
    if (present & ~going_on).any():
        warnings.append(EndedInNewerData(named(whole, present & ~going_on)))
    if closed := closed_steps_warning(whole, fitted.task):
        warnings.append(closed)
    if not present.all():
        warnings.append(AbsentFromNewerData(named(whole, ~present)))
    if not present[: known.series].any():
        warnings.append(NoKnownSeries())
    if known.rows < fitted.task.lookback:
        warnings.append(NewerDataShort(known.rows, fitted.task.lookback))
    return warnings
