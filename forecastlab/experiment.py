"""One run, top to bottom: fit, forecast, score, save."""

import logging
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from forecastlab.data.forecast import Forecast
from forecastlab.data.outlook import continuing, future_inputs_absent
from forecastlab.data.summary import describe, named
from forecastlab.data.task import SCORED_SPLITS
from forecastlab.errors import Unsuitable, UserError
from forecastlab.evaluation.backtest import Backtest
from forecastlab.evaluation.metrics import scores
from forecastlab.models.base import State
from forecastlab.models.baselines import Persistence
from forecastlab.models.fitted import Fitted
from forecastlab.plan import Plan
from forecastlab.runs.files import write_arrays, write_json, write_text
from forecastlab.runs.picture import draw_forecast
from forecastlab.runs.run import Run
from forecastlab.runs.store import Store
from forecastlab.saved import SavedModel

log = logging.getLogger(__name__)
_TRAINING_SAMPLE_CELLS = 500_000
_DOUBLE_PRECISION_CELLS = 4_000_000  # larger backtests are stored as float32


def run(plan: Plan, store: Store, command: str = "") -> Run:
    """The plan's run, made unless it is there. A model's failure is recorded in it, not raised."""
    with store.lock(plan.name):
        earlier = store.finished(plan.name)
        store.keep_data(plan.panel)
        if earlier and not plan.job.force:
            log.info("Finished earlier; force=true repeats it.")
            if plan.job.refit and plan.model.looks_ahead and not earlier.result["refit"]:
                _add_refit(plan, store, earlier)
            return Run.open(earlier.folder)
        with store.writing(plan.name) as folder:
            result = plan.describe() | {"command": command} | _attempt(plan, store, folder)
            if earlier and result["status"] != "finished":
                raise UserError(result["error"], f"The earlier run in {earlier.folder} is kept.")
            write_text(folder / "config.yaml", yaml.safe_dump(plan.settings, sort_keys=False, allow_unicode=True))
            _seal(folder, result)
        return Run.open(store.folder / plan.name)


def _attempt(plan: Plan, store: Store, folder: Path) -> dict[str, Any]:
    with _logging_to(folder / "log.txt"):
        try:
            return {"status": "finished", "error": None} | _backtest_and_forecast(plan, store, folder)
        except OSError:
            raise  # the disk's fault, not the model's
        except Exception as error:
            log.debug("The run ended here:", exc_info=True)
            cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
            return {
                "status": "skipped" if isinstance(error, Unsuitable) else "failed",
                "error": cause,
                "metrics": {},
            }


def _backtest_and_forecast(plan: Plan, store: Store, folder: Path) -> dict[str, Any]:
    panel, task, model = plan.panel, plan.task, plan.model
    log.debug("\n".join([*describe(panel, task), *plan.warnings]))
    model.check(panel, task)
    if plan.study.select:
        model.check_worthwhile(panel, task)
    task.check_size(panel, 1 + model.own_quantiles * len(task.quantiles))
    no_forecast = future_inputs_absent(panel, task) if model.looks_ahead else None

    started = time.perf_counter()
    fitted = Fitted.fit(model, panel, task, replace(plan.context, checkpoint=store.checkpoint(plan.name)))
    forecaster = fitted.forecaster
    fit_seconds, compile_seconds = time.perf_counter() - started, forecaster.compile_seconds

    backtest, forecasts, latency = Backtest(panel, task), {}, None
    for split in SCORED_SPLITS:
        if task.backtested and split in forecaster.splits:
            origins, started = task.origins(panel, split), time.perf_counter()
            forecasts[split] = fitted.forecast(panel, origins)
            latency = (time.perf_counter() - started) / (len(origins) * panel.series)  # the last is warm
    losses = backtest.losses(forecasts)
    metrics = {split: scores(axes["origin"]) for split, axes in losses.items()}
    assert backtest.calibration is not None
    calibration = backtest.calibration
    if "train" in forecaster.splits and len(origins := _training_sample(plan)):
        forecast = fitted.forecast(panel, origins)
        metrics["train"] = scores(backtest.sums("train", origins, forecast)) | {
            "pinball": None,
            "coverage": None,
        }
        if not task.backtested:
            calibration = backtest.calibrate_in_sample(origins, forecast)

    _write_backtest(folder, forecasts, losses)
    if forecaster.curve:
        pd.DataFrame(forecaster.curve).to_csv(folder / "curve.csv", index=False)
    saved = SavedModel(fitted, panel.head(0), calibration)
    saved.write(folder / "model")
    refit = plan.job.refit and model.looks_ahead
    if refit:
        saved = _refit(plan, saved, folder)
    if model.looks_ahead and not no_forecast:
        _write_forecast(plan, saved, folder)

    notes = [*forecaster.notes, *_series_notes(plan, fitted), *([no_forecast] if no_forecast else [])]
    warnings = [*forecaster.warnings, *_against_persistence(plan, backtest, forecasts)]
    log.debug("\n".join(notes + warnings))
    return {
        "parameters": int(forecaster.parameters),
        "fit_seconds": fit_seconds,
        "compile_seconds": compile_seconds,
        "latency_seconds": latency,
        "metrics": metrics,
        "backtested": task.backtested,
        "ranked": "validation" in metrics,
        "refit": refit,
        "notes": notes,
        "warnings": warnings,
        "data_warnings": plan.warnings,
    }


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


