"""The few long series of a ragged panel as a panel of their own, with their early rows.

Every model is fitted on it too, and that fit forecasts those series. So they lose nothing by standing beside
thousands of short ones, and the short ones need no room for rows that they do not have.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from forecastlab.data.caching import derived_panel
from forecastlab.data.early_rows import EarlyRows
from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.models.base import Model


@derived_panel
def long_panel(panel: Panel, ids: tuple[str, ...]) -> Panel:
    """Of those series, which the panel must have. Newer data may hold early rows for only some of them, or none."""
    recent = panel.of_series(positions_of(panel, ids))
    early = panel.early or EarlyRows((), np.zeros((0, 0)), {}, {})
    place = pd.Index(early.ids).get_indexer(ids)

    def joined(before: np.ndarray | None, values: np.ndarray) -> np.ndarray:
        whole = np.full((early.rows + len(values), len(ids)), np.nan, values.dtype)
        whole[early.rows :] = values
        if before is not None:
            whole[: early.rows, place >= 0] = before[:, place[place >= 0]]
        return whole

    def covariates(before: Columns, columns: Columns) -> Columns:
        return {name: joined(before.get(name), values) for name, values in columns.items()}

    return replace(
        recent,
        target=joined(early.target, recent.target),
        clock=replace(recent.clock, offsets=recent.clock.offsets - early.rows),
        past=covariates(early.past, recent.past),
        future=covariates(early.future, recent.future),
    )


def positions_of(panel: Panel, ids: tuple[str, ...]) -> np.ndarray:
    """[id]: -1 for one that the panel lacks."""
    return np.asarray(pd.Index(panel.ids).get_indexer(ids))


def long_task(model: Model, panel: Panel, long: Panel, task: Task) -> Task:
    """With the same dates for its periods. A lookback that the model chose for the panel is chosen again."""
    early = long.rows - panel.rows
    own = replace(
        task,
        train_start=task.train_start and task.train_start + early,
        train_end=task.train_end + early,
        validation_end=task.validation_end + early,
        test_end=task.test_end + early,
    )
    was_chosen = task.lookback == model.lookback(panel, task)
    return replace(own, lookback=model.lookback(long, own)) if was_chosen else own


def with_long_series(forecast: Forecast, of_long: Forecast, series: np.ndarray) -> Forecast:
    """Where the second lacks quantiles, those series' are left to calibration."""
    arrays = {name: values.copy() for name, values in forecast.arrays.items()}
    for name, values in arrays.items():
        values[:, :, series] = of_long.arrays.get(name, np.nan if name == "quantiles" else of_long.mean)
    return forecast.with_arrays(arrays)
