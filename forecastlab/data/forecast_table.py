"""Forecasts as tables with the user's ids and dates."""

import numpy as np
import pandas as pd

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task


def quantile_column(level: float) -> str:
    return f"q{level}"


def forecast_table(
    panel: Panel, task: Task, origins: np.ndarray, forecast: Forecast, keep: np.ndarray, cutoff: bool = False
) -> pd.DataFrame:
    """A row for each cell that `keep` [origin, step, series] marks, ordered by series, origin and step."""
    series, at, step = np.nonzero(np.broadcast_to(keep, forecast.mean.shape).transpose(2, 0, 1))
    first = origins[at] + np.broadcast_to(panel.clock.offsets, panel.series)[series]
    table = {"unique_id": pd.Index(panel.ids, dtype="str")[series], "ds": panel.clock.stamps(first + step)}
    if cutoff:
        table["cutoff"] = panel.clock.stamps(first - 1)
    table["mean"] = forecast.mean[at, step, series]
    if forecast.quantiles is not None:
        for index, level in enumerate(task.quantiles):
            table[quantile_column(level)] = forecast.quantiles[at, step, series, index]
    for name, parts in panel.id_columns.items():
        table.setdefault(name, pd.Index(parts, dtype="str")[series])
    return pd.DataFrame(table)
