"""A robust autoregression with covariates (ARX) for each series and step, for a few long series.

Each is a Huber regression on recent values, seasonal means and the known-future covariates, shrunk towards the fit of
all series. Values pass through the inverse hyperbolic sine, so that spikes have little influence.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecastlab.data.forecast import Forecast, chunks
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.screening.zeros import mostly_zero
from forecastlab.data.task import Task
from forecastlab.data.time.clock import YEAR
from forecastlab.errors import Unsuitable
from forecastlab.features.autoregressive import AutoregressiveInputs
from forecastlab.features.covariates import scaled_covariates
from forecastlab.features.profiles import seasons
from forecastlab.features.ridge import NormalEquations
from forecastlab.features.scaling import fit_scalers
from forecastlab.messages.models import NotFewLongSeries, NoTrainingExample, TooManyZeros
from forecastlab.models.base import Context, Cost, Solved, State

_FEWEST_ROWS, _MOST_REGRESSIONS = 150, 2000  # a comparison skips it with fewer rows, or more series x horizon
_MOST_ORIGINS, _MOST_CELLS = 3000, 200_000  # each series trains on its latest origins, within both limits
_SPREAD = 1.85  # median absolute deviations. The inverse hyperbolic sine compresses what lies beyond it
_POOLED_PENALTY, _OWN_PENALTY = 40.0, 30.0  # in observations: towards zero, and towards the fit of all series
_HUBER = 0.5  # mean absolute residuals. A larger one counts by its size, and not by its square
_FARTHEST = 12.0  # of a forecast on that scale


@dataclass(frozen=True)
class Arx(Solved):
    traits = replace(Solved.traits, new_series="fitted anew", renewed=True, own_quantiles=True)

    def check(self, panel: Panel, task: Task) -> None:
        if task.train_end - task.train_start <= task.horizon + 1:
            raise Unsuitable(NoTrainingExample(task.train_end, task.horizon))

    def check_worthwhile(self, panel: Panel, task: Task) -> None:
        if panel.series * task.horizon > _MOST_REGRESSIONS or task.train_end < max(_FEWEST_ROWS, 3 * task.horizon):
            raise Unsuitable(NotFewLongSeries(_FEWEST_ROWS, _MOST_REGRESSIONS))
        if mostly_zero(task.training_rows(panel)).mean() > 0.5:
            raise Unsuitable(TooManyZeros())

    def cost(self, panel: Panel, task: Task) -> Cost:
        return Cost(fit=1e-6 * panel.series * task.horizon * len(_training_origins(task)))

    def learn(self, panel: Panel, task: Task, context: Context) -> State:
        origins = _training_origins(task)
        periods = [period for period in seasons(panel, task) if period * panel.clock.seconds < 0.8 * YEAR]
        arrays = fit_scalers(panel, task) | _robust_scale(panel.target[origins[0] - 1 : task.train_end])
        scaled = _scaled(panel.head(task.train_end), arrays, task)
        inputs, recency = AutoregressiveInputs(scaled, task.horizon, periods), 0.5 ** np.linspace(1, 0, len(origins))
        targets = scaled.actuals(origins, task.horizon).T  # [series, step, origin]

        fits = []
        for series in range(panel.series):
            context.check_time()
            x, level = inputs.at(origins, series)
            fits.append(_robust_fit(x, targets[series] - level, recency, task.quantiles))
        gram, cross, units, errors = map(np.array, zip(*fits, strict=True))
        pooled = NormalEquations(gram.sum(axis=0), cross.sum(axis=0)).solve(_POOLED_PENALTY)
        weights = NormalEquations(gram, cross).solve(_OWN_PENALTY, pooled)[..., 0] * units[:, None]
        return State(arrays | {"weights": weights, "errors": errors}, {"periods": periods, "parameters": weights.size})

    def predict(self, state: State, panel: Panel, task: Task, origins: np.ndarray) -> Forecast:
        arrays, made = state.arrays, np.empty((len(origins), task.horizon, panel.series))
        inputs = AutoregressiveInputs(_scaled(panel, arrays, task), task.horizon, state.facts["periods"])
        for series, weights in enumerate(arrays["weights"]):
            for part in chunks(len(origins), task.horizon, _MOST_CELLS):
                x, level = inputs.at(origins[part], series)
                made[part, :, series] = ((x @ weights[..., None])[..., 0] + level).T
        # The errors are added on the compressed scale, so the interval widens towards a spike.
        scaled = Forecast(made, made[..., None] + arrays["errors"].swapaxes(0, 1), is_median=True)
        expanded = scaled.transformed(lambda values: np.sinh(values.clip(-_FARTHEST, _FARTHEST)))
        return expanded.rescaled(arrays["spread"], arrays["centre"])


def _training_origins(task: Task) -> np.ndarray:
    count = min(_MOST_ORIGINS, max(_MOST_CELLS // task.horizon, 2 * task.horizon))
    return np.arange(max(task.train_start + 1, task.train_end - count), task.train_end)


def _robust_scale(values: np.ndarray) -> Columns:
    """Each [series]."""
    values = np.where(np.isnan(values).all(axis=0), 0, values)
    centre = np.nanmedian(values, axis=0)
    distance = abs(values - centre)
    spread = np.maximum(_SPREAD * np.nanmedian(distance, axis=0), np.nanmean(distance, axis=0) / 2)
    return {"centre": centre, "spread": np.where(spread > 0, spread, np.maximum(abs(centre), 1))}


def _scaled(panel: Panel, arrays: Columns, task: Task) -> Panel:
    known = scaled_covariates(panel, "future", arrays, panel.rows + task.horizon)
    target = np.arcsinh((panel.target - arrays["centre"]) / arrays["spread"])
    return replace(panel, target=target, future=known)


class _Fit(NamedTuple):
    """Of one series. The normal equations are those of standardised values."""

    gram: np.ndarray  # [step, input, input]
    cross: np.ndarray  # [step, input, 1]
    units: np.ndarray  # [input]: they turn the solution back
    errors: np.ndarray  # [step, level]: the residuals' quantiles


def _robust_fit(x: np.ndarray, y: np.ndarray, recency: np.ndarray, levels: tuple[float, ...]) -> _Fit:
    """Huber's regression by reweighted least squares, of y [step, origin] on x [step, origin, input]."""
    known, y = recency * ~np.isnan(y), np.nan_to_num(y)
    x_unit, y_unit = np.sqrt((x**2).mean(axis=(0, 1))) + 1e-6, np.sqrt((y**2).mean()) + 1e-6
    x, y = x / x_unit, (y / y_unit).astype(np.float32)[..., None]
    residuals = y[..., 0]
    for _ in range(2):
        usual = (abs(residuals) * known).sum(axis=1, keepdims=True) / (known.sum(axis=1, keepdims=True) + 1e-9)
        weight = known * np.minimum(1, (_HUBER * usual + 1e-9) / (abs(residuals) + 1e-9))
        root = np.sqrt(weight, dtype=np.float32)[..., None]
        equations = NormalEquations.empty(x.shape[2], 1, x.shape[:1])
        equations.add(x * root, y * root)
        residuals = (y - x @ equations.solve(_OWN_PENALTY).astype(np.float32))[..., 0]
    errors = pd.DataFrame(np.where(known > 0, residuals * y_unit, np.nan).T)
    around_median = (errors - errors.median()).quantile(list(levels)).fillna(0).to_numpy().T
    return _Fit(equations.gram, equations.cross, y_unit / x_unit, around_median)
