"""Make forecasts into a run's folder: score them, calibrate their intervals, and save all of it at once."""

import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from forecastlab.data.forecast import Forecast
from forecastlab.data.outlook.future import ended, future_inputs_absent
from forecastlab.data.panel import Panel
from forecastlab.data.summary import describe, named
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable, UserError, is_disk_fault, reason_of
from forecastlab.evaluation.backtest import Backtest
from forecastlab.evaluation.calibration import Calibration
from forecastlab.evaluation.metrics import scores
from forecastlab.messages.base import Message
from forecastlab.messages.models import SeriesEnded
from forecastlab.messages.planning import CovariatesNotMeasured, DeliveryNote
from forecastlab.models.base import State
from forecastlab.models.fitted import Fitted
from forecastlab.report.drawing.forecast import draw_forecast
from forecastlab.runs.delivered import Delivered
from forecastlab.runs.folder import DELIVERY_FILES, run_files
from forecastlab.runs.record import RunRecord
from forecastlab.runs.run import Run
from forecastlab.runs.saved_model import SavedModel
from forecastlab.runs.store import Store
from forecastlab.runs.writing import logging_to, seal, write_backtest, write_config
from forecastlab.workflows.delivery import Delivery, Extras
from forecastlab.workflows.plan import Plan

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class FitOutput:
    state: State  # as `Fitted.state`
    task: Task
    ahead: Forecast | None  # from the data's end, where there can be a forecast


@dataclass(frozen=True, eq=False, kw_only=True)
class BacktestOutput:
    """What a model or a blend of runs gave. The fields from `parameters` on go into the run's record."""

    fit: FitOutput
    forecasts: dict[str, Forecast]  # by split
    training_sample: tuple[np.ndarray, Forecast] | None = None  # some training origins, and the forecasts from them
    calibration: Calibration | None = None  # for a blend that has no errors of its own
    curve: tuple[dict[str, float], ...] = ()
    parameters: int
    fit_seconds: float
    compile_seconds: float
    latency_seconds: float | None
    notes: tuple[Message, ...] = ()
    warnings: tuple[Message, ...] = ()


def record_run(store: Store, plan: Plan, record: RunRecord, backtest: Callable[[], BacktestOutput]) -> Run:
    """The run of that record. Unless it is there, `backtest` is called, and its output or its failure is stored."""
    name = record.folder_name
    with store.lock_run(name):
        earlier = store.finished(name)
        store.keep_data(plan.panel)
        if earlier and plan.reuses(earlier):
            log.info("Finished earlier; force=true repeats it.")
            return earlier
        with store.writing(name) as folder:
            record, state = _attempt(folder, plan, record, backtest)
            if earlier and record.reason:
                raise UserError(record.reason.cause, f"The earlier run in {earlier.folder} is kept.")
            write_config(folder, plan.settings_used(state))
            seal(folder, record)
        return Run.open(store.folder / name)


def record_refit(
    finished: Run, panel: Panel, fit_on_all_rows: Callable[[State], FitOutput], picture: bool = True, anew: bool = False
) -> Run:
    """Add a refit to a run that has none, or `anew`. `fit_on_all_rows` is given the state of the backtest's fit."""
    store, name = Store(finished.folder.parent), finished.folder.name
    with store.lock_run(name):
        finished = Run.open(finished.folder)
        if (
            finished.record.refit and not anew
        ) or not finished.task.backtested:  # without a backtest, no row was kept back
            return finished
        with amending(finished) as (folder, record):
            saved = finished.saved_model()
            with logging_to(folder):
                try:
                    fit = fit_on_all_rows(saved.state)
                    _save(folder / "refit", panel, fit, saved.calibration, finished.record, picture)
                except Exception as error:
                    raise UserError(
                        f"The refit failed: {reason_of(error).cause}",
                        f"The backtest and its forecast in {finished.folder} are kept.",
                    ) from error
            seal(folder, replace(record, refit=True))
        return Run.open(finished.folder)


def deliver(
    finished: Run, panel: Panel, asked: Extras, covariates: Callable[[], pd.DataFrame | None] | None = None
) -> Run:
    """Add to a run the totals of its data, the extras, and what `covariates` measures, unless they are there."""
    with Store(finished.folder.parent).lock_run(finished.folder.name):
        run = Run.open(finished.folder)
        present = Extras.of_run(run)
        asked = Extras(asked.cumulative or present.cumulative, asked.paths or present.paths)
        lacks_totals = panel.hierarchy is not None and not run.record.delivered
        lacks_covariates = covariates is not None and "covariates.csv" not in run.record.files
        if not run.has_forecast or not (asked != present or lacks_totals or lacks_covariates):
            return run
        try:
            delivered, notes = Delivery.of_run(run, panel).tables(asked)
            gains = run.table("covariates")
            if gains is None and covariates and (gains := covariates()) is None:
                notes.append(CovariatesNotMeasured())
        except Exception as error:
            if is_disk_fault(error):
                raise
            raise UserError(
                f"The totals, paths or covariates failed: {reason_of(error).cause}",
                f"The backtest and its forecast in {run.folder} are kept.",
            ) from error
        with amending(run) as (folder, record):
            write_delivered(folder, panel, run.task, replace(delivered, covariates=gains), record.model, picture=False)
            seal(folder, replace(record, delivered=True, notes=(*record.notes, *notes)))
        return Run.open(run.folder)


