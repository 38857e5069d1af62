"""One ridge map from a long normalised window to the whole horizon, shared by all series."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from forecastlab.data.forecast import Forecast, chunks
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable
from forecastlab.evaluation.backtest import Backtest
from forecastlab.models.base import Context, Solved, State
from forecastlab.models.levels import Strip, gapless, importance, normalised, typical
from forecastlab.settings import Positive

_PENALTIES = tuple(10.0 ** np.arange(-4, 1.1, 0.5))  # relative to the inputs' mean square
_UNVALIDATED_PENALTY = 0.01
_LONGEST_DEFAULT, _LONGEST = 720, 4096
_MOST_PRODUCTS = 2e10  # multiplications; more windows are sampled
_MOST_VALIDATION_CELLS = 200_000
_CELLS_AT_ONCE = 1 << 19


class _Windows:
    """In units of each series' training spread."""

    def __init__(self, panel: Panel, task: Task, mean: np.ndarray, spread: np.ndarray) -> None:
        self.task, self.series, self.mean, self.spread = task, panel.series, mean, spread
        self._history = Strip((gapless(panel) - mean) / spread, task.lookback, task.horizon, np.float64)

    def inputs(self, origins: np.ndarray, series: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The normalised window and a column of ones, with the window's mean and deviation."""
        window, centre, scale = normalised(self._history(origins - self.task.lookback, series, self.task.lookback), 1)
        return np.hstack([window, np.ones_like(centre)]), centre, scale

    def targets(self, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        return self._history(origins, series, self.task.horizon)

    def forecasts(self, maps: list[np.ndarray], origins: np.ndarray) -> Iterator[Forecast]:
        """One for each map [input, step]."""
        at, series = np.divmod(np.arange(len(origins) * self.series), self.series)
        made = np.empty((len(maps), len(at), self.task.horizon))
        for part in chunks(len(at), self.task.lookback + self.task.horizon, _CELLS_AT_ONCE):
            inputs, centre, scale = self.inputs(origins[at[part]], series[part])
            for index, weights in enumerate(maps):
                made[index, part] = inputs @ weights * scale + centre
        for values in made:
            yield Forecast(values.reshape(len(origins), self.series, -1).swapaxes(1, 2) * self.spread + self.mean)


@dataclass(frozen=True)
class Linear(Solved):
    penalty: Positive | None = None

    def lookback(self, panel: Panel, task: Task) -> int:
        longest = max(period for period in (task.season, *panel.clock.seasons, 1) if period <= _LONGEST_DEFAULT or 1)
        wanted = max(2 * longest, 3 * task.horizon, 24)
        return max(1, min(wanted, _LONGEST_DEFAULT, (task.train_end - task.horizon) // 3))

    def check(self, panel: Panel, task: Task) -> None:
        if task.lookback > _LONGEST:
            raise Unsuitable(f"linear takes windows of at most {_LONGEST} rows.", "Lower task.lookback.")
        if not len(task.origins(panel, "train")):
            raise Unsuitable(
                f"The {task.train_end} training rows hold no example with a horizon of {task.horizon}.",
                "Lower task.horizon, or use a baseline or a pretrained model.",
            )

    def learn(self, panel: Panel, task: Task, context: Context) -> State:
        scales = typical(panel, task)
        windows = _Windows(panel, task, *scales)
        gram, cross = _products(windows, panel, task)
        values, vectors = np.linalg.eigh(gram)
        rotated, unit = vectors.T @ cross, max(np.trace(gram) / len(gram), 1e-30)

        def solved(penalty: float) -> np.ndarray:
            return vectors @ (rotated / (np.maximum(values, 0) + penalty * unit)[:, None])

        penalty = self.penalty or (context.chosen.facts["penalty"] if context.chosen else None)
        if penalty is None and task.backtested:
            origins, backtest = task.origins(panel, "validation"), Backtest(panel, task)
            count = max(1, _MOST_VALIDATION_CELLS // (panel.series * task.horizon))
            origins = np.sort(np.random.default_rng(0).permutation(origins)[:count])
            forecasts = windows.forecasts([solved(penalty) for penalty in _PENALTIES], origins)
            penalty = _PENALTIES[np.argmin([backtest.score("validation", origins, made) for made in forecasts])]
        penalty = float(penalty or _UNVALIDATED_PENALTY)
        return State({"weights": solved(penalty), "scales": scales}, {"penalty": penalty, "parameters": cross.size})

    def predict(self, state: State, panel: Panel, task: Task, origins: np.ndarray) -> Forecast:
        return next(_Windows(panel, task, *state.arrays["scales"]).forecasts([state.arrays["weights"]], origins))


def _products(windows: _Windows, panel: Panel, task: Task) -> tuple[np.ndarray, np.ndarray]:
    """X'X and X'Y, added up a few windows at a time. A window counts by its deviation, as it does in the score."""
    origins, series = task.pairs(panel, "train")
    width, weight = task.lookback + 1, np.sqrt(importance(task, windows.spread))
    most = max(20 * width, int(_MOST_PRODUCTS / width / (width + task.horizon)))
    if len(origins) > most:
        kept = np.sort(np.random.default_rng(0).choice(len(origins), most, replace=False))
        origins, series = origins[kept], series[kept]
    gram, cross = np.zeros((width, width)), np.zeros((width, task.horizon))
    for part in chunks(len(origins), width + task.horizon, _CELLS_AT_ONCE):
        inputs, centre, scale = windows.inputs(origins[part], series[part])
        root = weight[series[part], None]
        inputs *= root * scale
        gram += inputs.T @ inputs
        cross += inputs.T @ (root * (windows.targets(origins[part], series[part]) - centre))
    return gram, cross
