"""One ridge map from a long normalised window to the whole horizon, shared by all series."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from forecastlab.data.blocks import series_blocks
from forecastlab.data.forecast import Forecast, chunks
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable
from forecastlab.evaluation.backtest import Backtest
from forecastlab.features.covariates import fit_effects, scaled_covariates, total_effect
from forecastlab.features.ridge import NormalEquations
from forecastlab.features.scaling import fit_scalers, normalised, series_scales, series_weights
from forecastlab.features.seasonal import training_values
from forecastlab.features.windows import WindowTable, without_gaps
from forecastlab.messages.models import NoTrainingExample, TooFewValuesUntested, WindowTooLongForLinear
from forecastlab.models.base import Context, Solved, State
from forecastlab.support.settings import Positive

_PENALTIES = tuple(10 ** (power / 2) for power in range(-8, 3))  # relative to the inputs' mean square
# Without a backtest: the penalty, and the fewest training values for it to join a comparison.
_UNVALIDATED_PENALTY, _FEWEST_UNVALIDATED_VALUES = 0.01, 300
_LONGEST_DEFAULT, _LONGEST = 720, 4096  # of the lookback, in rows
_MOST_PRODUCTS = 2e10  # multiplications; more windows are sampled
_MOST_VALIDATION_CELLS = 200_000
_SPARSE_QUANTILE = 0.5  # windows with fewer observed targets than this quantile are left out
_CELLS_AT_ONCE = 1 << 17


class _Examples:
    """The target less the effect of the known-future covariates, in units of each series' training spread."""

    def __init__(self, panel: Panel, task: Task, arrays: Columns) -> None:
        self.task, self.series = task, panel.series
        self.mean, self.spread = arrays["scales"]
        self._known = scaled_covariates(panel, "future", arrays, panel.rows + task.horizon)
        self._effects = arrays["effects"]

        def table(block: slice) -> WindowTable:
            rest = (panel.target[:, block] - self.mean[block]) / self.spread[block]
            rest -= self._effect(slice(panel.rows), block)
            values = without_gaps(Panel(rest, panel.ids[block]))
            return WindowTable(values, -task.lookback, panel.rows + task.horizon, dtype=np.float64)

        self._table = WindowTable.side_by_side(map(table, series_blocks(panel.rows, panel.series)), panel.series)

    def _effect(self, rows: slice | np.ndarray, block: slice) -> np.ndarray:
        """[rows..., series of the block or 1]"""
        known = {name: (each[:, block] if each.shape[1] > 1 else each)[rows] for name, each in self._known.items()}
        return total_effect(known, self._effects[:, block])

    def targets(self, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        return self._table.take(origins, series, self.task.horizon)

    def inputs(self, origins: np.ndarray, series: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The normalised window and a column of ones, with the window's mean and deviation."""
        lookback = self.task.lookback
        window, centre, scale = normalised(self._table.take(origins - lookback, series, lookback))
        return np.hstack([window, np.ones_like(centre)]), centre, scale

    def forecasts(self, maps: list[np.ndarray], origins: np.ndarray) -> Iterator[Forecast]:
        """One for each map [input, step]."""
        at, series = np.divmod(np.arange(len(origins) * self.series), self.series)
        made = np.empty((len(maps), len(at), self.task.horizon))
        for part in chunks(len(at), self.task.lookback + self.task.horizon, _CELLS_AT_ONCE):
            inputs, centre, scale = self.inputs(origins[at[part]], series[part])
            for index, weights in enumerate(maps):
                made[index, part] = inputs @ weights * scale + centre
        for values in made:
            mean = values.reshape(len(origins), self.series, -1).swapaxes(1, 2)
            mean += self._effect(origins[:, None] + np.arange(self.task.horizon), slice(None))
            mean *= self.spread
            mean += self.mean
            yield Forecast(mean)


@dataclass(frozen=True)
class Linear(Solved):
    penalty: Positive | None = None
    covariates: bool = True

    traits = replace(Solved.traits, new_series="fitted anew", renewed=True)

    def lookback(self, panel: Panel, task: Task) -> int:
        longest = max(period for period in (task.season, *panel.clock.seasons, 1) if period <= _LONGEST_DEFAULT)
        wanted = max(2 * longest, 3 * task.horizon, 24)
        return max(1, min(wanted, _LONGEST_DEFAULT, (task.train_end - task.horizon) // 3))

    def check(self, panel: Panel, task: Task) -> None:
        if task.lookback > _LONGEST:
            raise Unsuitable(WindowTooLongForLinear(_LONGEST))
        if not len(task.origins(panel, "train")):
            raise Unsuitable(NoTrainingExample(task.train_end, task.horizon))

    def check_worthwhile(self, panel: Panel, task: Task) -> None:
        values = training_values(panel, task)
        if task.rolling and not task.backtested and values < _FEWEST_UNVALIDATED_VALUES:
            raise Unsuitable(TooFewValuesUntested(values, _FEWEST_UNVALIDATED_VALUES))

    def learn(self, panel: Panel, task: Task, context: Context) -> State:
        arrays = fit_scalers(panel, task) | {"scales": series_scales(panel, task)}
        effects = fit_effects(panel, task, arrays)
        penalties, covariate_choices = self._choices(panel, task, context)
        fits = []
        for with_covariates in covariate_choices:
            given = arrays | {"effects": effects if with_covariates else np.zeros_like(effects)}
            windows = _Examples(panel, task, given)
            equations = _equations(windows, panel, task)
            unit = max(float(equations.mean_square), 1e-30)
            maps = [equations.solve(penalty * unit) for penalty in penalties]
            scores = [0.0]
            if len(penalties) > 1 or len(covariate_choices) > 1:
                scores = _validation_scores(windows, maps, panel, task)
            best = int(np.argmin(scores))
            parameters = maps[best].size + (effects.size if with_covariates else 0)
            facts = {"penalty": penalties[best], "covariates": with_covariates, "parameters": parameters}
            del windows  # it is as large as the panel
            fits.append((scores[best], State(given | {"weights": maps[best]}, facts)))
        return min(fits, key=lambda fit: fit[0])[1]

    def _choices(self, panel: Panel, task: Task, context: Context) -> tuple[tuple[float, ...], list[bool]]:
        """What validation is to choose among: the penalties, and whether to use the covariates."""
        has_covariates = self.covariates and bool(panel.future)
        penalties: tuple[float, ...]
        if context.chosen:
            penalties, uses = (context.chosen.facts["penalty"],), [context.chosen.facts["covariates"]]
        elif not task.backtested:
            penalties, uses = (_UNVALIDATED_PENALTY,), [has_covariates]
        else:
            penalties, uses = _PENALTIES, [True, False] if has_covariates else [False]
        if self.penalty:
            return (self.penalty,), uses
        return penalties, uses

    def predict(self, state: State, panel: Panel, task: Task, origins: np.ndarray) -> Forecast:
        return next(_Examples(panel, task, state.arrays).forecasts([state.arrays["weights"]], origins))


def _validation_scores(windows: _Examples, maps: list[np.ndarray], panel: Panel, task: Task) -> list[float]:
    origins, backtest = task.origins(panel, "validation"), Backtest(panel, task)
    count = max(1, _MOST_VALIDATION_CELLS // (panel.series * task.horizon))
    origins = np.sort(np.random.default_rng(0).permutation(origins)[:count])
    return [backtest.score("validation", origins, made) for made in windows.forecasts(maps, origins)]


def _equations(windows: _Examples, panel: Panel, task: Task) -> NormalEquations:
    """A window is weighted by its deviation, so that errors count in the series' units, as they do in the score."""
    width, weight = task.lookback + 1, np.sqrt(series_weights(task, windows.spread))
    origins, series = _fuller_examples(
        panel, task, max(20 * width, int(_MOST_PRODUCTS / width / (width + task.horizon)))
    )
    equations = NormalEquations.empty(width, task.horizon)
    for part in chunks(len(origins), width + task.horizon, _CELLS_AT_ONCE):
        inputs, centre, scale = windows.inputs(origins[part], series[part])
        root = weight[series[part], None]
        inputs *= root * scale
        equations.add(inputs, root * (windows.targets(origins[part], series[part]) - centre))
    return equations


def _fuller_examples(panel: Panel, task: Task, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The origins and series of up to so many. A gap holds the value before it, which would teach flat forecasts."""
    targets = task.observed_targets(panel, "train")
    fewest = np.quantile(targets[targets > 0], _SPARSE_QUANTILE, method="higher") if targets.any() else 1
    fuller, origins = targets >= fewest, task.origins(panel, "train")
    count = np.count_nonzero(fuller)
    ranks = np.sort(np.random.default_rng(0).choice(count, most, replace=False)) if count > most else np.arange(count)
    cells, before = [], 0
    for part in chunks(len(origins), panel.series, _CELLS_AT_ONCE):  # all pairs at once would outweigh the panel
        own = np.flatnonzero(fuller[part]) + part.start * panel.series
        cells.append(own[ranks[slice(*np.searchsorted(ranks, [before, before + len(own)]))] - before])
        before += len(own)
    at, series = np.divmod(np.concatenate(cells), panel.series)
    return origins[at], series
