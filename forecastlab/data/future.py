"""Which series can be forecast beyond the data's end."""

import numpy as np

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.errors import UserError
from forecastlab.messages.base import Names
from forecastlab.messages.data import NoFutureInputs


def continuing(panel: Panel, task: Task) -> np.ndarray:
    """[series]: false for one that has ended, with no value in the last season, horizon or three rows."""
    return np.asarray(panel.observed[-max(task.season, task.horizon, 3) :].any(axis=0))


def future_inputs_absent(panel: Panel, task: Task) -> NoFutureInputs | None:
    """Why there can be no forecast beyond the data, or None. Inputs that are only partly there are an error."""
    inputs = {}  # each [step, series]
    for name, values in panel.future.items():
        inputs[name] = np.full((task.horizon, panel.series), np.nan)
        known = values[panel.rows : panel.rows + task.horizon]
        inputs[name][: len(known)] = known
    if inputs and all(np.isnan(values).all() for values in inputs.values()):
        columns = dict.fromkeys(name.partition("=")[0] for name in inputs)
        return NoFutureInputs(Names.of(columns), task.horizon)
    wanted = continuing(panel, task)
    for name, values in inputs.items():
        missing = np.isnan(values) & wanted
        if missing.any():
            step, series = np.argwhere(missing)[0]
            raise UserError(
                f"The known-future column {name.partition('=')[0]} has no value for series {panel.ids[series]} "
                f"at {panel.clock.label(panel.rows + step, series)}.",
                f"Add that step to data.future_path, or lower task.horizon from {task.horizon}.",
            )
    return None
