"""Which series can be forecast beyond the data's end."""

import numpy as np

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
