"""One run, top to bottom: fit, forecast, score, save."""

import logging
import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from forecastlab.data.forecast import Forecast
from forecastlab.data.future import continuing, future_inputs_absent
from forecastlab.data.summary import describe, named
from forecastlab.data.task import SCORED_SPLITS
from forecastlab.errors import Unsuitable, UserError, cause_of, is_disk_fault
from forecastlab.evaluation.backtest import Backtest
from forecastlab.evaluation.intervals import Calibration
from forecastlab.evaluation.metrics import scores
from forecastlab.models.base import State
from forecastlab.models.fitted import Fitted
from forecastlab.models.local.baselines import Persistence
from forecastlab.runs.run import Run
from forecastlab.runs.saved_model import SavedModel
from forecastlab.runs.store import Store
from forecastlab.runs.writing import logging_to, seal, write_backtest, write_config, write_forecast
from forecastlab.workflows.plan import Plan

log = logging.getLogger(__name__)
_TRAINING_SAMPLE_CELLS = 500_000


def run(plan: Plan, store: Store, command: str = "") -> Run:
    """The plan's run, made unless it is there. A model's failure is recorded in it, not raised."""
    with store.lock(plan.name):
        earlier = store.finished(plan.name)
        store.keep_data(plan.panel)
        if earlier and not plan.job.force:
            log.info("Finished earlier; force=true repeats it.")
        else:
            with store.writing(plan.name) as folder:
                result = plan.describe() | {"command": command} | _attempt(plan, store, folder)
                if earlier and result["status"] != "finished":
                    raise UserError(result["error"].splitlines()[0], f"The earlier run in {earlier.folder} is kept.")
                write_config(folder, plan.settings)
                seal(folder, result)
        made = Run.open(store.folder / plan.name)
    return refit(plan, made) if plan.job.refit and made.finished and plan.model.looks_ahead else made


def refit(plan: Plan, finished: Run) -> Run:
    """Add a fit on all rows with what validation chose, once. The scores and intervals stay the backtest's."""
    store, name = Store(finished.folder.parent), finished.folder.name
    with store.lock(name):
        finished = Run.open(finished.folder)
        if finished.result["refit"] or not plan.task.backtested:  # without a backtest, no row was kept back
            return finished
        with store.writing(name) as folder:
            shutil.copytree(finished.folder, folder, dirs_exist_ok=True)
            saved, task = SavedModel.read(folder / "model"), plan.task.on_all_rows(plan.panel.rows)
            with logging_to(folder):
                try:
                    fitted = Fitted.refit(plan.model, saved.state, plan.panel, task, plan.context)
                    _save(plan, fitted, saved.calibration, folder / "refit")
                except Exception as error:
                    raise UserError(
                        f"The refit failed: {cause_of(error).splitlines()[0]}",
                        f"The backtest and its forecast in {finished.folder} are kept.",
                    ) from error
            seal(folder, finished.result | {"refit": True})
        return Run.open(finished.folder)


def _attempt(plan: Plan, store: Store, folder: Path) -> dict[str, Any]:
    with logging_to(folder):
        try:
            return {"status": "finished", "error": None} | _backtest_and_forecast(plan, store, folder)
        except Exception as error:
            if is_disk_fault(error):
                raise
            log.debug("The run ended here:", exc_info=True)
            status = "skipped" if isinstance(error, Unsuitable) else "failed"
            return {"status": status, "error": cause_of(error), "metrics": {}}


