"""Which series can be forecast beyond the data's end, and forecasts as tables with the user's ids and dates."""

import numpy as np
import pandas as pd

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.errors import UserError
from forecastlab.messages.base import some


def continuing(panel: Panel, task: Task) -> np.ndarray:
    """[series]: false for one that has ended, with no value in the last season, horizon or three rows."""
    return np.asarray(panel.observed[-max(task.season, task.horizon, 3) :].any(axis=0))


def future_inputs_absent(panel: Panel, task: Task) -> str | None:
    """Why there can be no forecast beyond the data, or None. Inputs that are only partly there are an error."""
    ahead = {}
    for name, values in panel.future.items():
        ahead[name] = np.full((task.horizon, panel.series), np.nan)
        known = values[panel.rows : panel.rows + task.horizon]
        ahead[name][: len(known)] = known
    if ahead and all(np.isnan(values).all() for values in ahead.values()):
        columns = some(dict.fromkeys(name.partition("=")[0] for name in ahead))
        return (
            f"There is no forecast.csv: the known-future columns ({columns}) have no values after the data's end. "
            f"Give their next {task.horizon} steps in data.future_path."
        )
    wanted = continuing(panel, task)
    for name, values in ahead.items():
        for step, series in np.argwhere(np.isnan(values) & wanted)[:1]:
            raise UserError(
                f"The known-future column {name.partition('=')[0]} has no value for series {panel.ids[series]} "
                f"at {panel.clock.label(panel.rows + step, series)}.",
                f"Add that step to data.future_path, or lower task.horizon from {task.horizon}.",
            )
    return None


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
