"""Forecast series that a saved model has never seen, with those of its parts that can."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable
from forecastlab.evaluation.backtest import Backtest, in_sample_origins
from forecastlab.evaluation.blending import weighted_mean
from forecastlab.evaluation.marginals import Marginals
from forecastlab.features.effects import Effects
from forecastlab.models.base import Context, Model
from forecastlab.models.ensemble import WeightedFit
from forecastlab.models.fitted import Fitted
from forecastlab.models.local.baselines import SeasonalNaive


class OfNewSeries(NamedTuple):
    marginals: Marginals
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
    learnt = [part.fitted.effects for part in parts if part.model.traits.adjusted]
    learnt.sort(key=lambda each: each.year is None)  # the baselines have no yearly cycle
    effects = learnt[0].of_typical_series(panel) if learnt else Effects.learn(panel, task)
    naive = Fitted.fit(SeasonalNaive(), panel, task, Context(), effects)

    serving: list[tuple[str, Fitted, float]] = []
    for name, model, fitted, weight in parts:
        if model.traits.new_series == "as it is":
            serving.append((name, replace(fitted, fallback=naive.fallback, effects=effects), weight))
        elif model.traits.new_series == "fitted anew" and (own := _fit(model, panel, task, effects)):
            serving.append((name, own, weight))
    if (left := 1 - sum(weight for _, _, weight in serving)) > 1e-6:
        usual = {"ets": Ets(), "theta": Theta(), "intermittent": Intermittent()}
        fits = {name: own for name, model in usual.items() if (own := _fit(model, panel, task, effects))}
        fits = fits or {"seasonal_naive": naive}
        serving += [(name, own, left / len(fits)) for name, own in fits.items()]

    total = sum(weight for _, _, weight in serving)
    made = weighted_mean(
        (fitted.forecast(panel, end).clipped(panel, end), np.array(weight / total)) for _, fitted, weight in serving
    )
    origins = in_sample_origins(panel)
    calibration = Backtest(panel, task).calibrate_in_sample(origins, naive.forecast(panel, origins))
    marginals = calibration.marginals(made if len(serving) == 1 else replace(made, quantiles=None), panel, task, end)
    return OfNewSeries(marginals, list(dict.fromkeys(name for name, _, _ in serving)))


def _fit(model: Model, panel: Panel, task: Task, effects: Effects) -> Fitted | None:
    """None where the model does not suit those series."""
    own = replace(task, lookback=model.lookback(panel, task), rolling=True)
    try:
        model.check(panel, own)
        if not model.traits.baseline:
            model.check_worthwhile(panel, own)
        return Fitted.fit(model, panel, own, Context(), effects)
    except Unsuitable:
        return None
