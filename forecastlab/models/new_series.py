"""Forecast series that a saved model has never seen, with those of its parts that can."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from forecastlab.data.forecast import Calibrated, Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable
from forecastlab.evaluation.backtest import Backtest, in_sample_origins
from forecastlab.features.holiday_effects import HolidayEffects
from forecastlab.models.base import Context, Model
from forecastlab.models.ensemble import WeightedFit
from forecastlab.models.fitted import Fitted
from forecastlab.models.local.baselines import SeasonalNaive


class OfNewSeries(NamedTuple):
    forecast: Calibrated
    models: list[str]


def forecast_new_series(panel: Panel, parts: list[WeightedFit]) -> OfNewSeries:
    """A part that cannot serve them leaves its weight to models that are fitted on their own history.

    The intervals come from the errors of seasonal_naive on that history.
    """
    from forecastlab.models.local.ets import Ets
    from forecastlab.models.local.intermittent import Intermittent
    from forecastlab.models.local.theta import Theta

    saved, end = parts[0].fitted.task, np.array([panel.rows])
    task = replace(saved.on_all_rows(panel.rows), train_start=0, lookback=saved.season)
    learnt = next((part.fitted.holidays for part in parts if part.fitted.holidays), None)
    holidays = learnt.of_typical_series(panel) if learnt else None
    naive = Fitted.fit(SeasonalNaive(), panel, task, Context(), holidays)

    serving: list[tuple[str, Fitted, float]] = []
    for name, model, fitted, weight in parts:
        if model.pretrained or model.new_series == "as it is":
            serving.append((name, Fitted(fitted.forecaster, fitted.task, naive.fallback, holidays), weight))
        elif model.new_series == "fitted anew" and (own := _fit(model, panel, task, holidays)):
            serving.append((name, own, weight))
    if (left := 1 - sum(weight for _, _, weight in serving)) > 1e-6:
        usual = {"ets": Ets(), "theta": Theta(), "intermittent": Intermittent()}
        fits = {name: own for name, model in usual.items() if (own := _fit(model, panel, task, holidays))}
        fits = fits or {"seasonal_naive": naive}
        serving += [(name, own, left / len(fits)) for name, own in fits.items()]

    made = [fitted.forecast(panel, end).clipped(panel, end) for _, fitted, _ in serving]
    mean = np.average([forecast.mean for forecast in made], axis=0, weights=[weight for _, _, weight in serving])
    origins = in_sample_origins(panel)
    calibration = Backtest(panel, task).calibrate_in_sample(origins, naive.forecast(panel, origins))
    forecast = calibration.complete(made[0] if len(made) == 1 else Forecast(mean), panel, task, end)
    return OfNewSeries(forecast, list(dict.fromkeys(name for name, _, _ in serving)))


def _fit(model: Model, panel: Panel, task: Task, holidays: HolidayEffects | None) -> Fitted | None:
    """None where the model does not suit those series."""
    own = replace(task, lookback=model.lookback(panel, task), rolling=True)
    try:
        model.check(panel, own)
        if not model.baseline:
            model.check_worthwhile(panel, own)
        return Fitted.fit(model, panel, own, Context(), holidays)
    except Unsuitable:
        return None
