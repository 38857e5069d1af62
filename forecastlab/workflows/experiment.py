"""One run, top to bottom: fit the model and forecast. `recording` then scores and saves what it gave."""

import logging
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.outlook.future import future_inputs_absent
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.summary import named
from forecastlab.data.task import SCORED_SPLITS
from forecastlab.evaluation.backtest import Backtest, in_sample_origins
from forecastlab.messages.base import Message, as_message
from forecastlab.messages.models import LosesToPersistence, SeriesNotFitted
from forecastlab.models.base import State
from forecastlab.models.fitted import Fitted
from forecastlab.runs.run import Run
from forecastlab.runs.store import Store
from forecastlab.workflows.plan import Plan
from forecastlab.workflows.recording import BacktestOutput, FitOutput, record_refit, record_run

log = logging.getLogger(__name__)
_TRAINING_SAMPLE_CELLS, _TRAINING_SAMPLE_SECONDS = 500_000, 0.5


def run(plan: Plan, store: Store, command: str = "") -> Run:
    """The plan's run, made unless it is there. A model's failure is recorded in it, not raised."""
    checkpoint = store.checkpoint(plan.name)
    made = record_run(store, plan, plan.record(command), lambda: _backtest(plan, checkpoint))
    if plan.job.refit and made.finished and plan.model.traits.looks_ahead:
        return refit(plan, made, plan.study.pictures)
    return made


def refit(plan: Plan, finished: Run, picture: bool = True) -> Run:
    """Add a fit on all rows with what validation chose, once. The scores and intervals stay the backtest's."""

    def fit_on_all_rows(chosen: State) -> FitOutput:
        task, context = plan.task.on_all_rows(plan.panel.rows), replace(plan.context, deadline=math.inf)
        return _output(plan, Fitted.refit(plan.model, chosen, plan.panel, task, context))

    return record_refit(finished, plan.panel, fit_on_all_rows, picture)


def _backtest(plan: Plan, checkpoint: Path) -> BacktestOutput:
    panel, task = plan.panel, plan.task
    plan.check_suitable()
    if plan.model.traits.looks_ahead:
        future_inputs_absent(panel, task)  # inputs that are only partly there are an error, best met before the fit

    started = time.perf_counter()
    fitted = Fitted.fit(plan.model, panel, task, replace(plan.context, checkpoint=checkpoint))
    fit_seconds, forecaster = time.perf_counter() - started, fitted.forecaster

    origins = {split: task.origins(panel, split) for split in task.backtest_splits() if split in forecaster.splits}
    # Without a backtest, the forecasts from training origins also calibrate the intervals.
    if ("train" in forecaster.splits or not task.backtested) and len(sample := _training_origins(plan)):
        origins = {"train": sample} | origins
    forecasts, latency_seconds = (_in_one_call if task.rolling else _split_by_split)(fitted, panel, origins)
    training_sample = (origins["train"], forecasts.pop("train")) if "train" in forecasts else None
    if task.folds and task.backtested and plan.model.traits.looks_ahead:
        forecasts |= _forecast_by_folds(plan, fitted.state)

    notes = list(map(as_message, forecaster.notes))
    if fitted.fallback.any():
        notes.append(SeriesNotFitted(named(panel, fitted.fallback)))
    return BacktestOutput(
        fit=_output(plan, fitted),
        forecasts=forecasts,
        training_sample=training_sample,
        curve=forecaster.curve,
        parameters=int(forecaster.parameters),
        fit_seconds=fit_seconds,
        compile_seconds=forecaster.compile_seconds,
        latency_seconds=latency_seconds,
        notes=tuple(notes),
        warnings=(*map(as_message, forecaster.warnings), *_against_persistence(plan, forecasts)),
    )