def _backtest_and_forecast(plan: Plan, store: Store, folder: Path) -> dict[str, Any]:
    panel, task, model = plan.panel, plan.task, plan.model
    log.debug("\n".join([*describe(panel, task), *plan.warnings]))
    plan.check_suitable()
    no_forecast = future_inputs_absent(panel, task) if model.looks_ahead else None

    started = time.perf_counter()
    fitted = Fitted.fit(model, panel, task, replace(plan.context, checkpoint=store.checkpoint(plan.name)))
    forecaster = fitted.forecaster
    cost: dict[str, Any] = {
        "fit_seconds": time.perf_counter() - started,
        "compile_seconds": forecaster.compile_seconds,
        "latency_seconds": None,
    }

    forecasts = {}
    for split in SCORED_SPLITS:
        if task.backtested and split in forecaster.splits:
            started = time.perf_counter()
            forecasts[split] = fitted.backtest(panel, split)
            pairs = len(forecasts[split].mean) * panel.series
            cost["latency_seconds"] = (time.perf_counter() - started) / pairs  # the last split's, which is warm

    backtest = Backtest(panel, task)
    losses = backtest.losses(forecasts)
    metrics = {split: scores(axes["origin"]) for split, axes in losses.items()}
    assert backtest.calibration is not None
    calibration = backtest.calibration
    if "train" in forecaster.splits and len(origins := _training_sample(plan)):
        forecast = fitted.forecast(panel, origins)
        metrics["train"] = scores(backtest.sums("train", origins, forecast)) | {"pinball": None, "coverage": None}
        if not task.backtested:
            calibration = backtest.calibrate_in_sample(origins, forecast)

    write_backtest(folder, forecasts, losses)
    if forecaster.curve:
        pd.DataFrame(forecaster.curve).to_csv(folder / "curve.csv", index=False)
    _save(plan, fitted, calibration, folder / "model")

    notes = [*forecaster.notes, *_series_notes(plan, fitted), *([no_forecast] if no_forecast else [])]
    warnings = [*forecaster.warnings, *_against_persistence(plan, backtest, forecasts)]
    log.debug("\n".join(notes + warnings))
    return {
        "parameters": int(forecaster.parameters),
        **cost | {key: cost[key] + seconds for key, seconds in forecaster.earlier_cost.items()},
        "metrics": metrics,
        "backtested": task.backtested,
        "ranked": "validation" in metrics,
        "refit": False,
        "notes": notes,
        "warnings": warnings,
        "data_warnings": plan.warnings,
    }


def _save(plan: Plan, fitted: Fitted, calibration: Calibration, folder: Path) -> None:
    """The model into `folder`, and its forecast beyond the data, where there can be one, beside that."""
    panel, ahead = plan.panel, None
    if plan.model.looks_ahead and not future_inputs_absent(panel, plan.task):
        ahead = fitted.forecast(panel, np.array([panel.rows]))
        write_forecast(folder.parent, panel, plan.task, calibration.complete(ahead), plan.model_name)
    SavedModel.of(fitted, panel, calibration, ahead).write(folder)


def _training_sample(plan: Plan) -> np.ndarray:
    """Evenly spread training origins: enough for a training score, and a small part of the backtest's cost."""
    origins = plan.task.origins(plan.panel, "train")
    wanted = len(plan.task.origins(plan.panel, "validation")) if plan.task.backtested else 100
    count = max(1, min(wanted, 256, _TRAINING_SAMPLE_CELLS // (plan.task.horizon * plan.panel.series)))
    return origins[np.unique(np.linspace(len(origins) - 1, 0, min(count, len(origins))).astype(int))]


def _series_notes(plan: Plan, fitted: Fitted) -> Iterator[str]:
    if fitted.fallback.any():
        yield f"{named(plan.panel, fitted.fallback)} could not be fitted, and get the seasonal_naive forecast."
    if (ended := ~continuing(plan.panel, plan.task)).any():
        yield f"{named(plan.panel, ended)} have ended, and are not in forecast.csv."


def _against_persistence(plan: Plan, backtest: Backtest, forecasts: dict[str, Forecast]) -> Iterator[str]:
    if plan.model.on_device and "validation" in forecasts:
        origins = plan.task.origins(plan.panel, "validation")
        last_value = Persistence().predict(State(), plan.panel, plan.task, origins)
        ours, theirs = (backtest.score("validation", origins, f) for f in (forecasts["validation"], last_value))
        if ours > theirs:
            yield f"{plan.model_name} loses to persistence on validation: {ours:.4g} against {theirs:.4g}."
