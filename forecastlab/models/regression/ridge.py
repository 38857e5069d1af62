"""Models that read a window as one flat row of numbers: ridge regression and a multilayer perceptron."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve

from forecastlab.data.forecast import Forecast, chunks
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable
from forecastlab.features.windows import Windows, fit_scalers
from forecastlab.models.base import Context, Solved, State, no_training_example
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
            raise no_training_example(task)
        width = self._width(Windows(panel, task, fit_scalers(panel, task), self.calendar))
        if width > _MOST_INPUTS:
            raise Unsuitable(
                f"A window holds {width:,} inputs, and ridge takes at most {_MOST_INPUTS:,}.",
                "Lower task.lookback or task.horizon, or use fewer covariates.",
            )

    def learn(self, panel: Panel, task: Task, context: Context) -> State:
        scalers = fit_scalers(panel, task)
        windows, (origins, series) = Windows(panel, task, scalers, self.calendar), task.pairs(panel, "train")
        width, notes = self._width(windows), []
        most = int(_MOST_PRODUCTS / (width * (width + task.horizon)))
        if len(origins) > most:
            notes.append(f"ridge was fitted on a random {most:,} of the {len(origins):,} training windows.")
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

        def rows(chosen: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for block in chunks(len(chosen), width + windows.horizon, _BLOCK_FLOATS):
                x = np.ones((len(chosen[block]), width))
                x[:, 1:] = windows.flat(origins[chosen[block]], series[chosen[block]])
                yield chosen[block], x

        gram, moments = np.zeros((width, width)), np.zeros((width, windows.horizon))
        missing = np.empty((windows.horizon, len(origins)), bool)
        for examples, x in rows(np.arange(len(origins))):
            y = windows.targets(origins[examples], series[examples])
            missing[:, examples] = np.isnan(y).T
            gram += x.T @ x
            moments += x.T @ np.nan_to_num(y)
        # Penalising by an input's variance is the same as standardising it. The intercept is free.
        variance = np.diag(gram) / len(origins) - (gram[0] / len(origins)) ** 2
        penalty = self.alpha * np.where(variance > 1e-10, variance, 1)
        penalty[0] = 0
        gram[np.diag_indices(width)] += penalty

        if not missing.any():
            return solve(gram, moments, assume_a="sym")
        weight = np.zeros_like(moments)
        for step in np.flatnonzero(~missing.all(axis=1)):
            own = gram.copy()
            for _, x in rows(np.flatnonzero(missing[step])):
                own -= x.T @ x
            weight[:, step] = solve(own, moments[:, step], assume_a="sym")
        return weight