def _split_by_split(fitted: Fitted, panel: Panel, origins: Columns) -> tuple[dict[str, Forecast], float | None]:
    """The forecasts by split, and the seconds for one series from one origin."""
    forecasts, latency_seconds = {}, None
    for split, own in origins.items():
        started = time.perf_counter()
        forecasts[split] = fitted.forecast(panel, own) if split == "train" else fitted.backtest(panel, split)
        if split in SCORED_SPLITS:  # the last one's time stays, since that is warm
            latency_seconds = (time.perf_counter() - started) / (len(own) * panel.series)
    return forecasts, latency_seconds


def _in_one_call(fitted: Fitted, panel: Panel, origins: Columns) -> tuple[dict[str, Forecast], float | None]:
    """A model prepares the whole panel at each call, which may take longer than a rolling backtest's few origins."""
    if not fitted.task.backtested or not origins or fitted.forecaster.held_out is not None:
        return _split_by_split(fitted, panel, origins)
    started, every = time.perf_counter(), np.concatenate(list(origins.values()))
    whole = fitted.forecast(panel, every)
    ends = np.cumsum([len(own) for own in origins.values()])
    forecasts = {split: whole[end - len(own) : end] for (split, own), end in zip(origins.items(), ends, strict=True)}
    return forecasts, (time.perf_counter() - started) / (len(every) * panel.series)


def _forecast_by_folds(plan: Plan, chosen: State) -> dict[str, Forecast]:
    """The test period's forecasts, each by a fit on all rows before the latest cutoff, with what validation chose."""
    panel, task = plan.panel, plan.task
    splits = [split for split in task.backtest_splits() if split in ("test", "late_test")]
    origins = np.concatenate([task.origins(panel, split) for split in splits])
    cutoffs, parts = task.cutoffs(panel), []
    for cutoff, own_origins in zip(cutoffs, np.split(origins, np.searchsorted(origins, cutoffs[1:])), strict=True):
        log.info("Fitting anew on the rows before %s.", panel.clock.label(cutoff))
        fitted = Fitted.refit(plan.model, chosen, panel, task.on_all_rows(int(cutoff)), plan.context)
        parts.append(fitted.forecast(panel, own_origins))
    whole = Forecast.joined(parts)
    return {split: whole[np.isin(origins, task.origins(panel, split))] for split in splits}


def _output(plan: Plan, fitted: Fitted) -> FitOutput:
    ahead = None
    if plan.model.traits.looks_ahead and not future_inputs_absent(plan.panel, plan.task):
        ahead = fitted.forecast(plan.panel, np.array([plan.panel.rows]))
    return FitOutput(fitted.state, fitted.task, ahead)


def _training_origins(plan: Plan) -> np.ndarray:
    """Evenly spread: enough for a training score, and a small part of the backtest's cost."""
    origins = plan.task.origins(plan.panel, "train") if plan.task.backtested else in_sample_origins(plan.panel)
    wanted = len(plan.task.origins(plan.panel, "validation")) if plan.task.backtested else len(origins)
    count = max(1, min(wanted, 256, _TRAINING_SAMPLE_CELLS // (plan.task.horizon * plan.panel.series)))
    if plan.task.rolling:
        count = min(count, max(1 if plan.task.backtested else 4, int(_TRAINING_SAMPLE_SECONDS / plan.cost.origin)))
    return origins[np.unique(np.linspace(len(origins) - 1, 0, min(count, len(origins))).astype(int))]


def _against_persistence(plan: Plan, forecasts: dict[str, Forecast]) -> Iterator[Message]:
    """A network that loses to the last value has probably not learnt."""
    if plan.model.traits.on_device and "validation" in forecasts:
        backtest, origins = Backtest(plan.panel, plan.task), plan.task.origins(plan.panel, "validation")
        ours = forecasts["validation"]
        last_value = Forecast(np.broadcast_to(plan.panel.filled[origins - 1, None], ours.mean.shape))
        score, to_beat = (backtest.score("validation", origins, forecast) for forecast in (ours, last_value))
        if score > to_beat:
            yield LosesToPersistence(plan.model_name, score, to_beat)
