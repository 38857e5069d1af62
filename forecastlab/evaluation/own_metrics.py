"""A user's metric: a function that gives a loss for each cell, whose mean over the scored cells is the score."""

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.errors import UserError
from forecastlab.support.imported import Target


def own_losses(metric: Target, actual: np.ndarray, forecast: Forecast) -> np.ndarray:
    """[origin, step, series], and 0 where `actual` is NaN. The function gets copies of the scored cells alone."""
    scored, losses = ~np.isnan(actual), np.zeros(actual.shape)
    if not scored.any():
        return losses
    function = metric.function("task.metrics", "actual", "forecast")
    cells = forecast.with_arrays({name: values[scored] for name, values in forecast.arrays.items()})
    given = np.asarray(function(actual[scored], cells), float)
    if given.shape != (scored.sum(),):
        raise UserError(
            f"The metric {metric.name} gave the shape {given.shape}, and must give a loss for each actual value.",
            "Leave out mean() or sum(), as in `abs(actual - forecast.mean)`: the paired test needs every loss.",
        )
    if not (usable := np.isfinite(given) & (given >= 0)).all():
        first = int(usable.argmin())
        raise UserError(
            f"The metric {metric.name} gave {given[first]:g} for the value {actual[scored][first]:g} "
            f"and the forecast {cells.mean[first]:g}.",
            "Each loss must be a finite number of 0 or more, and lower must be better.",
        )
    losses[scored] = given
    return losses
