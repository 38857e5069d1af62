"""Fit one model, and forecast from every origin of its backtest and from the data's end."""

import logging
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from forecastlab.core.progress import on_terminal
from forecastlab.core.results import BacktestOutput, FitOutput
from forecastlab.core.spec import RunSpec
from forecastlab.data.forecast import Forecast
from forecastlab.data.outlook.future import future_inputs_absent
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.summary import named
from forecastlab.data.task import SCORED_SPLITS
from forecastlab.evaluation.backtest import Backtest, in_sample_origins
from forecastlab.messages.base import Message, as_message
from forecastlab.messages.models import LosesToPersistence, SeriesNotFitted
from forecastlab.models.base import Context, State, build_model
from forecastlab.models.ensemble import RollingEnsembleForecaster
from forecastlab.models.fitted import Fitted
from forecastlab.support.logs import is_muted

log = logging.getLogger(__name__)
# The budget for the training score: its forecast cells and, in a rolling task, its estimated seconds.
_TRAINING_SAMPLE_CELLS, _TRAINING_SAMPLE_SECONDS = 500_000, 0.5


def backtest_model(spec: RunSpec) -> BacktestOutput:
    panel, task = spec.panel, spec.task
    spec.check_suitable()
    if spec.model.traits.looks_ahead:
        future_inputs_absent(panel, task)  # inputs that are only partly there are an error, best met before the fit

    started = time.perf_counter()
    fitted = Fitted.fit(
        spec.model, panel, task, replace(_showing_progress(spec.context), checkpoint=spec.store.checkpoint(spec.name))
    )
    fit_seconds, forecaster = time.perf_counter() - started, fitted.forecaster

    origins = {split: task.origins(panel, split) for split in task.backtest_splits() if split in forecaster.splits}
    # Without a backtest, the forecasts from training origins also calibrate the intervals.
    if ("train" in forecaster.splits or not task.backtested) and len(sample := _training_origins(spec)):
        origins = {"train": sample} | origins
    forecasts, latency_seconds = (_in_one_call if task.rolling else _split_by_split)(fitted, panel, origins)
    training_sample = (origins["train"], forecasts.pop("train")) if "train" in forecasts else None
    if task.folds and task.backtested and spec.model.traits.looks_ahead:
        forecasts |= _forecast_by_folds(spec, fitted.state)

    if isinstance(forecaster, RollingEnsembleForecaster):  # it is kept as a study's is, with what it has learnt
        fitted = replace(fitted, forecaster=forecaster.as_of(panel, panel.rows))

    notes = list(map(as_message, fitted.forecaster.notes))
    if fitted.fallback.any():
        notes.append(SeriesNotFitted(named(panel, fitted.fallback)))
    return BacktestOutput(
        fit=_output(spec, fitted),
        forecasts=forecasts,
        training_sample=training_sample,
        curve=forecaster.curve,
        parameters=int(forecaster.parameters),
        fit_seconds=fit_seconds,
        compile_seconds=forecaster.compile_seconds,
        latency_seconds=latency_seconds,
        notes=tuple(notes),
        warnings=(*map(as_message, forecaster.warnings), *_against_persistence(spec, forecasts)),
    )


def fit_on_all_rows(spec: RunSpec, chosen: State) -> FitOutput:
    """With what validation chose in the fit that left that state, and the settings that this fit filled in."""
    used = spec.config_used(Fitted.unpack(chosen)[0])
    model = spec.model if used["model"] == spec.model_settings else build_model(used)
    task, context = (
        spec.task.on_all_rows(spec.panel.rows),
        _showing_progress(replace(Context.of(used), initial=spec.initial)),
    )
    return _output(spec, Fitted.refit(model, chosen, spec.panel, task, context))


def _showing_progress(context: Context) -> Context:
    return replace(context, progress=on_terminal() and not is_muted())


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


def _forecast_by_folds(spec: RunSpec, chosen: State) -> dict[str, Forecast]:
    """The test period's forecasts, each by a fit on all rows before the latest cutoff, with what validation chose."""
    panel, task = spec.panel, spec.task
    splits = [split for split in task.backtest_splits() if split in ("test", "late_test")]
    origins = np.concatenate([task.origins(panel, split) for split in splits])
    cutoffs, parts = task.cutoffs(panel), []
    for cutoff, own_origins in zip(cutoffs, np.split(origins, np.searchsorted(origins, cutoffs[1:])), strict=True):
        log.info("Fitting anew on the rows before %s.", panel.clock.label(cutoff))
        fitted = Fitted.refit(spec.model, chosen, panel, task.on_all_rows(int(cutoff)), _showing_progress(spec.context))
        parts.append(fitted.forecast(panel, own_origins))
    whole = Forecast.joined(parts)
    return {split: whole[np.isin(origins, task.origins(panel, split))] for split in splits}


def _output(spec: RunSpec, fitted: Fitted) -> FitOutput:
    ahead = None
    if spec.model.traits.looks_ahead and not future_inputs_absent(spec.panel, spec.task):
        ahead = fitted.forecast(spec.panel, np.array([spec.panel.rows]))
    return FitOutput(fitted.state, fitted.task, ahead)


def _training_origins(spec: RunSpec) -> np.ndarray:
    """Evenly spread: enough for a training score, and a small part of the backtest's cost."""
    origins = spec.task.origins(spec.panel, "train") if spec.task.backtested else in_sample_origins(spec.panel)
    wanted = len(spec.task.origins(spec.panel, "validation")) if spec.task.backtested else len(origins)
    count = max(1, min(wanted, 256, _TRAINING_SAMPLE_CELLS // (spec.task.horizon * spec.panel.series)))
    if spec.task.rolling:
        count = min(count, max(1 if spec.task.backtested else 4, int(_TRAINING_SAMPLE_SECONDS / spec.cost.origin)))
    return origins[np.unique(np.linspace(len(origins) - 1, 0, min(count, len(origins))).astype(int))]


def _against_persistence(spec: RunSpec, forecasts: dict[str, Forecast]) -> Iterator[Message]:
    """A network that loses to the last value has probably not learnt."""
    if spec.model.traits.on_device and "validation" in forecasts:
        backtest, origins = Backtest(spec.panel, spec.task), spec.task.origins(spec.panel, "validation")
        ours = forecasts["validation"]
        last_value = Forecast(np.broadcast_to(spec.panel.last_values(origins)[:, None], ours.mean.shape))
        score, to_beat = (backtest.score("validation", origins, forecast) for forecast in (ours, last_value))
        if score > to_beat:
            yield LosesToPersistence(spec.model_name, score, to_beat)