@contextmanager
def amending(run: Run) -> Iterator[tuple[Path, RunRecord]]:
    """A copy of the run that takes its place, and its record, both without what was delivered. Hold its lock."""
    with Store(run.folder.parent).writing(run.folder.name) as folder:
        for file in run_files(run.folder):
            if file.name not in DELIVERY_FILES:
                copy = folder / file.relative_to(run.folder)
                copy.parent.mkdir(exist_ok=True)
                shutil.copy2(file, copy)
        notes = tuple(note for note in run.record.notes if not isinstance(note, DeliveryNote))
        yield folder, replace(run.record, delivered=False, notes=notes)


def write_delivered(
    folder: Path, panel: Panel, task: Task, delivered: Delivered, model: str, picture: bool = True
) -> None:
    delivered.with_times_as_text(panel.clock).write(folder, short=task.is_large(panel))
    if picture or (folder / "forecast.png").exists():
        draw_forecast(folder / "forecast.png", panel, task, delivered.forecast, f"Forecast by {model}")


def _attempt(
    folder: Path, plan: Plan, record: RunRecord, backtest: Callable[[], BacktestOutput]
) -> tuple[RunRecord, State | None]:
    """Also returns the model's own state, if it was fitted."""
    picture = plan.study.pictures or not plan.task.backtested  # a winner otherwise gets its own with the refit
    with logging_to(folder):
        try:
            log.debug("\n".join([*describe(plan.panel, record.task), *map(str, record.data_warnings)]))
            output = backtest()
            return _score_and_save(folder, plan.panel, record, output, picture), Fitted.unpack(output.fit.state)[0]
        except Exception as error:
            if is_disk_fault(error):
                raise
            log.debug("The run ended here:", exc_info=True)
            return record.unfinished("skipped" if isinstance(error, Unsuitable) else "failed", reason_of(error)), None


def _score_and_save(folder: Path, panel: Panel, record: RunRecord, output: BacktestOutput, picture: bool) -> RunRecord:
    task = record.task
    backtest = Backtest(panel, task, external=not record.looks_ahead)
    losses = backtest.losses(output.forecasts)
    metrics = {split: scores(axes["origin"]) for split, axes in losses.items()}
    calibration = output.calibration or backtest.calibration
    if output.training_sample is not None:
        origins, forecast = output.training_sample
        metrics["train"] = scores(backtest.sums("train", origins, forecast)) | {"pinball": None, "coverage": None}
        if not task.backtested:
            calibration = backtest.calibrate_in_sample(origins, forecast)

    assert calibration is not None
    write_backtest(folder, output.forecasts, losses, task.is_large(panel))
    if output.curve:
        pd.DataFrame(output.curve).to_csv(folder / "curve.csv", index=False)
    _save(folder / "model", panel, output.fit, calibration, record, picture)

    notes = list(output.notes)
    if (stopped := ended(panel, task)).any():
        notes.append(SeriesEnded(named(panel, stopped)))
    if record.looks_ahead and (no_forecast := future_inputs_absent(panel, task)):
        notes.append(no_forecast)
    log.debug("\n".join(map(str, [*notes, *output.warnings])))
    return replace(
        record,
        status="finished",
        metrics=metrics,
        scored_by_median=any(each.is_median or backtest.scores_median(each) for each in output.forecasts.values()),
        parameters=output.parameters,
        fit_seconds=output.fit_seconds,
        compile_seconds=output.compile_seconds,
        latency_seconds=output.latency_seconds,
        notes=tuple(notes),
        warnings=output.warnings,
    )


def _save(
    folder: Path, panel: Panel, fit: FitOutput, calibration: Calibration, record: RunRecord, picture: bool
) -> None:
    """The model into `folder`, and its forecast beyond the data, if it has one, beside that."""
    if fit.ahead is not None:
        marginals = calibration.marginals(fit.ahead, panel, record.task, np.array([panel.rows]))
        delivered = Delivered(Delivery(panel, record.task, marginals).forecast_table())
        write_delivered(folder.parent, panel, record.task, delivered, record.model, picture)
    SavedModel.of(fit.state, fit.task, panel, calibration, fit.ahead).write(folder)
