"""For several seasons: a fixed profile of each long one is taken out, and exponential smoothing forecasts the rest."""

from dataclasses import dataclass, replace

import numpy as np

from forecastlab.data.forecast import Forecast, chunks
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable
from forecastlab.features.cycles import Cycle, cycles_of, fit_profile
from forecastlab.messages.models import NoSeason
from forecastlab.models.base import Context, State
from forecastlab.models.local.ets import DAMPED_TREND, NO_TREND, SmoothingModel, best_forms
from forecastlab.models.local.history import History

_CELLS_AT_ONCE = 1 << 19
_MOST_CYCLES = 8  # of the longest, from the end of the training rows


@dataclass(frozen=True)
class Decomposition(SmoothingModel):
    seconds_a_value = 2e-6

    def check_worthwhile(self, panel: Panel, task: Task) -> None:
        super().check_worthwhile(panel, task)
        if not cycles_of(panel, task):
            raise Unsuitable(NoSeason())

    def forms(self, history: History, period: int) -> np.ndarray:
        return best_forms(history, period, (NO_TREND, DAMPED_TREND))

    def learn(self, panel: Panel, task: Task, context: Context) -> State:
        cycles = cycles_of(panel, task)
        longest = max((cycle.rows for cycle in cycles), default=task.train_end)
        rows = np.arange(max(task.train_start, task.train_end - _MOST_CYCLES * longest), task.train_end)
        values = panel.target[rows[0] : task.train_end]
        # A positive series' seasons are factors, which are found in its logarithms.
        multiplies = np.asarray(~(values <= 0).any(axis=0))
        rest = np.log(values, out=values.copy(), where=multiplies)
        arrays: Columns = {"multiplies": multiplies}
        for index, cycle in enumerate(cycles):
            profile = fit_profile(rest, cycle, panel.clock, rows)
            arrays[f"profile.{index}"] = profile.astype(np.float32) if task.is_large(panel) else profile
            for part in chunks(len(rows), panel.series, _CELLS_AT_ONCE):
                rest[part] -= cycle.read(profile, panel.clock, rows[part])
        del rest  # it is as large as the panel
        own = State(arrays, {"cycles": [vars(cycle) for cycle in cycles]})
        # The shortest of several seasons also gets a state, so that it can drift.
        smoothed = replace(task, season=cycles[0].rows if len(cycles) > 1 else 1)
        state = super().learn(_adjusted(panel, own), smoothed, context)
        parameters = state.facts["parameters"] + sum(cycle.phases for cycle in cycles) * panel.series
        return State(state.arrays | own.arrays, own.facts | {"parameters": parameters})

    def predict(self, state: State, panel: Panel, task: Task, origins: np.ndarray) -> Forecast:
        mean = super().predict(state, _adjusted(panel, state), task, origins).mean
        effect = _effect(panel, state, origins[:, None] + np.arange(task.horizon))
        return Forecast(np.where(state.arrays["multiplies"], mean * effect, mean + effect))


def _effect(panel: Panel, state: State, rows: np.ndarray) -> np.ndarray:
    """[..., series]: all seasons' factor or sum at rows [...]."""
    total = np.zeros((*rows.shape, panel.series))
    for index, cycle in enumerate(state.facts["cycles"]):
        total += Cycle(**cycle).read(state.arrays[f"profile.{index}"], panel.clock, rows)
    return np.exp(total, out=total, where=state.arrays["multiplies"])


def _adjusted(panel: Panel, state: State) -> Panel:
    values = np.empty(panel.target.shape)
    for part in chunks(panel.rows, panel.series, _CELLS_AT_ONCE):
        own, effect = panel.target[part], _effect(panel, state, np.arange(part.start, part.stop))
        values[part] = np.divide(own, effect, out=own - effect, where=state.arrays["multiplies"])
    return replace(panel, target=values)
