"""Ridge regression on a window as one flat row of numbers, as in the attention study."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from forecastlab.data.forecast import Forecast, chunks
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable
from forecastlab.features.ridge import NormalEquations
from forecastlab.features.scaling import fit_scalers
from forecastlab.features.windows import Windows
from forecastlab.messages.base import to_stored
from forecastlab.messages.models import NoTrainingExample, TooManyInputsForRidge, WindowsSampled
from forecastlab.models.base import Context, Solved, State
from forecastlab.support.settings import Positive

_MOST_INPUTS = 6000  # the normal equations hold its square
_MOST_PRODUCTS = 5e11  # multiply-adds in forming them
_BLOCK_FLOATS = 1 << 22


@dataclass(frozen=True)
class Ridge(Solved):
    """One regression for each step, shared by all series, on inputs standardised over the training examples."""

    alpha: Positive = 1.0
    calendar: bool = True

    def check(self, panel: Panel, task: Task) -> None:
        if not len(task.pairs(panel, "train")[0]):
            raise Unsuitable(NoTrainingExample(task.train_end, task.horizon))
        width = self._width(Windows(panel, task, fit_scalers(panel, task), self.calendar))
        if width > _MOST_INPUTS:
            raise Unsuitable(TooManyInputsForRidge(width, _MOST_INPUTS))

    def learn(self, panel: Panel, task: Task, context: Context) -> State:
        scalers = fit_scalers(panel, task)
        windows, (origins, series) = Windows(panel, task, scalers, self.calendar), task.pairs(panel, "train")
        width, notes = self._width(windows), []
        most = int(_MOST_PRODUCTS / (width * (width + task.horizon)))
        if len(origins) > most:
            notes.append(to_stored(WindowsSampled(most, len(origins))))
            chosen = np.random.default_rng(0).choice(len(origins), most, replace=False)
            origins, series = origins[chosen], series[chosen]
        weight = self._solve(windows, origins, series)
        return State(scalers | {"weight": weight}, {"parameters": weight.size, "notes": notes})

    def predict(self, state: State, panel: Panel, task: Task, origins: np.ndarray) -> Forecast:
        windows, weight = Windows(panel, task, state.arrays, self.calendar), state.arrays["weight"]
        mean = np.empty((len(origins), task.horizon, panel.series))
        every = np.arange(len(origins) * panel.series)
        for block in chunks(len(every), len(weight), _BLOCK_FLOATS):
            at, series = np.divmod(every[block], panel.series)
            scaled = windows.flat(origins[at], series) @ weight[1:] + weight[0]
            mean[at, :, series] = windows.unscale(scaled, series)
        return Forecast(mean)

    @staticmethod
    def _width(windows: Windows) -> int:
        return windows.flat(np.ones(1, int), np.zeros(1, int)).shape[1]

    def _solve(self, windows: Windows, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[intercept and input, step]. Each step is fitted on the examples whose target it has."""
        width = 1 + self._width(windows)

        def blocks(examples: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            """Some of the examples at a time, with their inputs behind a column of ones."""
            for block in chunks(len(examples), width + windows.horizon, _BLOCK_FLOATS):
                chosen = examples[block]
                x = np.ones((len(chosen), width))
                x[:, 1:] = windows.flat(origins[chosen], series[chosen])
                yield chosen, x

        equations = NormalEquations.empty(width, windows.horizon)
        missing = np.empty((windows.horizon, len(origins)), bool)
        for chosen, x in blocks(np.arange(len(origins))):
            y = windows.targets(origins[chosen], series[chosen])
            missing[:, chosen] = np.isnan(y).T
            equations.add(x, np.nan_to_num(y))
        # Penalising by an input's variance is the same as standardising it. The intercept is free.
        means, mean_squares = equations.gram[0] / len(origins), np.diag(equations.gram) / len(origins)
        variance = mean_squares - means**2
        penalty = self.alpha * np.where(variance > 1e-10, variance, 1)
        penalty[0] = 0

        if not missing.any():
            return equations.solve(penalty)
        weight = np.zeros_like(equations.cross)
        for step in np.flatnonzero(~missing.all(axis=1)):
            of_step = NormalEquations(equations.gram.copy(), equations.cross[:, [step]])
            for _, x in blocks(np.flatnonzero(missing[step])):
                of_step.gram -= x.T @ x
            weight[:, [step]] = of_step.solve(penalty)
        return weight