def _refit(plan: Plan, saved: SavedModel, folder: Path) -> SavedModel:
    """Fit again on all rows with what validation chose. The backtest's errors still set the intervals."""
    if plan.task.backtested:
        context = replace(plan.context, chosen=saved.fitted.forecaster.state)
        saved = replace(
            saved, fitted=Fitted.fit(plan.model, plan.panel, plan.task.on_all_rows(plan.panel.rows), context)
        )
    saved.write(folder / "refit")
    return saved


def _add_refit(plan: Plan, store: Store, earlier: Run) -> None:
    with store.writing(plan.name) as folder:
        shutil.copytree(earlier.folder, folder, dirs_exist_ok=True)
        with _logging_to(folder / "log.txt"):
            saved = _refit(plan, SavedModel.read(folder / "model", plan.model, plan.context), folder)
            if (folder / "forecast.csv").exists():
                _write_forecast(plan, saved, folder)
        _seal(folder, earlier.result | {"refit": True})


def _write_backtest(folder: Path, forecasts: dict[str, Forecast], losses: dict[str, Any]) -> None:
    arrays = {
        f"{split}.{name}": values if values.size <= _DOUBLE_PRECISION_CELLS else values.astype(np.float32)
        for split, forecast in forecasts.items()
        for name, values in vars(forecast).items()
        if values is not None
    }
    write_arrays(folder / "backtest.safetensors", arrays)
    sums = {
        f"{split}.{axis}.{loss}": values
        for split, axes in losses.items()
        for axis, by_loss in axes.items()
        for loss, values in by_loss.items()
    }
    write_arrays(folder / "losses.safetensors", sums)


def _write_forecast(plan: Plan, saved: SavedModel, folder: Path) -> None:
    forecast = saved.ahead(plan.panel)
    write_text(folder / "forecast.csv", saved.table(plan.panel, forecast).to_csv(index=False, lineterminator="\n"))
    draw_forecast(folder / "forecast.png", plan.panel, plan.task, forecast, f"Forecast by {plan.model_name}")


def _seal(folder: Path, result: dict[str, Any]) -> None:
    """result.json comes last, and lists the size of every file that a later command reads."""
    files = {
        path.relative_to(folder).as_posix(): path.stat().st_size
        for path in sorted(folder.rglob("*"))
        if path.is_file() and path.name not in ("result.json", "log.txt", "forecast.png")
    }
    write_json(folder / "result.json", result | {"files": files, "finished_at": datetime.now(UTC).isoformat()})


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    logger, handler = logging.getLogger("forecastlab"), logging.FileHandler(path, encoding="utf-8")
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        logger.setLevel(level)
        logger.removeHandler(handler)
        handler.close()
