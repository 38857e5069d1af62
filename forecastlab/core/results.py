"""From what a model or a blend gave to a finished run: its scores, its calibration and its saved model."""

import json
import logging
import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from forecastlab.core.delivery import forecast_alone
from forecastlab.core.spec import RunSpec
from forecastlab.data.forecast import Forecast
from forecastlab.data.outlook.future import ended, future_inputs_absent
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.summary import named
from forecastlab.data.task import Task
from forecastlab.evaluation.backtest import Backtest
from forecastlab.evaluation.calibration import Calibration
from forecastlab.evaluation.metrics import scores
from forecastlab.messages.base import Message
from forecastlab.messages.models import SeriesEnded
from forecastlab.models.base import State
from forecastlab.models.fitted import Fitted
from forecastlab.runs.outputs import Fit, MemoryOutputs
from forecastlab.runs.run import Run
from forecastlab.runs.saved_model import SavedModel
from forecastlab.support.memory import release_freed_memory

log = logging.getLogger(__name__)
_DOUBLE_PRECISION_CELLS = 4_000_000  # larger backtests are kept as float32


@dataclass(frozen=True, eq=False)
class FitOutput:
    state: State  # as `Fitted.state`
    task: Task
    ahead: Forecast | None  # from the data's end, where there can be a forecast


@dataclass(frozen=True, eq=False, kw_only=True)
class BacktestOutput:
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


def scored_run(spec: RunSpec, output: BacktestOutput) -> Run:
    panel, task, looks_ahead = spec.panel, spec.task, spec.model.traits.looks_ahead
    release_freed_memory(panel.target.size)
    backtest = Backtest(panel, task, external=not looks_ahead)
    losses = backtest.losses(output.forecasts)
    metrics = {split: scores(axes["origin"]) for split, axes in losses.items()}
    calibration = output.calibration or backtest.calibration
    if output.training_sample is not None:
        origins, forecast = output.training_sample
        metrics["train"] = scores(backtest.sums("train", origins, forecast)) | dict.fromkeys(
            ("pinball", "coverage", "crps", *task.own_metrics)
        )
        if not task.backtested:
            calibration = backtest.calibrate_in_sample(origins, forecast)
    assert calibration is not None

    notes = list(output.notes)
    if (stopped := ended(panel, task)).any():
        notes.append(SeriesEnded(named(panel, stopped)))
    if looks_ahead and (no_forecast := future_inputs_absent(panel, task)):
        notes.append(no_forecast)
    log.debug("\n".join(map(str, [*notes, *output.warnings])))

    outputs = MemoryOutputs(
        settings=spec.config_used(Fitted.unpack(output.fit.state)[0]),
        data=panel,
        forecasts=_backtest_arrays(output.forecasts, task.is_large(panel)),
        loss_sums={
            f"{split}.{axis}.{loss}": values
            for split, axes in losses.items()
            for axis, sums in axes.items()
            for loss, values in sums.items()
        },
        fit=saved_fit(output.fit, calibration, panel, task),
    )
    return replace(
        spec.blank_run(),
        outputs=outputs,
        status="finished",
        metrics=metrics,
        scored_by_median=any(each.is_median or backtest.scores_median(each) for each in output.forecasts.values()),
        epochs=tuple({key: value for key, value in point.items() if math.isfinite(value)} for point in output.curve),
        has_forecast=output.fit.ahead is not None,
        parameters=output.parameters,
        fit_seconds=output.fit_seconds,
        compile_seconds=output.compile_seconds,
        latency_seconds=output.latency_seconds,
        notes=tuple(notes),
        warnings=output.warnings,
    )


def saved_fit(fit: FitOutput, calibration: Calibration, panel: Panel, task: Task) -> Fit:
    """Its state is as a folder would give it back, so that a model acts alike wherever its run is kept."""
    arrays = {name: np.array(values, order="C") for name, values in fit.state.arrays.items()}
    state = State(arrays, json.loads(json.dumps(fit.state.facts)))
    model = SavedModel.of(state, fit.task, panel, calibration, fit.ahead)
    return Fit(model, plain_tables=partial(forecast_alone, model, panel, task) if fit.ahead else None)


def _backtest_arrays(forecasts: dict[str, Forecast], large: bool) -> Columns:
    most = 0 if large else _DOUBLE_PRECISION_CELLS
    return {
        f"{split}.{name}": np.array(
            values, np.float32 if name in forecast.arrays and values.size > most else None, order="C"
        )
        for split, forecast in forecasts.items()
        for name, values in forecast.to_stored().items()
    }
